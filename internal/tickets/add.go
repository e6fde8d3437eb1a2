package tickets

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
)

// filing is one call to Add, waiting for its commit.
type filing struct {
	spec board.Spec
	by   board.Actor

	done  bool
	key   board.Key
	fresh bool
	err   error
}

// Add files a ticket. If its idempotency key has filed one before, it returns
// that one, and fresh is false.
func (s *Service) Add(ctx context.Context, by board.Actor, d board.Draft) (t *board.Ticket, fresh bool, err error) {
	if err := mayFile(by, d); err != nil {
		return nil, false, err
	}
	spec, problems := d.Spec()
	for _, key := range spec.After {
		if _, err := s.Find(ctx, key); err != nil {
			problems = append(problems, board.Problem{Field: "after", Message: err.Error()})
		}
	}
	if len(problems) > 0 {
		return nil, false, board.Invalid(problems).Try("muster add --help")
	}
	f := &filing{spec: spec, by: by}
	if s.file(context.WithoutCancel(ctx), f); f.err != nil {
		return nil, false, f.err
	}
	if s.store.Hidden(f.key) {
		return nil, false, board.Errorf(board.Conflict, "an import under way has the same idempotency key").Try("run it again once that has ended")
	}
	t, err = s.Find(ctx, f.key)
	return t, f.fresh, err
}

// mayFile keeps all that decides what a shell does in the operator's hands.
func mayFile(by board.Actor, d board.Draft) error {
	if d.Run != "" || d.Dir != "" || len(d.Env) > 0 {
		return by.May(board.Command)
	}
	return by.May(board.File)
}

// file commits f along with whatever else is waiting. Every new ticket swaps
// the same counter, so callers that went one by one would only refuse each other.
func (s *Service) file(ctx context.Context, f *filing) {
	s.mu.Lock()
	s.queue = append(s.queue, f)
	s.mu.Unlock()

	s.filing.Lock()
	defer s.filing.Unlock()
	for !f.done {
		s.mu.Lock()
		n := chunk(len(s.queue), func(i int) board.Spec { return s.queue[i].spec })
		group := s.queue[:n]
		s.queue = s.queue[n:]
		s.mu.Unlock()

		err := s.update(ctx, func(c *ledger.Change) error { return fileGroup(c, group, time.Now()) })
		for _, member := range group {
			member.done, member.err = true, err
		}
	}
}

func fileGroup(c *ledger.Change, group []*filing, now time.Time) error {
	for _, f := range group {
		var err error
		if f.key, err = filedAs(c, f.spec); err != nil {
			return err
		}
		if f.fresh = f.key == 0; !f.fresh {
			continue
		}
		if f.key, err = reserve(c, 1); err != nil {
			return err
		}
		if err := create(c, f.key, f.spec, f.by, now); err != nil {
			return err
		}
		c.Tell(board.Event{Name: board.TicketCreated, Time: now, Actor: f.by, Ticket: f.key, Message: f.spec.Title})
	}
	return nil
}

// filedAs returns the ticket that the spec's idempotency key has filed, or 0.
func filedAs(c *ledger.Change, spec board.Spec) (board.Key, error) {
	if spec.IdempotencyKey == "" {
		return 0, nil
	}
	earlier, err := ledger.Get(c, ledger.FilingKey(spec.IdempotencyKey))
	if earlier == nil {
		return 0, err
	}
	return earlier.Ticket, nil
}

// reserve takes the next n keys, and returns the first.
func reserve(c *ledger.Change, n int) (board.Key, error) {
	sequence, err := ledger.Get(c, ledger.SequenceKey)
	if err != nil {
		return 0, err
	} else if sequence == nil {
		sequence = &ledger.Sequence{}
	}
	ledger.Put(c, ledger.SequenceKey, &ledger.Sequence{Last: sequence.Last + board.Key(n)})
	return sequence.Last + 1, nil
}

func create(c *ledger.Change, key board.Key, spec board.Spec, by board.Actor, now time.Time) error {
	if spec.IdempotencyKey != "" {
		ledger.Put(c, ledger.FilingKey(spec.IdempotencyKey), &ledger.Filing{Ticket: key})
	}
	return c.Create(board.New(strings.ToLower(rand.Text()[:16]), key, spec, by, now))
}

// What one commit takes. Text can grow sixfold as JSON, and must still fit the ledger's limit.
const (
	chunkTickets = 500
	chunkBytes   = 512 << 10
)

// chunk returns how many of n specs go in the next commit.
func chunk(n int, spec func(int) board.Spec) int {
	count, size := 0, 0
	for ; count < min(n, chunkTickets) && size < chunkBytes; count++ {
		size += spec(count).Size()
	}
	return count
}

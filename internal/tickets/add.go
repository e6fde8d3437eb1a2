package tickets

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
)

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
	var key board.Key
	// Others ride in the same commit, so this caller's hanging up must not end it.
	err = s.filings.Update(context.WithoutCancel(ctx), func(c *ledger.Change) (err error) {
		key, fresh, err = file(c, spec, by, time.Now())
		return err
	})
	if err != nil {
		if cause := board.AsError(err); cause.Code == board.OutcomeUnknown {
			err = board.Errorf(cause.Code, "%s", cause.Message).Try("muster ls, before you add it again; with --idempotency-key that is always safe")
		}
		return nil, false, err
	}
	if s.store.Hidden(key) {
		return nil, false, board.Errorf(board.Conflict, "an import under way has the same idempotency key").Try("run it again once that has ended")
	}
	t, err = s.Find(ctx, key)
	return t, fresh, err
}

// mayFile keeps all that decides what a shell does in the operator's hands.
func mayFile(by board.Actor, d board.Draft) error {
	if d.Run != "" || d.Dir != "" || len(d.Env) > 0 {
		return by.May(board.Command)
	}
	return by.May(board.File)
}

func file(c *ledger.Change, spec board.Spec, by board.Actor, now time.Time) (key board.Key, fresh bool, err error) {
	if key, err = filedAs(c, spec); key != 0 || err != nil {
		return key, false, err
	}
	if key, err = reserve(c, 1); err != nil {
		return 0, false, err
	}
	c.Tell(board.Event{Name: board.TicketCreated, Time: now, Actor: by, Ticket: key, Message: spec.Title})
	return key, true, create(c, key, spec, by, now)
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

package tickets

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
)

// Replica is what the rules read with no condition on their change.
type Replica interface {
	board.Tickets
	Purse(now time.Time) board.Purse
	// Hidden and Staged are about the tickets of imports that are under way.
	Hidden(board.Key) bool
	Staged(board.Key) *board.Ticket
}

// Rules builds one host's changes to tickets, for a [Service] to commit. It does no I/O.
type Rules struct {
	Host    string
	Backoff time.Duration // after a ticket's first failure
	Replica Replica
	Now     func() time.Time
	NewID   func() string
}

// ErrOvertaken ends a change that the fleet has moved past.
var ErrOvertaken = errors.New("overtaken")

func (r Rules) self() board.Actor { return board.HostActor(r.Host) }

// Do applies a rule for a caller, and returns the ticket as it leaves it.
func (r Rules) Do(c *ledger.Change, by Caller, key board.Key, rule Rule) (t *board.Ticket, err error) {
	err = r.edit(c, key, by.Actor, func(e *board.Edit) error {
		was := e.Lookup(key)
		own := was
		if by.Visits && by.Ticket != 0 {
			own = cmp.Or(e.Lookup(by.Ticket), was)
		}
		if err := by.fenced(own); err != nil {
			return err
		}
		if err := rule(e, key); err != nil {
			return err
		}
		if t = e.Lookup(key); by.Version != 0 && by.Version != was.Version {
			return board.Errorf(board.VersionConflict, "%s is at version %d, not %d", key, was.Version, by.Version).Try("muster show " + key.String())
		}
		if t.IdempotencyKey != was.IdempotencyKey {
			ledger.Delete(c, ledger.FilingKey(was.IdempotencyKey))
		}
		if t.Parent != was.Parent || !slices.Equal(t.After, was.After) || was.Status.Finished() && !t.Status.Finished() {
			return r.checkCycles(c, e.Changed, key, key)
		}
		return nil
	})
	return t, err
}

func (by Caller) fenced(t *board.Ticket) error {
	switch {
	case by.Ticket != 0 && by.Ticket != t.Key:
		return board.Errorf(board.Forbidden, "a run may change only its own ticket").Try("use $MUSTER_TICKET, which is " + by.Ticket.String())
	case by.Ticket != 0 && by.Fence.Judge(t.Fence) != ownership.Held, by.Generation != 0 && by.Generation != t.Fence.Generation:
		return board.Errorf(board.FenceSuperseded, "the claim on %s under generation %d has ended", t.Key, max(by.Generation, by.Fence.Generation)).
			Try("stop working on it; muster show " + t.Key.String())
	}
	return nil
}

// Advance takes the workflow's next action for a ticket.
func (r Rules) Advance(c *ledger.Change, key board.Key) (a board.Action, err error) {
	err = r.edit(c, key, r.self(), func(e *board.Edit) (err error) {
		a, err = e.Advance(key)
		return err
	})
	return a, err
}

// edit adds to c whatever a rule does, if a ticket exists. Key 0 names none.
func (r Rules) edit(c *ledger.Change, key board.Key, by board.Actor, rule func(*board.Edit) error) error {
	stored := c.Board()
	e := board.NewEdit(published{stored, r.Replica}, func() (board.Key, string) {
		key, err := reserve(c, 1)
		stored.Err = cmp.Or(stored.Err, err)
		return key, r.NewID()
	}, by, r.Now())
	if key != 0 && e.Lookup(key) == nil {
		return cmp.Or(stored.Err, error(board.NotFound(key)))
	}
	if err := rule(e); err != nil || stored.Err != nil {
		return cmp.Or(stored.Err, err)
	}
	c.Tell(e.Events...)
	return c.Apply(e.Steps)
}

// published is a board without the tickets that imports still hide.
type published struct {
	board.Tickets
	replica Replica
}

func (p published) Lookup(key board.Key) *board.Ticket {
	if t := p.Tickets.Lookup(key); !p.replica.Hidden(key) {
		return t
	}
	return nil
}

func (p published) Status(key board.Key) board.Status {
	if status := p.Tickets.Status(key); !p.replica.Hidden(key) {
		return status
	}
	return ""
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

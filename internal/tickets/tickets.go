// Package tickets makes every change to a ticket: it reads the ticket, applies
// the board's rule, and commits the result.
package tickets

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
	"muster/store"
)

// Service changes tickets on behalf of one host.
type Service struct {
	store   *store.Store
	self    board.Actor
	host    string
	backoff time.Duration

	filings  *store.Lane // these race with every other host for the next key
	runs     *store.Lane // claims and results
	workflow *store.Lane
}

// New returns the service of the named host. A ticket that fails there first waits for backoff.
func New(s *store.Store, host string, backoff time.Duration) *Service {
	return &Service{store: s, self: board.HostActor(host), host: host, backoff: backoff, filings: s.NewLane(), runs: s.NewLane(), workflow: s.NewLane()}
}

// Find returns a ticket. It asks the ledger before it says that there is none,
// since the ticket may have been filed on another host a moment ago.
func (s *Service) Find(ctx context.Context, key board.Key) (*board.Ticket, error) {
	t, err := s.store.Ticket(key)
	if err != nil && s.store.CatchUp(ctx) {
		return s.store.Ticket(key)
	}
	return t, err
}

// Caller is who asks for a change, and what they take to be so.
type Caller struct {
	Actor board.Actor
	// A run may write only to its own ticket, and only under its fence.
	Ticket board.Key
	Fence  ownership.Fence
	Visits bool // but for this change, which it may make to another
	// If they are not 0, the ticket must still be at these.
	Generation ownership.Generation
	Version    board.Version
}

// Rule is a change to one ticket.
type Rule func(e *board.Edit, key board.Key) error

// Do applies a rule for a caller, and returns the ticket as it left it.
func (s *Service) Do(ctx context.Context, by Caller, key board.Key, rule Rule) (t *board.Ticket, err error) {
	err = s.store.Update(ctx, func(c *ledger.Change) error {
		return s.edit(c, key, by.Actor, func(e *board.Edit) error {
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
				return s.checkCycles(c, e.Changed, key, key)
			}
			return nil
		})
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

// Advance takes the workflow's next action for a ticket, as the ledger then has it.
func (s *Service) Advance(ctx context.Context, key board.Key) (a board.Action, err error) {
	err = s.workflow.Update(ctx, func(c *ledger.Change) error {
		return s.edit(c, key, s.self, func(e *board.Edit) (err error) {
			a, err = e.Advance(key)
			return err
		})
	})
	return a, err
}

// Edit adds to a change whatever a rule does for the fleet.
func (s *Service) Edit(c *ledger.Change, rule func(*board.Edit) error) error {
	return s.edit(c, 0, s.self, rule)
}

// edit adds to c whatever a rule does, if a ticket exists. Key 0 names none.
func (s *Service) edit(c *ledger.Change, key board.Key, by board.Actor, rule func(*board.Edit) error) error {
	stored := c.Board()
	e := board.NewEdit(published{stored, s.store}, func() (board.Key, string) {
		key, err := reserve(c, 1)
		stored.Err = cmp.Or(stored.Err, err)
		return key, newID()
	}, by, time.Now())
	if key != 0 && e.Lookup(key) == nil {
		return cmp.Or(stored.Err, error(board.NotFound(key)))
	}
	if err := rule(e); err != nil || stored.Err != nil {
		return cmp.Or(stored.Err, err)
	}
	c.Tell(e.Events...)
	return c.Apply(e.Steps)
}

func newID() string { return strings.ToLower(rand.Text()[:16]) }

// published is a board without the tickets that imports still hide.
type published struct {
	board.Tickets
	store *store.Store
}

func (p published) Lookup(key board.Key) *board.Ticket {
	if t := p.Tickets.Lookup(key); !p.store.Hidden(key) {
		return t
	}
	return nil
}

func (p published) Status(key board.Key) board.Status {
	if status := p.Tickets.Status(key); !p.store.Hidden(key) {
		return status
	}
	return ""
}

// errOvertaken ends a change that the fleet has moved past.
var errOvertaken = errors.New("overtaken")

// Package tickets makes every change to a ticket: it reads the ticket, applies
// the board's rule, and commits the result.
package tickets

import (
	"context"
	"errors"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/store"
)

// Service changes tickets on behalf of one host.
type Service struct {
	store   *store.Store
	host    string
	backoff time.Duration

	filings *store.Lane // these race with every other host for the next key
	runs    *store.Lane // claims and results
}

// New returns the service of the named host. A ticket that fails there first waits for backoff.
func New(s *store.Store, host string, backoff time.Duration) *Service {
	return &Service{store: s, host: host, backoff: backoff, filings: s.NewLane(), runs: s.NewLane()}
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

// Cancel abandons a ticket. A running one is only asked to stop.
func (s *Service) Cancel(ctx context.Context, by board.Actor, key board.Key) error {
	return s.steer(ctx, by, key, (*board.Edit).Cancel)
}

// Retry gives a ticket a fresh allowance. A running one is only asked to stop.
func (s *Service) Retry(ctx context.Context, by board.Actor, key board.Key) error {
	return s.steer(ctx, by, key, (*board.Edit).Retry)
}

func (s *Service) steer(ctx context.Context, by board.Actor, key board.Key, rule func(*board.Edit) error) error {
	if err := by.May(board.Steer); err != nil {
		return err
	}
	return s.store.Update(ctx, func(c *ledger.Change) error { return s.edit(c, key, by, rule) })
}

// edit adds to c whatever a rule does to a ticket.
func (s *Service) edit(c *ledger.Change, key board.Key, by board.Actor, rule func(*board.Edit) error) error {
	t, err := ledger.Get(c, ledger.TicketKey(key))
	if err != nil {
		return err
	} else if t == nil || s.store.Hidden(key) {
		return board.NotFound(key)
	}
	e := board.NewEdit(t, by, time.Now())
	if err := rule(e); err != nil {
		return err
	}
	c.Tell(e.Events...)
	return c.Edit(e.Steps)
}

// errOvertaken ends a change that the fleet has moved past.
var errOvertaken = errors.New("overtaken")

// Package tickets makes every change to a ticket: it reads the ticket, applies
// the board's rule, and commits the result.
package tickets

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
	"muster/store"
)

// Service changes tickets on behalf of one host.
type Service struct {
	store      *store.Store
	rules      Rules
	dispatcher atomic.Pointer[Dispatcher]

	filings  *store.Lane // these race with every other host for the next key
	runs     *store.Lane // claims and results
	workflow *store.Lane
}

// New returns the service of the named host. A ticket that fails there first waits for backoff.
func New(s *store.Store, host string, backoff time.Duration) *Service {
	return &Service{store: s, rules: Rules{host, backoff, s, time.Now, newID}, filings: s.NewLane(), runs: s.NewLane(), workflow: s.NewLane()}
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

// Do commits [Rules.Do].
func (s *Service) Do(ctx context.Context, by Caller, key board.Key, rule Rule) (t *board.Ticket, err error) {
	err = s.store.Update(ctx, func(c *ledger.Change) (err error) {
		t, err = s.rules.Do(c, by, key, rule)
		return err
	})
	return t, err
}

// Advance commits [Rules.Advance].
func (s *Service) Advance(ctx context.Context, key board.Key) (a board.Action, err error) {
	err = s.workflow.Update(ctx, func(c *ledger.Change) (err error) {
		a, err = s.rules.Advance(c, key)
		return err
	})
	return a, err
}

// Edit adds to a change whatever a rule does for the fleet.
func (s *Service) Edit(c *ledger.Change, rule func(*board.Edit) error) error {
	return s.rules.edit(c, 0, s.rules.self(), rule)
}

// ClaimResult says how a claim ended.
type ClaimResult string

// A claim that could not be written is not a lost race, and is never counted as one.
const (
	Won    ClaimResult = "won"
	Lost   ClaimResult = "lost"
	Failed ClaimResult = "failed"
)

// Claim commits [Rules.Claim].
func (s *Service) Claim(ctx context.Context, key board.Key, boot ownership.BootID) (ClaimResult, error) {
	err := s.runs.Update(ctx, func(c *ledger.Change) error { return s.rules.Claim(c, key, boot) })
	switch {
	case err == nil:
		return Won, nil
	case errors.Is(err, ErrOvertaken):
		return Lost, nil
	}
	return Failed, err
}

// Settle commits [Rules.Settle]. The error says why a verdict is unverifiable.
func (s *Service) Settle(ctx context.Context, key board.Key, fence ownership.Fence, end board.Ending) (verdict ownership.Verdict, err error) {
	err = s.runs.Update(ctx, func(c *ledger.Change) (err error) {
		verdict, err = s.rules.Settle(c, key, fence, end)
		return err
	})
	if err != nil {
		return ownership.Unverifiable, err
	}
	return verdict, nil
}

// TakeOver commits [Rules.TakeOver], and reports whether this call did it.
func (s *Service) TakeOver(ctx context.Context, key board.Key, fence ownership.Fence, why string) (bool, error) {
	err := s.runs.Update(ctx, func(c *ledger.Change) error { return s.rules.TakeOver(c, key, fence, why) })
	if errors.Is(err, ErrOvertaken) {
		return false, nil
	}
	return err == nil, err
}

func newID() string { return strings.ToLower(rand.Text()[:16]) }

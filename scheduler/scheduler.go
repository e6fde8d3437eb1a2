package scheduler

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"muster/cluster"
	"muster/internal/board"
	"muster/internal/tickets"
	"muster/ownership"
	"muster/store"
)

// Options are what a Scheduler works with.
type Options struct {
	Node    *cluster.Node
	Store   *store.Store
	Tickets *tickets.Service
	Log     *slog.Logger

	// Barred reports a fault that keeps this host from starting anything.
	Barred func() bool
	// Claimed is told how each claim ended.
	Claimed func(tickets.ClaimResult)
}

// Scheduler applies plans. Its loop guards all of its state.
type Scheduler struct {
	Options
	*loop
	permit atomic.Pointer[permit]

	dealer  *Dealer
	edition int // of the terms that its queue was built under
}

// permit is leave to claim, for one boot and for a while.
type permit struct {
	boot  ownership.BootID
	until time.Time
}

// New returns a scheduler that claims nothing until its first Permit.
func New(o Options) *Scheduler {
	return &Scheduler{Options: o, loop: newLoop(), dealer: NewDealer(o.Node.Name)}
}

// Permit lets the scheduler claim tickets for a boot, until a time. It never
// waits, so that no size of board can cost a host its lease.
func (s *Scheduler) Permit(boot ownership.BootID, until time.Time) {
	s.permit.Store(&permit{boot, until})
	s.stir()
}

// Run plans whenever something changes, until ctx ends.
func (s *Scheduler) Run(ctx context.Context) error { return s.run(ctx, s.Node, s.Store, s) }

func (s *Scheduler) refresh(key board.Key) { s.dealer.Queue.Refresh(key, s.Store) }

func (s *Scheduler) rebuild() {
	s.dealer.Queue, s.edition = NewQueue(), s.Store.Edition()
	for t := range s.Store.OpenTickets(0) {
		s.dealer.Queue.add(t, s.Store)
	}
}

// outdated reports whether the queue was built under terms that no longer hold.
func (s *Scheduler) outdated(now time.Time) bool {
	recast := s.dealer.Queue.recast
	return s.Store.Edition() != s.edition || !recast.IsZero() && !now.Before(recast)
}

// permitted returns the boot that may claim now, or "".
func (s *Scheduler) permitted(now time.Time) ownership.BootID {
	if p := s.permit.Load(); p != nil && !now.After(p.until) && !s.Store.Fleet().Paused && !s.Barred() {
		return p.boot
	}
	return ""
}

// Reserve implements [tickets.Dispatcher].
func (s *Scheduler) Reserve(t *board.Ticket) (boot ownership.BootID, reserved bool) {
	s.ifIdle(func() {
		now := time.Now()
		boot = s.permitted(now)
		reserved = boot != "" && !s.outdated(now) && s.dealer.Reserve(t, s.Store, s.Node.View().Rosters, now)
	})
	return boot, reserved
}

// Release implements [tickets.Dispatcher].
func (s *Scheduler) Release(won bool) {
	if s.dealer.Release(); won {
		s.Claimed(tickets.Won)
	}
	s.stir()
}

func (s *Scheduler) pass(ctx context.Context, now time.Time) time.Duration {
	if s.outdated(now) {
		s.rebuild()
	}
	boot := s.permitted(now)
	if boot == "" {
		s.dealer.Rest()
		return sweep // each renewal is a wake
	}
	starts, wait := s.dealer.Pass(s.Store, s.Node.View().Rosters, now)
	for _, start := range starts {
		s.act(ctx, func() func() {
			s.claim(ctx, start, boot)
			return func() { s.dealer.Answered(start.Ticket, s.Store) }
		})
	}
	return wait
}

func (s *Scheduler) claim(ctx context.Context, start Start, boot ownership.BootID) {
	s.Log.Debug("claiming", "ticket", start.Ticket, "reason", start.Reason)
	result, err := s.Tickets.Claim(ctx, start.Ticket, boot)
	s.Claimed(result)
	if result == tickets.Failed && ctx.Err() == nil {
		s.Log.Warn("a claim could not be written", "ticket", start.Ticket, "cause", err)
		time.Sleep(afterFailure)
	}
}

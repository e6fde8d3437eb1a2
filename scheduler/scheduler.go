package scheduler

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"muster/cluster"
	"muster/internal/board"
	"muster/internal/tickets"
	"muster/ownership"
	"muster/store"
)

const (
	// sweep is how often the queue is built again from the whole board, in case a change was missed.
	sweep = time.Minute
	// afterFailure keeps a claim that cannot be written from being tried in a spin.
	afterFailure = 500 * time.Millisecond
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

// Scheduler applies plans. One goroutine, in Run, holds all of its state.
type Scheduler struct {
	Options
	permit   atomic.Pointer[permit]
	renewed  chan struct{}
	pings    chan struct{}
	finished chan board.Key

	dealer  *Dealer
	edition int // of the terms that its queue was built under
	claims  sync.WaitGroup
}

// permit is leave to claim, for one boot and for a while.
type permit struct {
	boot  ownership.BootID
	until time.Time
}

// New returns a scheduler that claims nothing until its first Permit.
func New(o Options) *Scheduler {
	return &Scheduler{Options: o, renewed: make(chan struct{}, 1), pings: make(chan struct{}), finished: make(chan board.Key), dealer: NewDealer(o.Node.Name)}
}

// Permit lets the scheduler claim tickets for a boot, until a time. It never
// waits, so that no size of board can cost a host its lease.
func (s *Scheduler) Permit(boot ownership.BootID, until time.Time) {
	s.permit.Store(&permit{boot, until})
	select {
	case s.renewed <- struct{}{}:
	default:
	}
}

// Ping returns once the loop has come round.
func (s *Scheduler) Ping(ctx context.Context) {
	select {
	case s.pings <- struct{}{}:
	case <-ctx.Done():
	}
}

// Run plans whenever something changes, until ctx ends.
func (s *Scheduler) Run(ctx context.Context) error {
	defer s.claims.Wait()
	changes := s.Store.Subscribe()
	defer changes.Close()
	s.rebuild()
	sweeps, alarm := time.NewTicker(sweep), time.NewTimer(sweep)
	defer sweeps.Stop()
	defer alarm.Stop()
	for {
		fleetChanged := s.Node.Changed()
		if s.Store.Edition() != s.edition || !s.dealer.Queue.recast.IsZero() && !time.Now().Before(s.dealer.Queue.recast) {
			s.rebuild()
		}
		for key := range changes.Take() {
			s.dealer.Queue.Refresh(key, s.Store)
		}
		alarm.Reset(s.pass(ctx, time.Now()))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changes.Wake:
		case <-fleetChanged:
		case <-alarm.C:
		case <-sweeps.C:
			s.rebuild()
		case key := <-s.finished:
			s.dealer.Answered(key, s.Store)
		case <-s.renewed:
		case <-s.pings:
		}
	}
}

func (s *Scheduler) rebuild() {
	s.dealer.Queue, s.edition = NewQueue(), s.Store.Edition()
	for t := range s.Store.OpenTickets(0) {
		s.dealer.Queue.add(t, s.Store)
	}
}

// pass makes and applies one plan, and returns how long it holds if nothing changes.
func (s *Scheduler) pass(ctx context.Context, now time.Time) time.Duration {
	p := s.permit.Load()
	if p == nil || now.After(p.until) || s.Store.Fleet().Paused || s.Barred() {
		s.dealer.Rest()
		return sweep // each renewal is a wake
	}
	starts, wait := s.dealer.Pass(s.Store, s.Node.View().Rosters, now)
	for _, start := range starts {
		s.claims.Go(func() { s.claim(ctx, start, p.boot) })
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
	select {
	case s.finished <- start.Ticket:
	case <-ctx.Done():
	}
}

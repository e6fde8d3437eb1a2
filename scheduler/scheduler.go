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

	queue    *Queue
	edition  int // of the terms that the queue was built under
	offered  map[board.Key]Offer
	claiming map[board.Key]bool
	claims   sync.WaitGroup
}

// permit is leave to claim, for one boot and for a while.
type permit struct {
	boot  ownership.BootID
	until time.Time
}

// New returns a scheduler that claims nothing until its first Permit.
func New(o Options) *Scheduler {
	return &Scheduler{Options: o, renewed: make(chan struct{}, 1), pings: make(chan struct{}), finished: make(chan board.Key), claiming: map[board.Key]bool{}}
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
		if s.Store.Edition() != s.edition || !s.queue.recast.IsZero() && !time.Now().Before(s.queue.recast) {
			s.rebuild()
		}
		for key := range changes.Take() {
			s.queue.Refresh(key, s.Store)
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
			delete(s.claiming, key)
			s.queue.Refresh(key, s.Store)
		case <-s.renewed:
		case <-s.pings:
		}
	}
}

func (s *Scheduler) rebuild() {
	s.queue, s.edition = NewQueue(), s.Store.Edition()
	for t := range s.Store.OpenTickets(0) {
		s.queue.add(t, s.Store)
	}
}

// pass makes and applies one plan, and returns how long it holds if nothing changes.
func (s *Scheduler) pass(ctx context.Context, now time.Time) time.Duration {
	p := s.permit.Load()
	if p == nil || now.After(p.until) || s.Store.Fleet().Paused || s.Barred() {
		s.offered = nil
		return sweep // each renewal is a wake
	}
	v := View{Self: s.Node.Name, Rosters: s.Node.View().Rosters, Queue: s.queue, Offered: s.offered}
	unanswered := 0
	for key := range s.claiming {
		if t := s.Store.OpenTicket(key); t == nil || t.Landing == nil {
			if s.queue.Remove(key); t != nil && t.Status == board.Todo {
				unanswered++
			}
		}
	}
	v.Free = s.Store.FreeSlots() // read last: a claim that lands meanwhile counts twice, never not at all
	v.Free[v.Self] -= unanswered
	ready := s.queue.Advance(now)
	d := Plan(v, now)
	s.offered = d.Offered
	for _, start := range d.Starts {
		if s.claiming[start.Ticket] {
			continue
		}
		s.claiming[start.Ticket] = true
		s.claims.Go(func() { s.claim(ctx, start, p.boot) })
	}
	wait := sweep
	for _, at := range []time.Time{ready, d.Again, s.queue.recast} {
		if !at.IsZero() {
			wait = min(wait, at.Sub(now))
		}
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

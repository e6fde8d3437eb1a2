package scheduler

import (
	"slices"
	"sync/atomic"
	"time"

	"muster/internal/board"
	"muster/ownership"
)

// Dealer carries one host's plans from each to the next. It does no I/O.
type Dealer struct {
	Queue *Queue

	self     string
	offered  map[board.Key]Offer
	claiming map[board.Key]bool
	reserved atomic.Int32 // slots
}

// Replica is what a dealer reads.
type Replica interface {
	Tickets
	FreeSlots() map[string]int
}

// NewDealer returns a host's dealer, with an empty queue.
func NewDealer(self string) *Dealer {
	return &Dealer{Queue: NewQueue(), self: self, claiming: map[board.Key]bool{}}
}

// Pass returns what to claim now, and how long that plan holds if nothing changes. Each claim must be [Dealer.Answered].
func (d *Dealer) Pass(replica Replica, rosters ownership.Rosters, now time.Time) (starts []Start, holds time.Duration) {
	plan, ready := d.plan(replica, rosters, now)
	d.offered, holds = plan.Offered, sweep
	for _, start := range plan.Starts {
		if !d.claiming[start.Ticket] {
			d.claiming[start.Ticket], starts = true, append(starts, start)
		}
	}
	for _, at := range []time.Time{ready, plan.Again, d.Queue.recast} {
		if !at.IsZero() {
			holds = min(holds, at.Sub(now))
		}
	}
	return starts, holds
}

// plan also returns when the next backoff ends.
func (d *Dealer) plan(replica Replica, rosters ownership.Rosters, now time.Time) (Decision, time.Time) {
	unanswered := int(d.reserved.Load())
	for key := range d.claiming {
		if t := replica.OpenTicket(key); t == nil || t.Landing == nil {
			if d.Queue.Remove(key); t != nil && t.Status == board.Todo {
				unanswered++
			}
		}
	}
	free := replica.FreeSlots() // read last: a claim that lands meanwhile counts twice, never not at all
	free[d.self] -= unanswered
	ready := d.Queue.Advance(now)
	return Plan(View{d.self, rosters, free, d.Queue, d.offered}, now), ready
}

// Reserve keeps a slot for a ticket that is still being filed, if a pass that saw it would start it here.
func (d *Dealer) Reserve(t *board.Ticket, replica Replica, rosters ownership.Rosters, now time.Time) bool {
	if replica.OpenTicket(t.Key) != nil { // so this filing is stale already
		return false
	}
	d.Queue.add(t, replica)
	defer d.Queue.Remove(t.Key)
	plan, _ := d.plan(replica, rosters, now)
	starts := slices.ContainsFunc(plan.Starts, func(s Start) bool { return s.Ticket == t.Key })
	if starts {
		d.reserved.Add(1)
	}
	return starts
}

// Release gives up a reservation. Unlike the other methods, it may be called at any time.
func (d *Dealer) Release() { d.reserved.Add(-1) }

// Answered takes note that a claim has ended, in whatever way.
func (d *Dealer) Answered(key board.Key, tickets Tickets) {
	delete(d.claiming, key)
	d.Queue.Refresh(key, tickets)
}

// Rest stands in for a pass while the host may claim nothing.
func (d *Dealer) Rest() { d.offered = nil }

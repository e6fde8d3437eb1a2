package scheduler

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"muster/cluster"
	"muster/internal/board"
	"muster/internal/tickets"
	"muster/ownership"
	"muster/store"
)

// maxActing bounds the actions under way, and so the writes of one pass.
const maxActing = 64

// Workflow applies the board's plan for the tickets that this host owns. One goroutine, in Run, holds its state.
type Workflow struct {
	Node    *cluster.Node
	Store   *store.Store
	Tickets *tickets.Service
	Log     *slog.Logger

	agenda Agenda
	acting map[board.Key]bool
	pings  chan struct{}
}

// NewWorkflow returns a host's workflow pass.
func NewWorkflow(n *cluster.Node, s *store.Store, t *tickets.Service, log *slog.Logger) *Workflow {
	return &Workflow{Node: n, Store: s, Tickets: t, Log: log, agenda: Agenda{}, acting: map[board.Key]bool{}, pings: make(chan struct{})}
}

// Ping returns once the loop has come round.
func (w *Workflow) Ping(ctx context.Context) {
	select {
	case w.pings <- struct{}{}:
	case <-ctx.Done():
	}
}

// Agenda holds the workflow's actions for the whole board, so that a wake costs what has changed.
type Agenda map[board.Key]*Item

// Item is an action that has been called for.
type Item struct {
	board.Action
	From     time.Time // when its owner could first have taken it
	failures int
}

// Refresh plans a ticket afresh, along with those whose plans depend on it.
func (g Agenda) Refresh(key board.Key, tickets Tickets, now time.Time) {
	t := tickets.Lookup(key)
	if g.plan(key, t, tickets, now); t == nil {
		return
	}
	for _, other := range []board.Key{t.Parent, t.ReviewKey, t.Subject()} {
		if other != 0 {
			g.plan(other, tickets.OpenTicket(other), tickets, now)
		}
	}
}

func (g Agenda) plan(key board.Key, t *board.Ticket, tickets Tickets, now time.Time) {
	var a board.Action
	if t != nil {
		a = board.Next(t, tickets)
	}
	switch old := g[key]; {
	case a.Do == "":
		delete(g, key)
	case old == nil || old.Do != a.Do || !old.Since.Equal(a.Since) || !old.NotBefore.Equal(a.NotBefore):
		g[key] = &Item{Action: a, From: now.Add(max(0, a.NotBefore.Sub(now)))}
	}
}

// Due returns the actions that a host should take now, in the order of the pass,
// and how long until the next one's turn comes.
func (g Agenda) Due(rosters ownership.Rosters, self string, now time.Time) (due []*Item, next time.Duration) {
	next = sweep
	for _, item := range g {
		turn, may := rosters.Turn(item.Subject.String(), self)
		if left := turn - now.Sub(item.From); may && left <= 0 {
			due = append(due, item)
		} else if may {
			next = min(next, left)
		}
	}
	slices.SortFunc(due, func(a, b *Item) int { return a.Compare(b.Action) })
	return due, next
}

// outcome is how one action ended.
type outcome struct {
	item *Item
	did  board.Action
	err  error
}

// Run keeps the agenda and works through it, until ctx ends.
func (w *Workflow) Run(ctx context.Context) error {
	var actions sync.WaitGroup
	defer actions.Wait()
	changes := w.Store.Subscribe()
	defer changes.Close()
	w.rebuild()
	outcomes, sweeps, alarm := make(chan outcome, maxActing), time.NewTicker(sweep), time.NewTimer(sweep)
	defer sweeps.Stop()
	defer alarm.Stop()
	for {
		fleetChanged := w.Node.Changed()
		for len(outcomes) > 0 {
			w.settle(<-outcomes)
		}
		for key := range changes.Take() {
			w.agenda.Refresh(key, w.Store, time.Now())
		}
		if len(w.agenda) > 0 && len(w.acting) <= maxActing/2 {
			due, next := w.agenda.Due(w.Node.View().Rosters, w.Node.Name, time.Now())
			alarm.Reset(next)
			for _, item := range due {
				if len(w.acting) < maxActing && !w.acting[item.Ticket] {
					w.acting[item.Ticket] = true
					actions.Go(func() {
						did, err := w.Tickets.Advance(ctx, item.Ticket)
						outcomes <- outcome{item, did, err}
					})
				}
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case o := <-outcomes:
			w.settle(o)
		case <-changes.Wake:
		case <-fleetChanged:
		case <-alarm.C:
		case <-w.pings:
		case <-sweeps.C:
			w.rebuild()
		}
	}
}

func (w *Workflow) rebuild() {
	now := time.Now()
	for t := range w.Store.OpenTickets(0) {
		w.agenda.plan(t.Key, t, w.Store, now)
	}
}

// settle takes note of an action's end. One that is still called for waits its
// turn again, longer each time, and holds up no other.
func (w *Workflow) settle(o outcome) {
	key := o.item.Ticket
	delete(w.acting, key)
	if o.err == nil && o.did.Do != "" {
		w.Log.Debug("workflow", "ticket", key, "action", o.did.Do, "reason", o.did.Reason)
	} else if o.err != nil && o.item.failures == 0 && w.Store.Contact().InTouch {
		w.Log.Warn("an action of the workflow failed, and will be tried again", "ticket", key, "action", o.item.Do, "cause", o.err)
	}
	o.item.From = time.Now().Add(afterFailure << min(o.item.failures, 4))
	o.item.failures++
	w.agenda.Refresh(key, w.Store, time.Now())
}

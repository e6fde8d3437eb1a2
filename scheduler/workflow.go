package scheduler

import (
	"context"
	"log/slog"
	"time"

	"muster/cluster"
	"muster/internal/board"
	"muster/internal/tickets"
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

	*loop
	agenda Agenda
	acting map[board.Key]bool
}

// NewWorkflow returns a host's workflow pass.
func NewWorkflow(n *cluster.Node, s *store.Store, t *tickets.Service, log *slog.Logger) *Workflow {
	return &Workflow{Node: n, Store: s, Tickets: t, Log: log, agenda: Agenda{}, acting: map[board.Key]bool{}, loop: newLoop()}
}

// Run keeps the agenda and works through it, until ctx ends.
func (w *Workflow) Run(ctx context.Context) error { return w.run(ctx, w.Node, w.Store, w) }

func (w *Workflow) refresh(key board.Key) { w.agenda.Refresh(key, w.Store, time.Now()) }

func (w *Workflow) pass(ctx context.Context, now time.Time) time.Duration {
	if len(w.agenda) == 0 || len(w.acting) > maxActing/2 {
		return sweep // the end of each action is a wake
	}
	due, next := w.agenda.Due(w.Node.View().Rosters, w.Node.Name, now)
	for _, item := range due {
		if len(w.acting) < maxActing && !w.acting[item.Ticket] {
			w.acting[item.Ticket] = true
			w.act(ctx, func() func() {
				did, err := w.Tickets.Advance(ctx, item.Ticket)
				return func() { w.settle(item, did, err) }
			})
		}
	}
	return next
}

func (w *Workflow) rebuild() {
	now := time.Now()
	for t := range w.Store.OpenTickets(0) {
		w.agenda.plan(t.Key, t, w.Store, now)
	}
}

// settle takes note of an action's end. One that is still called for waits its
// turn again, longer each time, and holds up no other.
func (w *Workflow) settle(item *Item, did board.Action, err error) {
	key := item.Ticket
	delete(w.acting, key)
	if err == nil && did.Do != "" {
		w.Log.Debug("workflow", "ticket", key, "action", did.Do, "reason", did.Reason)
	} else if err != nil && item.failures == 0 && w.Store.Contact().InTouch {
		w.Log.Warn("an action of the workflow failed, and will be tried again", "ticket", key, "action", item.Do, "cause", err)
	}
	item.From = time.Now().Add(afterFailure << min(item.failures, 4))
	item.failures++
	w.refresh(key)
}

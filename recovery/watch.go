package recovery

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"muster/cluster"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/tickets"
	"muster/ownership"
	"muster/store"
)

// pass is the longest time between plans.
const pass = 500 * time.Millisecond

// Watch applies recovery plans. Its zero state is ready once the exported fields are set.
type Watch struct {
	Node    *cluster.Node
	Store   *store.Store
	Tickets *tickets.Service
	Log     *slog.Logger
	// TookOver is called for each ticket that this host frees.
	TookOver func()

	timers  Timers
	answers Answers
	acting  sync.Map // the steps under way
}

// Run watches the fleet until ctx ends.
func (w *Watch) Run(ctx context.Context) error {
	var steps sync.WaitGroup
	defer steps.Wait()
	w.answers = Answers{}
	for {
		changed := w.Node.Changed()
		actions, contact := Plan(w.view()), w.Store.Contact()
		due, next := w.timers.Due(actions, contact.Since, time.Now())
		for _, a := range due {
			if !contact.InTouch {
				break
			}
			if _, busy := w.acting.LoadOrStore(a.Step, true); !busy {
				steps.Go(func() {
					defer w.acting.Delete(a.Step)
					if err := w.act(ctx, a); err != nil && !errors.Is(err, ledger.ErrStale) && ctx.Err() == nil {
						w.Log.Warn("a step of recovery failed, and will be tried again", "step", a.Kind, "cause", err)
					}
				})
			}
		}
		if !ledger.Wait(ctx, changed, next) {
			return ctx.Err()
		}
	}
}

func (w *Watch) view() View {
	fleet := w.Node.View()
	return View{
		Self: w.Node.Name, Rosters: fleet.Rosters, Hosts: fleet.Hosts, Sights: fleet.Sights,
		Running: w.Store.Running, Stagings: w.Store.Stagings(), Answered: w.answers.Since(fleet.Hosts, fleet.Sights),
	}
}

func (w *Watch) act(ctx context.Context, a Action) error {
	switch a.Kind {
	case TakeOver:
		did, err := w.Tickets.TakeOver(ctx, a.Ticket, a.Fence, a.Reason)
		if did {
			w.Log.Info("released a ticket", "ticket", a.Ticket, "reason", a.Reason)
			w.TookOver()
		}
		return err
	case Abandon:
		return w.Tickets.Abandon(ctx, a.Ticket)
	default:
		return w.editHost(ctx, a)
	}
}

func (w *Watch) editHost(ctx context.Context, a Action) error {
	// Short, so that an expiry is not still on its way when an outage ends.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var event board.EventName
	err := w.Store.Try(ctx, func(c *ledger.Change) error {
		return cluster.EditHost(c, a.Host, board.HostActor(w.Node.Name), func(h *ownership.Host, tell cluster.Tell) error {
			event = a.Apply(h, tell)
			return nil
		})
	})
	if err == nil && event != "" {
		w.Log.Warn(string(event), "host", a.Host, "reason", a.Reason)
	}
	return err
}

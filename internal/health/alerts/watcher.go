package alerts

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/store"
)

// Watcher raises and clears the alerts of the tickets that this host owns.
type Watcher struct {
	Node  *cluster.Node
	Store *store.Store
	Waits config.Waits
	Log   *slog.Logger

	seen map[stepID]time.Time // since when each step has been called for
}

type stepID struct {
	key    ledger.Key[ledger.Alert]
	since  int64
	tier   ledger.Tier
	raises bool
}

// Run watches until ctx ends. It looks over the board only when that has changed or
// a limit has come, and then rests, so that no size of board takes much of a core.
func (w *Watcher) Run(ctx context.Context) error {
	for {
		changed, began := w.Store.Changed(), time.Now()
		due, next := w.look(began)
		rest := min(max(250*time.Millisecond, 200*time.Since(began)), time.Minute)
		if err := w.commit(ctx, due); err != nil {
			w.Log.Debug("alerts could not be recorded", "cause", err)
			next = 0
		}
		if !ledger.Sleep(ctx, rest) || !ledger.Wait(ctx, changed, next-rest) {
			return ctx.Err()
		}
	}
}

// look returns the steps whose time has come for this host, and how long until there may be more.
func (w *Watcher) look(now time.Time) (due []Step, next time.Duration) {
	if !w.Store.Contact().InTouch {
		return nil, time.Second
	}
	standing := w.Store.Alerts() // first, so that none is newer than the tickets that are read
	waits, limit := Waits(w.Store.Watched(), w.Store, w.Waits, now)
	if next = time.Minute; !limit.IsZero() {
		next = min(next, limit.Sub(now))
	}
	rosters, seen := w.Node.View().Rosters, map[stepID]time.Time{}
	for _, step := range Plan(waits, standing) {
		id := stepID{step.Key(), step.Since.UnixNano(), step.Tier, step.Wait != nil}
		if seen[id] = w.seen[id]; seen[id].IsZero() {
			seen[id] = now
		}
		turn, may := rosters.Turn(step.Ticket.String(), w.Node.Name)
		if step.Wait != nil {
			turn += persistence(step.Wait.Finding)
		}
		if left := turn - now.Sub(seen[id]); may && left <= 0 {
			due = append(due, step)
		} else if may {
			next = min(next, left)
		}
	}
	w.seen = seen
	return due, next
}

func (w *Watcher) commit(ctx context.Context, steps []Step) error {
	return store.UpdateEach(ctx, w.Store, steps, func(c *ledger.Change, step Step) error {
		_ = c.Part(func(c *ledger.Change) error { return w.take(c, step) }) // one that cannot be read stops no other
		return nil
	})
}

// take makes a step, if what called for it is still so.
func (w *Watcher) take(c *ledger.Change, step Step) error {
	old, err := ledger.Get(c, step.Key())
	same := old != nil && old.Since.Equal(step.Since)
	if step.Wait == nil {
		if same {
			ledger.Delete(c, step.Key())
		}
		return err
	}
	t, err := c.Ticket(step.Ticket)
	if t == nil || t.Version != step.Wait.Ticket.Version || !t.Heartbeat.Equal(step.Wait.Ticket.Heartbeat) || same && old.Tier >= step.Tier {
		return err
	}
	if step.Wait.Finding == board.ActionPending {
		if refusal := board.Rehearse(t, w.Store); refusal != nil {
			step.Message = refusal.Error()
		}
	}
	ledger.Put(c, step.Key(), &step.Alert)
	c.Tell(board.Event{
		Name: board.AlertRaised, Time: time.Now(), Actor: board.HostActor(w.Node.Name), Ticket: t.Key,
		Code: step.Code, Message: fmt.Sprintf("%s: %s", step.Tier, step.Message),
	})
	return nil
}

package alerts

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/ledger"
	"muster/ownership"
	"muster/store"
)

const (
	// maxBatch is how many alerts go in one message. Messages are a second apart, as Slack asks.
	maxBatch = 200
	// turn outlasts a send and the commits around it, so that no host sends what another is still sending.
	turn       = time.Minute
	firstRetry = 5 * time.Second
	lastRetry  = time.Hour
)

// Sender sends the fleet's alerts, if this host has somewhere to send them. An alert is
// sent again only if its sender fails, or dies before it has recorded its success.
type Sender struct {
	Settings *config.Settings
	Node     *cluster.Node
	Store    *store.Store
	Log      *slog.Logger
}

// Run sends until ctx ends.
func (s *Sender) Run(ctx context.Context) error {
	if !HasOutlet(s.Settings) {
		return nil
	} else if s.Node.Class == ownership.Monitor {
		s.Log.Warn("a monitor sends only alerts about itself, since it cannot record that it has; set alert_webhook or alert_command on a worker too")
		return nil
	}
	for ledger.Sleep(ctx, time.Second) {
		if err := s.sendDue(ctx); err != nil && ctx.Err() == nil {
			s.Log.Warn("alerts could not be sent, and will be tried again", "cause", err)
		}
	}
	return ctx.Err()
}

func (s *Sender) sendDue(ctx context.Context) error {
	now := time.Now()
	due := func(a ledger.Alert) bool { return !a.Sent && !a.NextTry.After(now) }
	batch := slices.DeleteFunc(slices.Collect(maps.Values(s.Store.Alerts())), func(a ledger.Alert) bool { return !due(a) })
	if len(batch) == 0 || !s.Store.Contact().InTouch {
		return nil
	}
	slices.SortFunc(batch, func(a, b ledger.Alert) int {
		return cmp.Or(cmp.Compare(b.Tier, a.Tier), cmp.Compare(a.Ticket, b.Ticket))
	})
	batch, err := s.update(ctx, batch[:min(len(batch), maxBatch)], func(a *ledger.Alert) bool {
		taken := due(*a)
		a.NextTry, a.Tries = now.Add(turn), a.Tries+1
		return taken
	})
	if err != nil || len(batch) == 0 {
		return err
	}
	// A stop waits for this much, or the alerts would be sent twice.
	ctx = context.WithoutCancel(ctx)
	failure := send(ctx, s.Settings, compose(batch, s.Node.Fleet()))
	_, err = s.update(ctx, batch, func(a *ledger.Alert) bool {
		a.Sent, a.NextTry = failure == nil, time.Now().Add(min(firstRetry<<min(a.Tries-1, 10), lastRetry))
		if a.Failure = ""; failure != nil {
			a.Failure = fmt.Sprintf("on %s, %.200s", s.Node.Name, failure)
		}
		return true
	})
	return cmp.Or(failure, err)
}

// update changes those of some alerts that still stand at the same tier, and returns the ones that it changed.
func (s *Sender) update(ctx context.Context, alerts []ledger.Alert, change func(*ledger.Alert) bool) (changed []ledger.Alert, err error) {
	err = s.Store.Update(ctx, func(c *ledger.Change) error {
		changed = nil
		for _, was := range alerts {
			if a, _ := ledger.Get(c, was.Key()); a != nil && a.Tier == was.Tier && a.Since.Equal(was.Since) && change(a) {
				ledger.Put(c, a.Key(), a)
				changed = append(changed, *a)
			}
		}
		return nil
	})
	return changed, err
}

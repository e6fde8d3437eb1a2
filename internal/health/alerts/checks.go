package alerts

import (
	"context"
	"strings"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/board"
	"muster/internal/health"
	"muster/internal/ledger"
	"muster/ownership"
	"muster/store"
)

const checkPrefix = "health/"

// Checks makes an alert of each health check that keeps failing. Its zero state is ready once the exported fields are set.
type Checks struct {
	Settings *config.Settings
	Node     *cluster.Node
	Store    *store.Store

	failing map[string]time.Time // since when, by code
	told    map[string]bool      // those that this host has sent by itself
}

// Judged takes the latest checks. One of the fleet is raised and cleared by one worker, and one of a host by that host.
func (a *Checks) Judged(ctx context.Context, checks []health.Check) {
	failing, told, standing := map[string]time.Time{}, map[string]bool{}, a.Store.Alerts()
	owner, contact := a.Node.View().Chores().Owner("health") == a.Node.Name, a.Store.Contact()
	writes := a.Node.Class != ownership.Monitor && contact.InTouch && contact.Refusal == nil
	for _, c := range checks {
		alert := ledger.Alert{Code: checkPrefix + c.Name, Tier: ledger.Overdue, Title: "the fleet"}
		if c.Local {
			alert.Code, alert.Title = alert.Code+"/"+a.Node.Name, a.Node.Name
		}
		_, stands := standing[string(alert.Key())]
		switch {
		case !c.Alerts || !c.Local && !owner:
		case c.State == health.Pass && stands && writes:
			a.clear(ctx, alert)
		case c.State == health.Fail && (c.Name != "replica" || contact.InTouch): // or else the ledger's says it all
			if alert.Since = a.failing[alert.Code]; alert.Since.IsZero() {
				alert.Since = time.Now()
			}
			alert.Message, alert.Hint = c.Notices[0].Message, c.Notices[0].Hint
			failing[alert.Code], told[alert.Code] = alert.Since, a.told[alert.Code]
			if !stands && !told[alert.Code] && time.Since(alert.Since) >= max(a.Settings.Limits.Dispatch/2, a.Settings.Grace) && (!writes || a.raise(ctx, alert) != nil) {
				told[alert.Code] = Direct(ctx, a.Settings, a.Node.Fleet(), alert) == nil
			}
		}
	}
	a.failing, a.told = failing, told
	for _, alert := range standing {
		if parts := strings.Split(alert.Code, "/"); owner && writes && len(parts) == 3 && parts[0]+"/" == checkPrefix {
			if h := a.Store.Host(parts[2]); h == nil || h.Phase == ownership.Removed {
				a.clear(ctx, alert)
			}
		}
	}
}

func (a *Checks) raise(ctx context.Context, alert ledger.Alert) error {
	return a.Store.Update(ctx, func(c *ledger.Change) error {
		if old, _ := ledger.Get(c, alert.Key()); old == nil {
			ledger.Put(c, alert.Key(), &alert)
			c.Tell(board.Event{Name: board.AlertRaised, Time: time.Now(), Actor: board.HostActor(a.Node.Name), Code: alert.Code, Message: alert.Message})
		}
		return nil
	})
}

func (a *Checks) clear(ctx context.Context, alert ledger.Alert) {
	_ = a.Store.Try(ctx, func(c *ledger.Change) error { // or else the next look does
		ledger.Delete(c, alert.Key())
		return nil
	})
}

// Direct sends an alert from this host with no help from the ledger, if it has somewhere to send it.
func Direct(ctx context.Context, s *config.Settings, fleet string, alert ledger.Alert) error {
	if !HasOutlet(s) {
		return nil
	}
	return send(ctx, s, compose([]ledger.Alert{alert}, fleet))
}

package daemon

import (
	"context"
	"time"

	"muster/internal/board"
	"muster/internal/health/alerts"
	"muster/internal/ledger"
)

// alert returns one about this daemon, for it to send with no help from the ledger.
func (d *daemon) alert(check, message, hint string) ledger.Alert {
	return ledger.Alert{Code: "health/" + check + "/" + d.node.Name, Tier: ledger.Escalated, Title: d.node.Name, Since: time.Now(), Message: message, Hint: hint}
}

// lastWord sends the alert for a daemon that cannot go on, since with the ledger gone no other host could.
// One that was never ready says nothing, or each of its service's tries would be another alert.
func (d *daemon) lastWord(err error) {
	if err == nil || !d.wasReady.Load() {
		return
	}
	cause := board.AsError(err)
	if err := alerts.Direct(context.WithoutCancel(d.trouble), d.Settings, d.node.Fleet(), d.alert("stopped", "its daemon has stopped: "+cause.Message, cause.Hint)); err != nil {
		d.Log.Warn("the alert that this daemon has stopped could not be sent", "cause", err)
	}
}

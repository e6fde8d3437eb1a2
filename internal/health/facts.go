package health

import (
	"crypto/x509"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/runner"
	"muster/internal/tracker"
	"muster/store"
)

// Facts are what the invariants are judged from.
type Facts struct {
	Self     string
	Settings *config.Settings
	Now      time.Time

	Fleet         cluster.View
	Versions      map[string]string // by host
	Ledger        ledger.Place
	Seal          *ledger.Seal
	Paused, Drill bool
	Contact       store.Contact

	StoreFault      error
	Runs            []store.Run
	Quarantined     map[string]error
	FreeSpace       int64
	Renews, Expires time.Time // of this host's certificate
	Stuck           string    // what the watchdog has found
	APICert         *x509.Certificate
	CertTrouble     error
	ArchiveTrouble  error
	ExportTrouble   error

	Alerts      map[string]ledger.Alert
	Pollers     map[string]ledger.Poller // by connection
	Usage       []tracker.Usage
	Unconnected []string // projects
	Purse       board.Purse
	Blocked     int // tickets

	Survey // as of the last look over the board
}

// Facts returns this host's as of now.
func (o *Observer) Facts() Facts {
	n, s := o.Node, o.Store
	f := Facts{
		Self: n.Name, Settings: o.Settings, Now: time.Now(),
		Fleet: n.View(), Versions: map[string]string{}, Ledger: n.Ledger, Seal: s.Seal(), Paused: s.Fleet().Paused, Drill: s.Fleet().Drill, Contact: s.Contact(),
		StoreFault: s.Fault(), Runs: s.Runs(), Quarantined: s.Quarantined(), FreeSpace: runner.FreeSpace(o.Settings.DataDir),
		Stuck: o.Stuck(), ArchiveTrouble: o.Archivist.Trouble(), ExportTrouble: o.Exporter.Trouble(),
		Alerts: s.Alerts(), Pollers: map[string]ledger.Poller{}, Usage: o.Trackers.Usage(), Unconnected: s.Unconnected(),
		Purse: s.Purse(time.Now()), Blocked: s.Counts()[board.Blocked],
	}
	if survey := o.survey.Load(); survey != nil {
		f.Survey = *survey
	}
	f.APICert, f.CertTrouble = o.Cert()
	f.Renews, f.Expires = n.Certificate()
	for _, h := range f.Fleet.Hosts {
		f.Versions[h.Name] = n.VersionOf(h)
	}
	for _, c := range s.Connections() {
		f.Pollers[c.Name] = s.Poller(c.Name)
	}
	return f
}

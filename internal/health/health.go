// Package health says what is wrong with a fleet, as data: each notice has a
// stable code, says what it means, and gives the next thing to type.
package health

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"muster/cluster"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
	"muster/ownership"
	"muster/store"
)

// Notice is one thing that an operator should know.
type Notice struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

// NeedsPerson reports whether work waits until someone has acted on the notice.
func (n Notice) NeedsPerson() bool {
	return n.Code == "day_cap" || n.Code == "host_sidelined" || n.Code == "tracker_failing" || n.Code == "no_forge"
}

// Facts are what notices are drawn from.
type Facts struct {
	Self        string
	Fleet       cluster.View
	Ledger      ledger.Place
	Seal        *ledger.Seal
	Paused      bool
	Blocked     int // tickets
	Contact     store.Contact
	StoreFault  error
	Runs        []store.Run
	Quarantined map[string]error
	Alerts      map[string]ledger.Alert
	Pollers     map[string]ledger.Poller // by connection
	Unconnected []string                 // the projects that land by pull request, and have no connection for that
	Purse       board.Purse
	Now         time.Time
}

// Gather returns a host's facts as of now.
func Gather(n *cluster.Node, s *store.Store) Facts {
	pollers := map[string]ledger.Poller{}
	for _, c := range s.Connections() {
		pollers[c.Name] = s.Poller(c.Name)
	}
	var unconnected []string
	for _, p := range s.Projects() {
		if p.Land == project.ByPull && s.Forge(p.Name) == nil {
			unconnected = append(unconnected, p.Name)
		}
	}
	return Facts{n.Name, n.View(), n.Ledger, s.Seal(), s.Fleet().Paused, s.Counts()[board.Blocked], s.Contact(), s.Fault(), s.Runs(), s.Quarantined(), s.Alerts(), pollers, unconnected, s.Purse(time.Now()), time.Now()}
}

// Notices lists what is wrong, worst first.
func (f Facts) Notices() []Notice {
	all := f.aboutLedger()
	add := func(code, message, hint string) { all = append(all, Notice{code, message, hint}) }
	if f.StoreFault != nil {
		add("store_fault", f.StoreFault.Error(), "free some space; the host recovers by itself")
	}
	for _, run := range f.Standoffs() {
		add("standoff", fmt.Sprintf("the result of %s has waited for a fence check since %s", run.Ticket, run.Standoff.Since.Format(time.DateTime)),
			"restore this host's path to the ledger; the result is safe on its disk")
	}
	for _, key := range slices.Sorted(maps.Keys(f.Quarantined)) {
		add("quarantined", fmt.Sprintf("the ledger's record %s is being ignored: %v", key, f.Quarantined[key]), "check that every host runs the same version")
	}
	if f.Contact.InTouch { // without the ledger, these would be guesses
		all = append(all, f.aboutHosts()...)
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(f.Alerts)), func(a ledger.Alert) bool { return !a.Sent && a.Tries > 1 }) {
		add("alerts_unsent", "alerts could not be sent, and are being tried again", "see the log of a host that has alert_webhook or alert_command")
	}
	if len(f.Alerts) > 0 {
		add("alerts", fmt.Sprintf("alerts stand: %d", len(f.Alerts)), "muster inbox")
	}
	if f.Purse.Today.Runs > 0 && f.Purse.Closed() != "" {
		add("day_cap", f.Purse.Closed()+", so no agent starts", "muster spend")
	}
	for _, p := range f.Purse.Parked {
		add("account_parked", fmt.Sprintf("the account %s is parked for %v: %s", p.Account, p.Until.Sub(f.Now).Round(time.Minute), p.Reason), "muster spend")
	}
	for _, name := range slices.Sorted(maps.Keys(f.Pollers)) {
		if trouble := f.Pollers[name].Trouble; trouble != "" {
			add("tracker_failing", fmt.Sprintf("the tracker of %s cannot be used: %s", name, trouble), "if its token has changed or lacks a right, run its muster connect again")
		}
	}
	for _, name := range f.Unconnected {
		add("no_forge", fmt.Sprintf("the project %s lands by pull request, and is not connected to GitHub", name), "muster connect github --project "+name)
	}
	if f.Blocked > 0 {
		add("blocked", fmt.Sprintf("blocked tickets wait for a person: %d", f.Blocked), "muster ls --status blocked")
	}
	if f.Paused {
		add("paused", "the fleet is paused", "muster resume")
	}
	return all
}

func (f Facts) aboutHosts() (all []Notice) {
	for _, name := range f.Fleet.Raw.Names() {
		h := f.Fleet.Host(name)
		switch sight := f.Fleet.Sights[name]; {
		case h.Phase == ownership.Expired:
			all = append(all, Notice{"host_expired", name + " was lost", "muster up on it, or muster hosts remove " + name})
		case h.Booted() && h.Sidelined != "":
			all = append(all, Notice{"host_sidelined", name + " is sidelined: " + h.Sidelined, "mend that on " + name + "; it tries again by itself"})
		case h.Booted() && h.Answers > 0 && !h.Challenged() && name != f.Self && sight != ownership.Alive:
			all = append(all, Notice{"gossip_fault", name + " answers through the ledger, but gossip does not reach it", "open " + h.Addr + " for both UDP and TCP"})
		}
	}
	switch eligible := f.mayVote(); {
	case f.Ledger.Kind() != ledger.Embedded:
	case f.Fleet.Raw.Len() > 1 && eligible < cluster.Quorum:
		all = append(all, Notice{"no_failover", "failover needs three voters or a git ledger; as it is, losing the host that holds the ledger stops the fleet", "muster ledger move git+URL, or muster invite"})
	case eligible >= cluster.Quorum && len(f.Survival().Voters) < cluster.Quorum:
		all = append(all, Notice{"voters_pending", "there is no failover until three workers are up and have copied the ledger", "muster status, in a moment"})
	}
	return all
}

// Standoffs lists the runs whose fences have gone unchecked for long enough to need a person.
func (f Facts) Standoffs() []store.Run {
	return slices.DeleteFunc(slices.Clone(f.Runs), func(r store.Run) bool { return !r.Standoff.Raised(f.Now) })
}

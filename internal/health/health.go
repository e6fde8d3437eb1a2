// Package health says what is wrong with a fleet, as data. Each invariant passes, fails or cannot be observed,
// and each failure has notices: a stable code, what it means, and the next thing to type. Status, the
// doctor, the API, the metrics and the alerts all read this one table.
package health

import (
	"fmt"
	"slices"

	"muster/config"
	"muster/internal/board"
)

// Notice is one thing that an operator should know.
type Notice struct {
	Code    string            `json:"code"`
	Message string            `json:"message"`
	Hint    string            `json:"hint"`
	Ticket  board.Key         `json:"ticket,omitempty"`
	Host    string            `json:"host,omitempty"`
	Repair  Repair            `json:"repair,omitempty" doc:"What the fleet can do about it by itself."`
	Mode    config.RepairMode `json:"repair_mode,omitempty" enum:"shadow,enforce" doc:"In shadow that is only reported."`

	cause string // the code of a notice that makes this one old news
}

func notice(code, hint, format string, args ...any) Notice {
	return Notice{Code: code, Message: fmt.Sprintf(format, args...), Hint: hint}
}

// NeedsPerson reports whether work waits until someone has acted on the notice.
func (n Notice) NeedsPerson() bool {
	return slices.Contains([]string{"day_cap", "host_sidelined", "tracker_failing", "no_forge"}, n.Code)
}

// State is how an invariant stands.
type State string

// The states.
const (
	Pass       State = "pass"
	Fail       State = "fail"
	Unobserved State = "unobserved"
)

// Invariant is something that holds in a healthy fleet.
type Invariant struct {
	Name   string `json:"check"`
	Holds  string `json:"holds"`
	Urgent bool   `json:"urgent" doc:"Its failure stops work, or puts it at risk."`
	Local  bool   `json:"local" doc:"It is about the host that was asked."`
	Alerts bool   `json:"alerts" doc:"Its failure is sent as an alert."`

	judge func(Facts) []Notice
}

// Invariants lists them, the gravest first.
var Invariants = []Invariant{
	{"ledger", "This host can read and write the ledger", true, true, true, Facts.ledger},
	{"watchdog", "Every part of this daemon makes progress", true, true, false, Facts.watchdog},
	{"standoff", "No result has waited 45 minutes for a fence check", true, true, true, Facts.standoff},
	{"replica", "This host's replica is current, whole and written to disk", true, true, true, Facts.replica},
	{"disk", "This host's disk has twice free_space free", true, true, true, Facts.disk},
	{"certificate", "This host's certificate in the fleet is renewed in time", true, true, true, Facts.certificate},
	{"api_certificate", "This host's tls_cert, if it has one, can be read and has a tenth of its life left", false, true, true, Facts.apiCertificate},
	{"hosts", "No worker is lost, sidelined, unheard or yet to start", false, false, true, Facts.hosts},
	{"productivity", "No worker keeps failing tickets that others then finish", false, false, true, Facts.productivity},
	{"failover", "A fleet of several workers is set up to survive the loss of one", false, false, false, Facts.failover},
	{"versions", "Every host runs the same version", false, false, false, Facts.versions},
	{"dispatch", "No ticket waits beside a free slot, or for a host that is not there", true, false, true, Facts.dispatch},
	{"in_flight", "Every ticket that a host holds has a run", true, true, true, Facts.inFlight},
	{"phase_age", "No phase has gone on past limit_phase", false, false, true, Facts.phaseAge},
	{"triage", "No triage or director has been silent past limit_triage", false, false, true, Facts.triage},
	{"event_rate", "No ticket has had limit_events events in ten minutes", false, false, true, Facts.eventRate},
	{"pull_requests", "No pull request has waited past limit_pull", false, false, true, Facts.pulls},
	{"budget", "A fifth of the day's cap is left", false, false, true, Facts.budget},
	{"quota", "No account is parked, and a tenth of each quota of a tracker that this host polls is left", false, true, false, Facts.quota},
	{"trackers", "Every tracker can be used", false, false, false, Facts.trackers},
	{"archive", "Finished tickets can be archived", false, true, true, Facts.archive},
	{"export", "This host's otlp collector, if it has one, takes the events", false, true, true, Facts.export},
	{"alerts", "No alert is waiting to be sent again", false, false, false, Facts.alerts},
	{"blocked_tree", "No stalled ticket holds up others", false, false, false, Facts.blockedTree},
	{"stalls", "No ticket is blocked", false, false, false, Facts.stalls},
}

// Check is an invariant as it stands.
type Check struct {
	Invariant
	State   State    `json:"state" enum:"pass,fail,unobserved"`
	Notices []Notice `json:"notices" doc:"Why it fails: at most ten."`
}

// maxNotices bounds those of one check.
const maxNotices = 10

// Checks judges every invariant. Without the ledger, those of the fleet would be guesses.
func (f Facts) Checks() []Check {
	checks := make([]Check, len(Invariants))
	for i, invariant := range Invariants {
		c := Check{invariant, Unobserved, []Notice{}}
		if f.observes(invariant) {
			found := invariant.judge(f)
			if c.State, c.Notices = Pass, append(c.Notices, found[:min(len(found), maxNotices)]...); len(found) > 0 {
				c.State = Fail
			}
		}
		checks[i] = c
	}
	return checks
}

func (f Facts) observes(i Invariant) bool {
	if i.Name == "watchdog" {
		return f.Settings.Repairs.Restart != config.Off
	}
	return f.Contact.InTouch || i.Local && i.Name != "in_flight"
}

// Notices judges every invariant, and returns the digest.
func (f Facts) Notices() []Notice { return f.Digest(f.Checks()) }

// Digest lists what some checks have found wrong, worst first, with the first few of each kind.
func (f Facts) Digest(checks []Check) []Notice {
	const ofKind = 3
	all, seen := []Notice{}, map[string]int{}
	for _, c := range checks {
		for _, n := range c.Notices {
			if seen[n.Code]++; seen[n.cause] == 0 && (seen[n.Code] <= ofKind || n.Ticket == 0) {
				all = append(all, n)
			}
		}
	}
	if len(f.Alerts) > 0 {
		all = append(all, notice("alerts", "muster inbox, and muster health", "alerts stand: %d", len(f.Alerts)))
	}
	if f.Drill {
		all = append(all, notice("drill", "stop it and delete its directory, once you have seen enough", "this fleet is a drill, and starts nothing"))
	} else if f.Paused {
		all = append(all, notice("paused", "muster resume", "the fleet is paused"))
	}
	return all
}

package health

import (
	"crypto/x509"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
	"muster/internal/tracker"
	"muster/ownership"
	"muster/store"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world is a healthy fleet of three, for a case to spoil.
type world struct {
	Facts
	tickets map[board.Key]*board.Ticket
	dealt   [2]map[board.Key]string // at an hour ago, and now
	memory  Memory
}

func (w *world) Lookup(key board.Key) *board.Ticket { return w.tickets[key] }
func (w *world) Status(key board.Key) board.Status  { return w.tickets[key].Status }
func (*world) Project(string) *project.Project      { return &project.Project{} }

func (w *world) ticket(status board.Status) *board.Ticket {
	t := &board.Ticket{Key: board.Key(len(w.tickets) + 1), Kind: board.Task, Status: status, Round: 1, Created: now.Add(-48 * time.Hour), Since: now.Add(-48 * time.Hour)}
	w.tickets[t.Key] = t
	return t
}

func (w *world) running(host string, phase project.Phase) *board.Ticket {
	t := w.ticket(board.InProgress)
	t.Fence, t.Project, t.Progress = ownership.Fence{Generation: 1, Host: host, Boot: "boot"}, "shop", &board.Progress{Round: 1, Phase: phase}
	return t
}

func (w *world) hear(key board.Key, name board.EventName, host string) {
	w.memory.Hear(board.Event{Name: name, Ticket: key, Host: host, Time: now}, w.Settings.Limits.Events)
}

// failsOn has some tickets fail on one host, and then be done on another.
func (w *world) failsOn(host, other string, tickets int) {
	for range tickets {
		key := w.ticket(board.Done).Key
		w.hear(key, board.TicketClaimed, host)
		w.hear(key, board.TicketFailed, host)
		w.hear(key, board.TicketClaimed, other)
		w.hear(key, board.TicketDone, other)
	}
}

func judge(spoil func(*world)) Facts {
	w := &world{tickets: map[board.Key]*board.Ticket{},
		Self: "a", Now: now, Contact: store.Contact{InTouch: true}, FreeSpace: 2 << 30, Renews: now.Add(time.Hour), Expires: now.Add(3 * time.Hour), Purse: board.Purse{Caps: board.DefaultCaps},
		Settings: &config.Settings{FreeSpace: 1 << 30, Limits: config.HealthLimits{Dispatch: time.Minute, Phase: time.Hour, Triage: time.Hour, Pull: time.Hour, Repull: time.Hour, Events: 10}},
		Fleet:    cluster.View{Sights: map[string]ownership.Sight{}}}
	for _, name := range []string{"a", "b", "c"} {
		w.Fleet.Sights[name] = ownership.Alive
		w.Fleet.Hosts = append(w.Fleet.Hosts, &ownership.Host{Name: name, Class: ownership.Worker, Phase: ownership.Up, Boot: "boot", Seat: ownership.Voter, CanVote: true})
	}
	spoil(w)
	w.Fleet.Rosters = ownership.NewRosters(w.Fleet.Hosts, ownership.Liveness{Self: "a", Sights: w.Fleet.Sights})
	open := slices.DeleteFunc(slices.Collect(maps.Values(w.tickets)), func(t *board.Ticket) bool { return t.Status.Finished() })
	for i, at := range []time.Time{now.Add(-time.Hour), now} {
		w.Survey = w.memory.Look(Scene{
			Self: "a", Open: slices.Values(open), Tickets: w, Rosters: w.Fleet.Rosters, Runs: w.Runs, Dealt: w.dealt[i],
			PhaseBegan: func(t *board.Ticket) time.Time { return t.Since },
		}, w.Settings.Limits.Events, at)
	}
	return w.Facts
}

type deal = map[board.Key]string

var spoilers = []struct {
	name, want string // each failing check, with its first notice
	spoil      func(*world)
}{
	{"nothing", "", func(*world) {}},
	{"a refused write", "ledger/ledger_unwritable", func(w *world) { w.Contact.Refusal = errors.New("full") }},
	{"a stuck part", "watchdog/stuck", func(w *world) { w.Stuck = "the runner" }},
	{"a standoff", "standoff/standoff", func(w *world) {
		w.Runs = []store.Run{{Standoff: ownership.Standoff{Count: 4, Since: now.Add(-time.Hour)}}}
	}},
	{"a short outage", "", func(w *world) {
		w.Runs = []store.Run{{Standoff: ownership.Standoff{Count: 99, Since: now.Add(-time.Minute)}}}
	}},
	{"an unreadable record", "replica/quarantined", func(w *world) { w.Quarantined = map[string]error{"ticket/9": errors.New("malformed")} }},
	{"little disk", "disk/disk_low", func(w *world) { w.FreeSpace-- }},
	{"a certificate long unrenewed", "certificate/certificate_old", func(w *world) { w.Renews = now.Add(-4 * time.Hour) }},
	{"an API's certificate near its end", "api_certificate/api_certificate_old", func(w *world) {
		w.APICert = &x509.Certificate{NotBefore: now.Add(-10 * time.Hour), NotAfter: now.Add(time.Hour)}
	}},
	{"one with time left", "", func(w *world) {
		w.APICert = &x509.Certificate{NotBefore: now.Add(-8 * time.Hour), NotAfter: now.Add(time.Hour)}
	}},
	{"one that lacks its key", "api_certificate/api_certificate_unusable", func(w *world) { w.CertTrouble = errors.New("mismatch") }},
	{"a collector that refuses", "export/export_failing", func(w *world) { w.ExportTrouble = errors.New("401") }},
	{"a host that never started", "hosts/host_stranded", func(w *world) { w.Fleet.Hosts[2].Phase = ownership.Enrolled }},
	{"a host that fails what others finish", "productivity/host_unproductive", func(w *world) { w.failsOn("b", "c", 5) }},
	{"one that has since finished something", "", func(w *world) { w.failsOn("b", "c", 5); w.failsOn("c", "b", 1) }},
	{"tickets that are merely flaky", "", func(w *world) { w.failsOn("b", "b", 9) }},
	{"one voter too few", "failover/no_failover", func(w *world) { w.Fleet.Hosts[2].CanVote = false }},
	{"two versions", "versions/mixed_versions", func(w *world) { w.Versions = map[string]string{"a": "v1", "b": "v2"} }},
	{"one ticket passed over while others move", "dispatch/starved", func(w *world) {
		stuck := w.ticket(board.Todo).Key
		w.dealt = [2]deal{{stuck: "b", w.ticket(board.Todo).Key: "c"}, {stuck: "b", w.ticket(board.Todo).Key: "c"}}
	}},
	{"a queue that moves", "", func(w *world) { w.dealt = [2]deal{{w.ticket(board.Todo).Key: "b"}, {w.ticket(board.Todo).Key: "b"}} }},
	{"a ticket that no host can take", "dispatch/unplaced", func(w *world) { w.ticket(board.Todo); w.dealt = [2]deal{{1: ""}, {1: ""}} }},
	{"a fence with no run", "in_flight/no_run", func(w *world) { w.running("a", "") }},
	{"a fence of a boot that has ended", "in_flight/no_run", func(w *world) { w.running("b", "").Fence.Boot = "old" }},
	{"a fence with its run", "", func(w *world) { w.Runs = []store.Run{{Ticket: 1, Fence: w.running("a", "").Fence}} }},
	{"an old phase", "phase_age/phase_old", func(w *world) { w.running("b", project.Implement) }},
	{"a young one", "", func(w *world) { w.running("b", project.Implement).Since = now }},
	{"a silent triage", "triage/triage_silent", func(w *world) { w.running("b", project.Triage) }},
	{"a silent director", "triage/triage_silent", func(w *world) { w.ticket(board.Todo).Consult = &board.Consult{About: 1} }},
	{"a runaway", "event_rate/runaway", func(w *world) {
		for w.ticket(board.Todo); len(w.memory.trails) == 0 || len(w.memory.trails[1].times) < 10; {
			w.hear(1, board.TicketCommented, "")
		}
	}},
	{"a pull request that waits", "pull_requests/pull_stalled", func(w *world) {
		t := w.ticket(board.InReview)
		t.Pull, t.Delivery = &board.Pull{Number: 1, Waits: "its checks"}, &board.Delivery{}
	}},
	{"most of the budget", "budget/budget_low", func(w *world) { w.Purse.Today = board.Usage{Runs: 1, Measured: 80} }},
	{"most of a quota", "quota/quota_low", func(w *world) {
		w.Usage = []tracker.Usage{{Quotas: []tracker.Quota{{Limit: 100, Remaining: 9, Reset: now.Add(time.Minute)}}}}
	}},
	{"a failing tracker", "trackers/tracker_failing", func(w *world) { w.Pollers = map[string]ledger.Poller{"x": {Trouble: "401"}} }},
	{"no second copy", "archive/archive_failing", func(w *world) { w.ArchiveTrouble = errors.New("alone") }},
	{"a dead webhook", "alerts/alerts_unsent", func(w *world) { w.Alerts = map[string]ledger.Alert{"x": {Tries: 2, Failure: "on a, it answered 500"}} }},
	{"a blocked ticket", "stalls/blocked", func(w *world) { w.ticket(board.Blocked); w.Blocked = 1 }},
	{"an epic's blocked child", "blocked_tree/blocked_tree", func(w *world) { w.ticket(board.Blocked).Parent = w.ticket(board.InProgress).Key }},
	{"a canceled dependency", "blocked_tree/blocked_tree", func(w *world) { w.ticket(board.Todo).After = []board.Key{w.ticket(board.Canceled).Key} }},
}

func TestEachInvariantFailsForItsOwnFaultAlone(t *testing.T) {
	failed := map[string]bool{}
	for _, c := range spoilers {
		var got []string
		for _, check := range judge(c.spoil).Checks() {
			if check.State != Pass {
				got, failed[check.Name] = append(got, check.Name+"/"+check.Notices[0].Code), check.Notices[0].Hint != ""
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %q", c.name, got, c.want)
		}
	}
	for _, invariant := range Invariants {
		if !failed[invariant.Name] {
			t.Errorf("no case makes %s fail with a hint", invariant.Name)
		}
	}
}

func TestWithoutTheLedgerOnlyThisHostIsJudged(t *testing.T) {
	f := judge(func(w *world) { w.Contact.InTouch, w.Fleet.Hosts[1].Phase, w.FreeSpace = false, ownership.Expired, 0 })
	states := map[string]State{}
	for _, c := range f.Checks() {
		states[c.Name] = c.State
	}
	if n := f.Notices(); states["hosts"] != Unobserved || states["replica"] != Fail || len(n) != 2 || n[0].Code != "ledger_away" || n[1].Code != "disk_low" {
		t.Errorf("got %v and %v", states, n)
	}
}

func TestStallsAreClassed(t *testing.T) {
	for want, block := range map[board.Stall]*board.Block{
		board.ForPerson:    {Hold: true, Reason: board.ForDecision},
		board.GivenUp:      {Hold: true, Reason: board.External},
		board.Unattributed: {By: "agent:bot"},
	} {
		f := judge(func(w *world) {
			t := w.ticket(board.Blocked)
			t.Block, t.Attempts = block, board.MaxAttempts
		})
		if f.Stalls[want] != 1 || (len(f.GivenUp) == 1) != (want == board.GivenUp) {
			t.Errorf("%+v: got %v", block, f.Stalls)
		}
	}
}

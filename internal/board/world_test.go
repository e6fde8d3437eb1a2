package board

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"time"

	"muster/internal/board/project"
)

func init() {
	for name, value := range map[string]string{"seed": "1", "checks": "1000", "steps": "200"} {
		_ = flag.Set("rapid."+name, value)
	}
}

var (
	noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

	ada, bob   = PersonActor("ada"), PersonActor("bob")
	bot, judge = AgentActor("bot"), AgentActor("judge")
	fleet      = HostActor("a")
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world is a board in memory, with its history and its clock.
type world struct {
	failer
	tickets map[Key]*Ticket
	events  []Event
	now     time.Time
}

func newWorld(t failer) *world { return &world{failer: t, tickets: map[Key]*Ticket{}, now: noon} }

func (w *world) Lookup(key Key) *Ticket { return w.tickets[key] }

func (w *world) Status(key Key) Status {
	if t := w.tickets[key]; t != nil {
		return t.Status
	}
	return ""
}

func (w *world) Project(name string) *project.Project { return projects[name] }

var projects = map[string]*project.Project{
	"shop": {Land: project.Merge, Worker: "one", Reviewer: "one", Agents: map[string]project.Agent{
		"one": {Kind: project.Claude, Account: "claude", Fallback: "two"}, "two": {Kind: project.Codex, Account: "codex"},
	}},
}

func (w *world) keys() []Key { return slices.Sorted(maps.Keys(w.tickets)) }

// try commits an edit as the ledger would: by putting its steps to the guards afresh.
func (w *world) try(by Actor, rule func(*Edit) error) error {
	w.Helper()
	last := Key(len(w.tickets))
	e := NewEdit(w, func() (Key, string) { last++; return last, fmt.Sprint("id", last) }, by, w.now)
	if err := rule(e); err != nil {
		return err
	}
	door := NewOverlay(w)
	for _, step := range e.Steps {
		if err := door.Take(step); err != nil {
			w.Fatalf("the door refuses what the edit allowed: %v", err)
		}
	}
	maps.Copy(w.tickets, door.Changed)
	w.events = append(w.events, e.Events...)
	return nil
}

func (w *world) do(by Actor, rule func(*Edit) error) {
	w.Helper()
	if err := w.try(by, rule); err != nil {
		w.Fatalf("refused: %v", err)
	}
}

func (w *world) refuses(want Code, by Actor, rule func(*Edit) error) {
	w.Helper()
	if err := w.try(by, rule); codeOf(err) != want || err != nil && AsError(err).Hint == "" {
		w.Fatalf("got %q (%v), want %q with a hint", codeOf(err), err, want)
	}
}

func codeOf(err error) Code {
	if err == nil {
		return ""
	}
	return AsError(err).Code
}

func file(d Draft) func(*Edit) error {
	return func(e *Edit) error {
		d.Title = "a ticket"
		t, problems := d.Ticket()
		if len(problems) > 0 {
			return Invalid(problems).Try("mend it")
		}
		return e.File(t)
	}
}

func (w *world) add(d Draft) Key {
	w.Helper()
	w.do(Operator, file(d))
	return Key(len(w.tickets))
}

func move(key Key, m Move) func(*Edit) error { return func(e *Edit) error { return e.Move(key, m) } }
func claim(key Key) func(*Edit) error        { return func(e *Edit) error { return e.Claim(key, false) } }
func amend(key Key, p Patch) func(*Edit) error {
	return func(e *Edit) error { return e.Amend(key, p) }
}
func deliver(key Key, r *Report) func(*Edit) error { return move(key, Move{To: InReview, Report: r}) }

// report meets the whole of a ticket's baseline.
func (w *world) report(key Key, conclusion string) *Report {
	r := &Report{Conclusion: conclusion, Evidence: []Anchor{{Kind: command, Cmd: "make", ExitCode: new(0)}}}
	r.meetAll(w.tickets[key])
	return r
}

// partial leaves the first item unmet.
func (w *world) partial(key Key, conclusion string) *Report {
	r := w.report(key, conclusion)
	r.Acceptance[0].Status, r.Leftovers = partial, "the rest"
	return r
}

func (w *world) work(key Key, by Actor, r *Report) {
	w.Helper()
	w.do(by, claim(key))
	w.do(by, deliver(key, r))
}

func (w *world) start(key Key) {
	w.Helper()
	w.do(fleet, func(e *Edit) error { return e.Start(key, "", 1, "a", "boot") })
}

func (w *world) finish(key Key, outcome Outcome, output string) {
	w.Helper()
	w.do(fleet, func(e *Edit) error {
		return e.Finish(key, Ending{Result: Result{outcome, "exit status 7"}, Output: output}, time.Second)
	})
}

func (w *world) plan() []Action { return Plan(maps.Values(w.tickets), w) }

// pass applies the workflow until it has nothing to do, and returns what it did.
func (w *world) pass() (deeds []Deed) {
	w.Helper()
	for plan := w.plan(); len(plan) > 0; plan = w.plan() {
		if len(deeds) > 10*len(w.tickets) {
			w.Fatalf("the workflow does not come to rest: %v", deeds)
		}
		w.now = w.now.Add(rollupDelay)
		w.do(fleet, func(e *Edit) error { _, err := e.Advance(plan[0].Ticket); return err })
		deeds = append(deeds, plan[0].Do)
	}
	return deeds
}

func (w *world) passDoes(want ...Deed) {
	w.Helper()
	if got := w.pass(); !slices.Equal(got, want) {
		w.Fatalf("the pass did %v, want %v", got, want)
	}
}

// inReview files a ticket that bot delivers, and returns it with its review.
func (w *world) inReview(d Draft) (key, review Key) {
	w.Helper()
	key = w.add(d)
	w.work(key, bot, w.report(key, "done"))
	w.passDoes(Dispatch)
	return key, w.tickets[key].ReviewKey
}

func (w *world) is(key Key, status Status, round Round) {
	w.Helper()
	if t := w.tickets[key]; t.Status != status || t.Round != round {
		w.Fatalf("%s is %s in round %d, want %s in round %d", key, t.Status, t.Round, status, round)
	}
}

func (w *world) finds(key Key, want ...Finding) {
	w.Helper()
	var got []Finding
	for _, c := range Concerns(w.tickets[key], w) {
		got = append(got, c.Finding)
	}
	if !slices.Equal(got, want) {
		w.Fatalf("%s has the findings %v, want %v", key, got, want)
	}
}

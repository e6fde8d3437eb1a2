package board

import (
	"slices"
	"testing"
	"time"

	"muster/ownership"
)

// Each refusal hides the later ones, until it is mended.
func TestGuardsRunInTheirOrder(t *testing.T) {
	w := newWorld(t)
	key := w.add(Draft{Mode: "auto", Accept: []string{"works"}})
	child := w.add(Draft{Parent: key.String()})

	w.refuses(ValidationFailed, ada, move(key, Move{To: "parked"}))
	w.refuses(ValidationFailed, ada, move(key, Move{To: InReview, Waive: true, Reason: "short"}))
	w.refuses(ValidationFailed, ada, move(key, Move{To: Awaiting, Code: "E9"}))
	w.refuses(InvalidTransition, ada, move(key, Move{To: Awaiting, Code: "E1"}))
	w.do(bot, claim(key))
	w.refuses(ChildrenOpen, judge, move(key, Move{To: InReview}))
	w.do(ada, move(child, Move{To: Canceled}))
	w.refuses(ExecutionActive, judge, move(key, Move{To: InReview}))
	w.refuses(ReportRequired, bot, move(key, Move{To: InReview}))
	w.do(bot, deliver(key, w.partial(key, "half")))

	w.do(ada, move(child, Move{To: Todo, Reason: "needed"}))
	w.refuses(Forbidden, bot, move(key, Move{To: Done}))
	w.refuses(ChildrenOpen, ada, move(key, Move{To: Done}))
	w.do(ada, move(child, Move{To: Canceled}))
	w.refuses(AcceptanceIncomplete, ada, move(key, Move{To: Done}))
	w.do(bot, move(key, Move{To: InProgress}))
	w.refuses(ReportRequired, bot, move(key, Move{To: InReview})) // the first round's is history
	w.do(bot, deliver(key, w.report(key, "all")))
	w.refuses(ReviewRequired, ada, move(key, Move{To: Done}))
}

// No use case makes these steps. The door must refuse them all the same.
func TestForgedStepsAreRefused(t *testing.T) {
	w := newWorld(t)
	running := w.add(Draft{Run: "make", Accept: []string{"builds"}})
	w.start(running)
	work, review := w.inReview(Draft{Mode: "auto", Accept: []string{"works"}})
	epic := w.add(Draft{Epic: true})
	child := w.add(Draft{Parent: epic.String()})
	accept := func(t *Ticket) { t.Status, t.Holder = Done, "" }
	for name, c := range map[string]struct {
		key    Key
		change func(*Ticket)
		want   Code
	}{
		"a new identity":                   {running, func(t *Ticket) { t.ID = "other" }, ValidationFailed},
		"a round out of turn":              {running, func(t *Ticket) { t.Round++ }, ValidationFailed},
		"a worker forgotten":               {work, func(t *Ticket) { t.Workers = nil }, ValidationFailed},
		"in progress with no holder":       {running, func(t *Ticket) { t.Holder = "" }, ValidationFailed},
		"a holder left behind":             {running, func(t *Ticket) { t.Status, t.Fence = Todo, t.Fence.Lowered() }, ValidationFailed},
		"another holder":                   {running, func(t *Ticket) { t.Holder, t.Workers = bot, []Actor{bot} }, ExecutionActive},
		"a claim over a live run":          {running, func(t *Ticket) { t.Fence.Generation++ }, ExecutionActive},
		"canceled under a live run":        {running, func(t *Ticket) { t.Status, t.Holder = Canceled, "" }, ExecutionActive},
		"a fence going back":               {running, func(t *Ticket) { t.Fence = ownership.Fence{} }, ValidationFailed},
		"another command":                  {running, func(t *Ticket) { t.Run = "rm" }, Forbidden},
		"a shorter baseline":               {running, func(t *Ticket) { t.Accept = nil }, Forbidden},
		"done with no verdict":             {work, accept, ReviewRequired},
		"a mode loosened in passing":       {work, func(t *Ticket) { accept(t); t.Mode = Off }, Forbidden},
		"a baseline changed in review":     {work, func(t *Ticket) { t.Accept = append(slices.Clone(t.Accept), "more") }, BaselineLocked},
		"a changed report":                 {work, func(t *Ticket) { t.Delivery = new(*t.Delivery); t.Delivery.Conclusion = "other" }, ValidationFailed},
		"a rework that keeps its evidence": {work, func(t *Ticket) { t.Status, t.Round = InProgress, 2 }, ValidationFailed},
		"a second review":                  {work, func(t *Ticket) { t.ReviewKey = 99 }, Conflict},
		"a review pointed elsewhere":       {review, func(t *Ticket) { t.Audit = &Audit{Of: running, Round: 1} }, ValidationFailed},
		"a review to be reviewed":          {review, func(t *Ticket) { t.Mode = Auto }, ValidationFailed},
		"a review with a child":            {review, func(t *Ticket) { t.Children = []Key{child} }, ValidationFailed},
		"a review born twice":              {review, func(t *Ticket) { t.Key = 99 }, ValidationFailed},
		"a child forgotten":                {epic, func(t *Ticket) { t.Children = nil }, ValidationFailed},
		"a child that is not listed":       {child, func(t *Ticket) { t.Key = 99 }, ValidationFailed},
	} {
		forged := *w.tickets[c.key]
		c.change(&forged)
		if err := NewOverlay(w).Take(Step{Ticket: &forged, By: fleet}); codeOf(err) != c.want {
			t.Errorf("%s: got %q (%v), want %s", name, codeOf(err), err, c.want)
		}
	}
}

func TestWhoMayClose(t *testing.T) {
	for mode, want := range map[Mode][3]Code{ // an agent, the fleet, a person
		Off: {}, Auto: {Forbidden, "", ""}, Human: {Forbidden, Forbidden, ""},
	} {
		for i, by := range []Actor{judge, fleet, bob} {
			w := newWorld(t)
			w.refuses(want[i], by, move(ready(w, Task, mode, InReview), Move{To: Done}))
		}
	}
}

func TestOutsideClaims(t *testing.T) {
	w := newWorld(t)
	key := w.add(Draft{})
	beat := func(e *Edit) error { return e.Beat(key) }
	w.refuses(InvalidTransition, bot, beat)
	w.do(bot, claim(key))
	w.refuses(ExecutionActive, ada, beat)

	w.now = w.now.Add(9 * time.Minute)
	w.refuses(ExecutionActive, bot, claim(key))
	version := w.tickets[key].Version
	if w.do(bot, beat); w.tickets[key].Version != version {
		t.Error("a heartbeat changed the version")
	}
	w.now = w.now.Add(10 * time.Minute)
	w.refuses(ExecutionActive, judge, claim(key))
	w.do(bot, claim(key))

	if w.tickets[key].Stale(w.now.Add(29*time.Minute)) || !w.tickets[key].Stale(w.now.Add(30*time.Minute)) {
		t.Error("it is not stale at 30 minutes")
	}
	w.now = w.now.Add(6*time.Hour - 1)
	w.refuses(ExecutionActive, judge, claim(key))
	w.now = w.now.Add(1)
	w.do(judge, claim(key))
	w.refuses(ExecutionActive, bot, deliver(key, w.report(key, "late")))
	if got := w.tickets[key].Fence.Generation; got != 3 {
		t.Errorf("three claims led to generation %d", got)
	}
}

func TestClaimGate(t *testing.T) {
	w := newWorld(t)
	assigned, command := w.add(Draft{Assign: "bot"}), w.add(Draft{Run: "make"})
	epic := w.add(Draft{Epic: true, After: []string{assigned.String()}})
	behind := w.add(Draft{Parent: epic.String()})
	steal := func(e *Edit) error { return e.Claim(assigned, true) }

	w.refuses(NotAssigned, judge, claim(assigned))
	w.refuses(Forbidden, judge, steal)
	w.refuses(NotAssigned, bot, claim(command))
	w.refuses(ValidationFailed, ada, claim(epic))
	w.refuses(DependencyOpen, bot, claim(behind))
	w.do(ada, move(behind, Move{To: Blocked}))
	w.refuses(DependencyOpen, ada, move(behind, Move{To: InProgress})) // with no holder, that is a claim too
	w.do(ada, steal)
	w.do(ada, move(assigned, Move{To: Canceled}))
	w.finds(epic, DependencyDropped)
}

func TestWhatAnAgentMayChange(t *testing.T) {
	w := newWorld(t)
	key, other := w.add(Draft{Mode: "auto", Accept: []string{"one", "two"}}), w.add(Draft{Backlog: true})
	w.refuses(Forbidden, bot, move(other, Move{To: Todo}))
	w.refuses(Forbidden, bot, amend(key, Patch{Accept: []string{"three"}}))
	w.do(bot, claim(key))
	for _, p := range []Patch{{Mode: new("off")}, {DropAccept: []int{1}, Reason: "hard"}, {Reviewer: new("friend")}, {Body: new("easier")}, {Review: new("true")}} {
		w.refuses(Forbidden, bot, amend(key, p))
	}
	w.refuses(Forbidden, bot, move(key, Move{To: Canceled}))
	w.do(ada, move(key, Move{To: Blocked}))
	w.refuses(Forbidden, bot, move(key, Move{To: InProgress}))
	w.do(bot, amend(key, Patch{Mode: new("human"), Accept: []string{"three"}}))
	w.refuses(ValidationFailed, ada, amend(key, Patch{DropAccept: []int{1}}))
	w.refuses(Forbidden, ada, amend(key, Patch{Run: new("make")}))
	if w.do(ada, amend(key, Patch{DropAccept: []int{1}, Reason: "moved"})); !slices.Equal(w.tickets[key].Accept, []string{"two", "three"}) {
		t.Errorf("the baseline is %q", w.tickets[key].Accept)
	}
}

func TestAwaitingAndItsAnswer(t *testing.T) {
	w := newWorld(t)
	key := w.add(Draft{})
	comment := func(kind CommentKind) func(*Edit) error {
		return func(e *Edit) error { return e.Comment(key, kind, "text") }
	}
	w.do(bot, claim(key))
	w.refuses(ValidationFailed, bot, move(key, Move{To: Awaiting, Code: "E2"}))
	w.do(bot, move(key, Move{To: Awaiting, Code: "e2", Reason: "Which?"}))
	w.do(judge, comment(Decision))
	w.finds(key, Unanswered)
	w.do(ada, comment(Note))
	if w.is(key, Todo, 1); w.tickets[key].Answer != "text" {
		t.Error("the answer is not kept for the worker")
	}

	w.do(bot, comment(ConfirmRequest))
	w.do(bot, comment(Defect))
	w.do(bot, comment(Confirm))
	w.do(bot, claim(key))
	w.do(bot, move(key, Move{To: Awaiting, Code: "E4", Reason: "Safe?"}))
	w.do(bot, move(key, Move{To: Todo}))
	w.finds(key, Unanswered, ConfirmRequested, DefectUnfiled)
	w.do(ada, comment(Note))
	w.finds(key, ConfirmRequested, DefectUnfiled)
	w.do(ada, comment(Confirm))
	w.do(bot, file(Draft{Related: []string{key.String()}}))
	w.finds(key)
}

func TestCyclesAreFound(t *testing.T) {
	for name, c := range map[string]struct {
		key   Key
		patch Patch
		cycle bool
	}{ // 1 holds 2, which holds 3. 4 is after 3, and 5 after 4.
		"after itself":                       {4, Patch{After: []string{"T-4"}}, true},
		"a ring":                             {3, Patch{After: []string{"T-5"}}, true},
		"after an ancestor":                  {3, Patch{After: []string{"T-1"}}, true},
		"after a descendant":                 {1, Patch{After: []string{"T-3"}}, true},
		"an epic after what needs its child": {1, Patch{After: []string{"T-5"}}, true},
		"under what it comes after":          {4, Patch{Parent: new("T-3")}, true},
		"beside what it comes after":         {4, Patch{Parent: new("T-2")}, false},
		"after a whole epic":                 {5, Patch{After: []string{"T-1"}}, false},
	} {
		w := newWorld(t)
		for _, d := range []Draft{{Epic: true}, {Epic: true, Parent: "T-1"}, {Parent: "T-2"}, {After: []string{"T-3"}}, {After: []string{"T-4"}}} {
			w.add(d)
		}
		w.refuses(ValidationFailed, ada, amend(1, Patch{Parent: new("T-3")}))
		if w.do(ada, amend(c.key, c.patch)); (CheckCycles(w, c.key, c.key) != nil) != c.cycle {
			t.Errorf("%s: want a cycle: %v", name, c.cycle)
		}
	}
}

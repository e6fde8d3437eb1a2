package board

import (
	"slices"
	"testing"
	"time"

	"muster/ownership"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func codeOf(err error) Code {
	if err == nil {
		return ""
	}
	return AsError(err).Code
}

func TestEveryPairOfStatuses(t *testing.T) {
	// x: allowed. +: allowed, and starts a round. e: only for an epic. o: only in off mode.
	// The columns are in the order of the rows.
	grid := []string{
		". x . . . . . x", // backlog
		"x . x . e x . x", // todo
		". x . x x x o x", // in_progress
		". x x . . . . x", // awaiting
		". . + . . + x .", // in_review
		". x x . x . . x", // blocked
		". + . . . . . .", // done
		". + . . . . . .", // canceled
	}
	for i, from := range Statuses {
		for j, to := range Statuses {
			mark := grid[i][2*j]
			for _, kind := range []Kind{Task, Epic} {
				for _, mode := range []Mode{Off, Auto, Human} {
					want := mark == 'x' || mark == '+' || mark == 'e' && kind == Epic || mark == 'o' && mode == Off
					if Allows(kind, mode, from, to) != want {
						t.Errorf("%s to %s for a %s in %s mode: want %v", from, to, kind, mode, want)
					}
				}
			}
			if (roundAfter(1, from, to) == 2) != (mark == '+') {
				t.Errorf("%s to %s has the wrong round", from, to)
			}
		}
	}
}

func running() *Ticket {
	e := NewEdit(New("id", 1, Spec{Run: "make", Accept: []string{"builds", "passes"}}, Operator, noon), Operator, noon)
	if err := e.Claim(1, "a", "boot"); err != nil {
		panic(err)
	}
	return e.Ticket()
}

func TestGuards(t *testing.T) {
	deliver := func(t *Ticket) {
		t.Status, t.Holder, t.Fence, t.Reports = Done, "", t.Fence.Lowered(), []Report{inferReport(t)}
	}
	nothing := func(*Ticket) {}
	for _, c := range []struct {
		name           string
		before, change func(*Ticket)
		want           Code
	}{
		{"a delivery", nothing, deliver, ""},
		{"an unknown status", nothing, func(t *Ticket) { t.Status = "parked" }, ValidationFailed},
		{"a move off the list", nothing, func(t *Ticket) { t.Status = Backlog }, InvalidTransition},
		{"a new identity", nothing, func(t *Ticket) { t.ID = "other" }, ValidationFailed},
		{"a round out of turn", nothing, func(t *Ticket) { t.Round++ }, ValidationFailed},
		{"a mode loosened in passing", func(t *Ticket) { t.Mode = Auto }, func(t *Ticket) { t.Mode = Off; deliver(t) }, InvalidTransition},
		{"done with no report", func(t *Ticket) { t.Accept = nil }, func(t *Ticket) { deliver(t); t.Reports = nil }, ReportRequired},
		{"done on an old round's report", func(t *Ticket) { t.Reports, t.Round = []Report{inferReport(t)}, 2 },
			func(t *Ticket) { old := t.Reports; deliver(t); t.Reports = old }, AcceptanceUnverified},
		{"an item not met", nothing, func(t *Ticket) { deliver(t); t.Reports[0].Acceptance[1].Status = "partial" }, AcceptanceIncomplete},
		{"an anchor that is not there", nothing, func(t *Ticket) { deliver(t); t.Reports[0].Evidence = nil }, AcceptanceIncomplete},
		{"a second report", func(t *Ticket) { t.Reports = []Report{inferReport(t)} }, func(t *Ticket) { t.Reports = append(t.Reports, inferReport(t)) }, ValidationFailed},
		{"a changed report", func(t *Ticket) { t.Reports = []Report{inferReport(t)} }, func(t *Ticket) { t.Reports[0].Conclusion = "" }, ValidationFailed},
		{"done with no review", func(t *Ticket) { t.Mode, t.Status, t.Fence = Auto, InReview, ownership.Fence{} }, deliver, ReviewRequired},
		{"in progress with no holder", nothing, func(t *Ticket) { t.Holder = "" }, ValidationFailed},
		{"a holder left behind", nothing, func(t *Ticket) { t.Status, t.Fence = Todo, t.Fence.Lowered() }, ValidationFailed},
		{"another holder", nothing, func(t *Ticket) { t.Holder = HostActor("b") }, ExecutionActive},
		{"a claim over a live run", nothing, func(t *Ticket) { t.Fence.Generation++ }, ExecutionActive},
		{"canceled under a live run", nothing, func(t *Ticket) { t.Status, t.Holder = Canceled, "" }, ExecutionActive},
		{"a fence going back", nothing, func(t *Ticket) { t.Fence = ownership.Fence{} }, ValidationFailed},
		{"a generation used twice", func(t *Ticket) { t.Fence = t.Fence.Lowered() }, func(t *Ticket) { t.Fence.Host = "a" }, ValidationFailed},
	} {
		before := running()
		c.before(before)
		after := *before
		after.Reports = slices.Clone(after.Reports)
		c.change(&after)
		if err := Check(before, &after); codeOf(err) != c.want {
			t.Errorf("%s: got %s (%v), want %q", c.name, codeOf(err), err, c.want)
		}
	}
}

func TestBirth(t *testing.T) {
	want := map[Status]Code{InProgress: ValidationFailed, Awaiting: ValidationFailed, InReview: ReportRequired, Done: ReportRequired}
	for _, status := range Statuses {
		born := New("id", 1, Spec{}, Operator, noon)
		if born.Status = status; codeOf(CheckBirth(born)) != want[status] {
			t.Errorf("a task born in %s: %v", status, CheckBirth(born))
		}
		if born.Kind = Epic; (CheckBirth(born) == nil) != (status == Backlog || status == Todo) {
			t.Errorf("an epic born in %s: %v", status, CheckBirth(born))
		}
	}
}

package board

import (
	"fmt"
	"testing"
)

// grid is the specification's whitelist and its table of rounds, written out by hand.
// x: allowed. +: allowed, and starts a round. e: only for an epic. o: only in off mode.
var grid = []struct {
	from  Status
	marks string // to each of the rows' statuses, in order
}{
	{"backlog", "    . x . . . . . x"},
	{"todo", "       x . x . e x . x"},
	{"in_progress", ". x . x x x o x"},
	{"awaiting", "   . x x . . . . x"},
	{"in_review", "  . . + . . + x ."},
	{"blocked", "    . x x . x . . x"},
	{"done", "       . + . . . . . ."},
	{"canceled", "   . + . . . . . ."},
}

// ready returns a ticket in a status, with all that the gates after the whitelist could ask for.
func ready(w *world, kind Kind, mode Mode, status Status) Key {
	key := w.add(Draft{Epic: kind == Epic, Mode: string(mode), Accept: []string{"works"}, Backlog: status == Backlog})
	if kind == Epic {
		child := w.add(Draft{Parent: key.String()})
		w.do(bot, claim(child))
		w.do(bot, move(child, Move{To: Done, Report: w.report(child, "done")}))
	}
	switch {
	case status == Backlog || status == Todo:
		return key
	case kind == Epic:
		w.do(fleet, func(e *Edit) error { _, err := e.Advance(key); return err })
	default:
		w.do(ada, claim(key))
	}
	if status.delivered() {
		w.do(ada, deliver(key, w.report(key, "done")))
	}
	if status.delivered() && mode != Off {
		w.passDoes(Dispatch)
		review := w.tickets[key].ReviewKey
		w.work(review, judge, w.report(review, ApproveLine))
		w.do(bob, move(review, Move{To: Done}))
	}
	if w.Status(key) != status {
		w.do(ada, move(key, request(w, key, status)))
	}
	return key
}

func request(w *world, key Key, to Status) Move {
	m := Move{To: to, Reason: "for a reason"}
	if to == Awaiting {
		m.Code = "E1"
	} else if to.delivered() && !w.Status(key).delivered() {
		m.Report = w.report(key, "done")
	}
	return m
}

func TestEveryPairOfStatusesForEachKindAndMode(t *testing.T) {
	for _, row := range grid {
		for column, other := range grid {
			for _, kind := range []Kind{Task, Epic} {
				for _, mode := range []Mode{"off", "auto", "human"} {
					t.Run(fmt.Sprint(row.from, "/", other.from, "/", kind, "/", mode), func(t *testing.T) {
						checkPair(newWorld(t), kind, mode, row.from, other.from, row.marks[len(row.marks)-15+2*column])
					})
				}
			}
		}
	}
}

func checkPair(w *world, kind Kind, mode Mode, from, to Status, mark byte) {
	key := ready(w, kind, mode, from)
	want, status, round := InvalidTransition, from, Round(1)
	switch {
	case kind == Epic && from == "todo" && to == "in_progress":
		want = ValidationFailed // on the list, but for the board alone: it would be a claim
	case mark == 'x', mark == 'e' && kind == Epic, mark == 'o' && mode == "off":
		want, status = "", to
	case mark == '+':
		want, status, round = "", to, 2
	}
	w.refuses(want, ada, move(key, request(w, key, to)))
	w.is(key, status, round)
	holds := map[Status]bool{"in_progress": true, "awaiting": true, "in_review": true, "blocked": from != "todo"}[status]
	if got := w.tickets[key].Holder; (got == ada) != (holds && kind == Task) {
		w.Fatalf("its holder is %q", got)
	}
}

func TestCreationGate(t *testing.T) {
	for status, want := range map[string][2]Code{ // for a task, and for an epic
		"backlog": {}, "todo": {}, "blocked": {"", ValidationFailed}, "canceled": {"", ValidationFailed},
		"in_progress": {ValidationFailed, ValidationFailed}, "awaiting": {ValidationFailed, ValidationFailed},
		"in_review": {ReportRequired, ValidationFailed}, "done": {ReportRequired, ValidationFailed}, "parked": {ValidationFailed, ValidationFailed},
	} {
		t.Run(status, func(t *testing.T) {
			newWorld(t).refuses(want[0], ada, file(Draft{Status: status}))
			newWorld(t).refuses(want[1], ada, file(Draft{Status: status, Epic: true}))
		})
	}
}

func TestCancelWorksFromEveryOpenStatus(t *testing.T) {
	for _, status := range Statuses {
		w := newWorld(t)
		key := ready(w, Task, Auto, status)
		if err := w.try(bob, func(e *Edit) error { return e.Cancel(key, "") }); (err != nil) != (status == Done) || err == nil && w.Status(key) != Canceled {
			t.Errorf("from %s: %s, %v", status, w.Status(key), err)
		}
	}
}

package board

import (
	"testing"
	"time"
)

// accepted returns a project's ticket that has been worked and approved.
func (w *world) accepted(mode Mode) Key {
	w.Helper()
	key := w.add(Draft{Project: "shop", Mode: string(mode)})
	for _, conclusion := range []string{"done", ApproveLine} {
		run := Key(len(w.tickets))
		w.start(run)
		w.do(fleet, func(e *Edit) error {
			return e.Record(run, &Progress{Round: 1, Commit: "abc1234", Report: w.report(run, conclusion)}, nil)
		})
		w.finish(run, Succeeded, "")
		w.pass()
	}
	return key
}

func (w *world) beginLanding(key Key) {
	w.Helper()
	w.do(fleet, func(e *Edit) error { return e.StartLanding(key, 1, "a", "boot") })
}

func (w *world) endLanding(key Key, end Ending) {
	w.Helper()
	end.Outcome = Succeeded
	w.do(fleet, func(e *Edit) error { return e.Finish(key, end, 0) })
}

func TestACancelWaitsForALandingThatMayHaveHappened(t *testing.T) {
	for want, end := range map[Status]Ending{Done: {Landed: "def5678"}, Canceled: {Findings: "It conflicts."}} {
		w := newWorld(t)
		key := w.accepted(Auto)
		w.beginLanding(key)
		w.do(fleet, func(e *Edit) error { return e.TakeOver(key, "a expired") }) // perhaps just after its push
		w.do(ada, func(e *Edit) error { return e.Cancel(key, "") })
		w.refuses(InvalidTransition, ada, func(e *Edit) error { return e.Reject(key, "no") })
		w.is(key, InReview, 1)
		w.beginLanding(key)
		if w.endLanding(key, end); w.Status(key) != want {
			t.Errorf("it is %s, want %s", w.Status(key), want)
		}
	}
}

func TestARejectionStopsALanding(t *testing.T) {
	w := newWorld(t)
	key := w.accepted(Auto)
	w.beginLanding(key)
	if w.do(ada, func(e *Edit) error { return e.Reject(key, "1. Not yet") }); !w.tickets[key].Recalled() {
		t.Fatal("its landing would still push")
	}
	w.endLanding(key, Ending{})
	if w.is(key, Todo, 2); len(w.tickets[key].Accept) != 1 {
		t.Errorf("its baseline is %q", w.tickets[key].Accept)
	}
}

func TestAcceptanceIsCheckedBeforeLandingAndNotAfter(t *testing.T) {
	w := newWorld(t)
	key := w.accepted(Human)
	w.refuses(InvalidTransition, fleet, func(e *Edit) error { return e.StartLanding(key, 1, "a", "boot") })
	w.refuses(Forbidden, bot, move(key, Move{To: Done}))
	w.do(ada, move(key, Move{To: Done}))
	w.is(key, InReview, 1)
	forged := *w.tickets[key]
	forged.Status, forged.Holder, forged.Landing = Done, "", nil
	if err := NewOverlay(w).Take(Step{Ticket: &forged, By: ada}); codeOf(err) != LandingRequired {
		t.Errorf("done with no landing: %v", err)
	}
	w.beginLanding(key)
	w.add(Draft{Parent: key.String()})
	w.endLanding(key, Ending{Landed: "def5678"})
	w.is(key, Done, 1)
}

func TestATighterModeRecallsALanding(t *testing.T) {
	for _, begun := range []bool{false, true} {
		w := newWorld(t)
		key := w.accepted(Auto)
		if begun {
			w.beginLanding(key)
		}
		if w.do(ada, amend(key, Patch{Mode: new("human")})); !w.tickets[key].Recalled() {
			t.Error("it would still be pushed")
		}
		if begun {
			w.endLanding(key, Ending{})
		}
		w.passDoes()
		w.finds(key, AwaitsAcceptance)
	}
}

func TestAVerdictIsVoidForAnotherCommit(t *testing.T) {
	review := &Ticket{Audit: &Audit{Commit: "abc1234"}, Delivery: &Delivery{Commit: "def5678", Conclusion: ApproveLine}}
	if review.Verdict().Flaw != VerdictUnsupported {
		t.Errorf("got %+v", review.Verdict())
	}
}

func TestAParkedAccountFallsBackAndThenWaits(t *testing.T) {
	w := newWorld(t)
	ticket, purse := w.tickets[w.add(Draft{Project: "shop"})], Purse{Caps: DefaultCaps}
	for i, want := range []string{"one", "two", ""} {
		if got := ticket.Cast(w, purse); got.Agent != want || (got.Wait.Message == "") != (want != "") || i > 0 && !got.Until.Equal(noon) {
			t.Errorf("with %d parked: %+v", i, got)
		}
		purse.Parked = append(purse.Parked, Parking{Account: []string{"claude", "codex", ""}[i], Until: noon.Add(time.Duration(i) * time.Hour)})
	}
}

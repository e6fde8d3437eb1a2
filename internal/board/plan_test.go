package board

import (
	"slices"
	"strings"
	"testing"
)

var works = []string{"works"}

func TestEveryVerdictInEveryMode(t *testing.T) {
	for _, c := range []struct {
		mode, verdict string
		deed          Deed
		status        Status
		round         Round
	}{
		{"auto", ApproveLine, Approve, Done, 1},
		{"auto", RejectLine + "\n1. more", RejectTask, Todo, 2},
		{"human", ApproveLine, RecordVerdict, InReview, 1},
		{"human", RejectLine + "\n1. more", RejectTask, Todo, 2},
		{"off", ApproveLine, RecordVerdict, InReview, 1},
		{"off", RejectLine, RecordVerdict, InReview, 1},
	} {
		w := newWorld(t)
		key, review := w.inReview(Draft{Mode: "human", Accept: works})
		w.do(ada, amend(key, Patch{Mode: &c.mode}))
		w.passDoes()
		w.work(review, judge, w.report(review, c.verdict))
		if c.mode == "human" {
			w.refuses(ReviewPending, ada, move(key, Move{To: Done}))
		}
		w.passDoes(c.deed)
		w.is(key, c.status, c.round)
		w.is(review, Done, 1)
		if got := w.tickets[key]; slices.Contains(got.Accept, "more") != (c.round == 2) || w.events[len(w.events)-1].Ticket != review {
			t.Errorf("%+v: the baseline is %q, or the review did not close last", c, got.Accept)
		}
		if c.status == InReview {
			w.finds(key, AwaitsAcceptance)
			w.do(ada, func(e *Edit) error { return e.Approve(key, "") })
		}
		w.refuses(InvalidTransition, ada, move(review, Move{To: Todo, Reason: "again"}))
	}
}

func TestUnusableVerdictsGoBackTwiceAndAreThenHeld(t *testing.T) {
	w := newWorld(t)
	key, review := w.inReview(Draft{Reviewer: "judge", Accept: works})
	unsupported := w.report(review, ApproveLine)
	unsupported.Evidence = []Anchor{{Kind: commit, SHA: "abc1234"}}
	for i, c := range []struct {
		report *Report
		flaw   Finding
	}{{w.report(review, "verdict: approve"), VerdictUnreadable}, {w.partial(review, ApproveLine), VerdictIncomplete}, {unsupported, VerdictUnsupported}} {
		w.work(review, judge, c.report)
		if got := w.tickets[review].Verdict().Flaw; got != c.flaw || w.try(ada, move(key, Move{To: Done})) == nil {
			t.Fatalf("the flaw is %q, want %q; or it closed the work", got, c.flaw)
		}
		w.passDoes(ReopenReview)
		w.is(review, []Status{Todo, Todo, Blocked}[i], Round(i+2))
	}
	w.is(key, InReview, 1)
	w.finds(review, ReviewExhausted)
	w.refuses(Forbidden, judge, move(review, Move{To: Todo}))
	w.do(ada, func(e *Edit) error { return e.Approve(review, "") })
	w.passDoes(Approve)
}

func TestWorkWithNoBaselineStillGetsAnAnsweredReview(t *testing.T) {
	w := newWorld(t)
	_, review := w.inReview(Draft{Reviewer: "judge"})
	unchecked := w.report(review, ApproveLine)
	unchecked.Evidence = []Anchor{{Kind: filePath, Path: "main.go"}}
	for _, bare := range []*Report{{Conclusion: ApproveLine}, unchecked} {
		w.work(review, judge, bare)
		w.passDoes(ReopenReview)
	}
	w.work(review, judge, w.report(review, ApproveLine))
	w.passDoes(Approve)
}

func TestStatesThatTheWorkflowLeavesToAPerson(t *testing.T) {
	t.Run("a report by someone else", func(t *testing.T) {
		w := newWorld(t)
		key, review := w.inReview(Draft{Reviewer: "judge"})
		w.work(review, judge, w.report(review, ApproveLine))
		w.do(ada, amend(review, Patch{Assign: new("bob")}))
		w.passDoes()
		w.finds(review, NotByReviewer)
		w.refuses(ReviewRequired, ada, move(key, Move{To: Done}))
	})
	t.Run("work that cannot be read", func(t *testing.T) {
		w := newWorld(t)
		key, review := w.inReview(Draft{Mode: "auto"})
		w.work(review, judge, w.report(review, ApproveLine))
		delete(w.tickets, key)
		w.passDoes()
		w.finds(review, OriginalUnseen)
	})
	t.Run("a rejection of what is done", func(t *testing.T) {
		w := newWorld(t)
		key, review := w.inReview(Draft{Mode: "auto"})
		w.work(review, judge, w.report(review, RejectLine))
		w.do(ada, amend(key, Patch{Mode: new("off")}))
		w.do(ada, move(key, Move{To: Done}))
		w.passDoes()
		w.finds(review, VerdictConflict)
	})
	t.Run("an unusable verdict closed by hand", func(t *testing.T) {
		w := newWorld(t)
		key, review := w.inReview(Draft{Mode: "auto"})
		w.finds(review, ReviewAging)
		w.work(review, judge, w.report(review, "fine"))
		w.do(ada, move(review, Move{To: Done}))
		w.passDoes()
		w.finds(key, ReviewUnusable)
	})
}

func TestAReviewFollowsItsWork(t *testing.T) {
	w := newWorld(t)
	key, review := w.inReview(Draft{Mode: "auto"})
	w.do(ada, move(review, Move{To: Canceled}))
	w.passDoes(Dispatch) // a canceled one no longer stands in the way

	review = w.tickets[key].ReviewKey
	w.work(review, judge, w.report(review, ApproveLine))
	w.do(bot, move(key, Move{To: InProgress}))
	w.do(bot, deliver(key, w.report(key, "again")))
	w.refuses(ReviewRequired, ada, move(key, Move{To: Done})) // that approval was of round 1
	w.passDoes(CloseReview, Dispatch)

	w.do(ada, func(e *Edit) error { return e.Cancel(key, "") })
	w.passDoes(CancelReview)

	key, review = w.inReview(Draft{Mode: "auto"})
	w.work(review, judge, w.report(review, ApproveLine))
	w.do(ada, move(key, Move{To: Done}))
	w.passDoes(CloseReview)
}

func TestAnApprovalOfWorkThatCannotCloseIsRefusedOrRouted(t *testing.T) {
	w := newWorld(t)
	key := w.add(Draft{Mode: "auto", Accept: works})
	w.work(key, bot, w.partial(key, "half"))
	w.passDoes(Dispatch)
	w.do(judge, claim(key+1))
	w.refuses(AcceptanceIncomplete, judge, deliver(key+1, w.report(key+1, ApproveLine)))

	key = w.add(Draft{Review: "check", Accept: works}) // a command cannot be told
	w.work(key, bot, w.partial(key, "half"))
	w.passDoes(Dispatch)
	w.start(key + 1)
	w.finish(key+1, Succeeded, ApproveLine)
	w.passDoes(SendBack)
	if w.is(key, Todo, 2); w.tickets[key].Returns != 1 {
		t.Error("that return does not count toward the hold")
	}
}

func TestNobodyReviewsTheirOwnWork(t *testing.T) {
	w := newWorld(t)
	_, review := w.inReview(Draft{Reviewer: "bot"})
	w.refuses(SelfReview, bot, claim(review))
	w.do(judge, claim(review))

	key := w.add(Draft{Mode: "auto"})
	w.work(key, ada, w.report(key, "done"))
	w.passDoes(Dispatch)
	w.refuses(SelfReview, ada, func(e *Edit) error { return e.Approve(key+1, "") })
	w.refuses(Forbidden, judge, func(e *Edit) error { return e.Approve(key+1, "") })

	w.do(bob, func(e *Edit) error { return e.Reject(key, "again") })
	w.work(key, bot, w.report(key, "a touch-up"))
	w.pass()
	w.refuses(SelfReview, ada, claim(w.tickets[key].ReviewKey)) // for her part in round 1

	epic := w.add(Draft{Epic: true, Mode: "auto"})
	child := w.add(Draft{Parent: epic.String()})
	w.work(child, bot, w.report(child, "done"))
	w.pass()
	w.refuses(SelfReview, bot, claim(w.tickets[epic].ReviewKey))
}

func TestAnotherReviewerGetsAnotherReview(t *testing.T) {
	w := newWorld(t)
	key, review := w.inReview(Draft{Reviewer: "judge"})
	w.work(review, judge, w.report(review, ApproveLine))
	w.do(ada, amend(key, Patch{Reviewer: new("bob")}))
	w.passDoes(Dispatch)
	w.do(bob, claim(review+1))
}

func TestAnAgentCannotGetRoundAHoldOnItsOwnTicket(t *testing.T) {
	w := newWorld(t)
	w.do(bot, file(Draft{Reviewer: "judge"}))
	for range MaxReturns {
		w.work(1, bot, w.report(1, "done"))
		w.pass()
		w.do(judge, func(e *Edit) error { return e.Reject(w.tickets[1].ReviewKey, "no") })
		w.pass()
	}
	w.do(bot, move(1, Move{To: Canceled}))
	w.refuses(Forbidden, bot, move(1, Move{To: Todo, Reason: "again"}))
}

func TestTheThirdRejectionHolds(t *testing.T) {
	w := newWorld(t)
	key := w.add(Draft{Run: "make", Review: "check"})
	for round := range 6 {
		w.start(key)
		w.finish(key, Succeeded, "")
		w.passDoes(Dispatch)
		review := w.tickets[key].ReviewKey
		if avoid := w.tickets[review].Demand().Avoid; !slices.Equal(avoid, []string{"a"}) {
			t.Errorf("the review avoids %v", avoid)
		}
		w.start(review)
		w.finish(review, Succeeded, RejectLine)
		w.passDoes(RejectTask)
		if round%3 == 2 {
			w.is(key, Blocked, Round(round+2))
			w.finds(key, Held)
			w.do(ada, func(e *Edit) error { return e.Answer(key, "go on") })
		}
	}
}

func TestAnEpicsLife(t *testing.T) {
	w := newWorld(t)
	epic := w.add(Draft{Epic: true, Mode: "human"})
	w.finds(epic, EmptyEpic)
	w.refuses(RollupRequired, ada, deliver(epic, w.report(epic, "done")))
	first, second := w.add(Draft{Parent: "T-1"}), w.add(Draft{Parent: "T-1"})
	w.passDoes()
	w.work(first, bot, w.report(first, "done"))
	w.passDoes(StartEpic, AutoAccept)
	w.do(ada, move(second, Move{To: Canceled}))
	w.refuses(RollupRequired, ada, move(epic, Move{To: InReview, Waive: true, Reason: "nothing to say"}))
	w.passDoes(RollUp, Dispatch)
	if got := w.tickets[epic].Delivery.Rollup; !slices.Equal(got, []Rolled{{first, 1, met}, {second, 1, notApplicable}}) {
		t.Errorf("the roll-up is %v", got)
	}

	w.do(judge, func(e *Edit) error { return e.Reject(w.tickets[epic].ReviewKey, "1. more") })
	w.passDoes(RejectEpic) // and no roll-up, since the fix is open
	fix := w.tickets[Key(len(w.tickets))]
	if w.is(epic, InProgress, 2); fix.Parent != epic || fix.Mode != Human || !slices.Equal(fix.Accept, []string{"more"}) {
		t.Errorf("the fix child is %+v", fix)
	}
	w.do(ada, move(fix.Key, Move{To: Canceled}))
	w.passDoes(RollUp, Dispatch)
	w.do(bob, func(e *Edit) error { return e.Approve(w.tickets[epic].ReviewKey, "") })
	w.passDoes(RecordVerdict)

	w.do(ada, move(second, Move{To: Todo, Reason: "needed after all"}))
	w.refuses(ChildrenOpen, ada, move(epic, Move{To: Done}))
	w.work(second, bot, w.report(second, "done"))
	w.passDoes(AutoAccept)
	w.refuses(RollupStale, ada, move(epic, Move{To: Done}))
	w.finds(epic, StaleRollup)
	w.do(ada, move(epic, Move{To: InProgress}))
	w.passDoes(RollUp, Dispatch)
	w.is(epic, InReview, 3)
}

func TestAnEpicThatCannotRollUpSaysWhy(t *testing.T) {
	w := newWorld(t)
	epic := w.add(Draft{Epic: true})
	child := w.add(Draft{Parent: epic.String(), Status: "canceled"})
	w.finds(epic, NoChildDone)
	w.do(ada, move(child, Move{To: Todo, Reason: "again"}))
	w.do(bot, claim(child))
	w.do(bot, move(child, Move{To: Done, Waive: true, Reason: "only a typo"}))
	w.passDoes(StartEpic)
	w.finds(epic, NoEvidence)
	w.do(ada, deliver(epic, w.report(epic, "I looked")))
	w.passDoes(AutoAccept)
	w.refuses(ValidationFailed, ada, file(Draft{Parent: epic.String()}))
}

func TestAReopenedEpicWaitsForItsChildrenToChange(t *testing.T) {
	w := newWorld(t)
	epic := ready(w, Epic, Off, Done)
	w.do(ada, move(epic, Move{To: Todo, Reason: "more to do"}))
	w.passDoes(StartEpic)
	child := w.add(Draft{Parent: epic.String()})
	w.work(child, bot, w.report(child, "done"))
	w.pass()
	w.finds(epic, NoEvidence) // it would roll up, but for its own baseline
}

func TestThePlanIsInTheOrderOfThePass(t *testing.T) {
	w := newWorld(t)
	_, review := w.inReview(Draft{Mode: "auto"})
	for _, d := range []Draft{{Mode: "auto"}, {Parent: w.add(Draft{Epic: true}).String()}} {
		key := w.add(d)
		w.work(key, bot, w.report(key, "done"))
	}
	w.work(review, judge, w.report(review, ApproveLine))
	var stages []string
	for _, a := range w.plan() {
		stages = append(stages, a.Do.Stage())
	}
	if got := strings.Join(stages, " "); got != "reconcile outcomes auto-accept dispatch" {
		t.Errorf("the stages are %s", got)
	}
}

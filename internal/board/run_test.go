package board

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestFailuresBackOffAndThenBlock(t *testing.T) {
	w := newWorld(t)
	key := w.add(Draft{Run: "make"})
	for _, wait := range []time.Duration{time.Second, 2 * time.Second, 0} {
		w.start(key)
		w.finish(key, Failed, "")
		if got := w.tickets[key]; wait > 0 && !got.NotBefore.Equal(noon.Add(wait)) || !slices.Contains(got.Demand().Avoid, "a") {
			t.Fatalf("want a wait of %v, and another host: %+v", wait, got)
		}
	}
	if w.is(key, Blocked, 1); !strings.Contains(w.tickets[key].Block.Note, "on a: exit status 7") {
		t.Fatalf("after three failures: %+v", w.tickets[key].Block)
	}
	w.do(ada, func(e *Edit) error { return e.Retry(key) })
	if got := w.tickets[key]; got.Attempts != 0 || got.Block != nil || got.Demand().Avoid != nil {
		t.Errorf("after a retry: %+v", got)
	}
}

func TestATicketKeepsItsLatestRuns(t *testing.T) {
	w := newWorld(t)
	key := w.add(Draft{Run: "make"})
	for n := 1; n <= 10*20; n++ {
		w.start(key)
		latest := w.tickets[key].Fence.Generation
		w.finish(key, Stopped, "")
		if got := w.tickets[key]; len(got.Runs) != min(n, 20) || got.LastRun().Generation != latest {
			t.Fatalf("after %d runs it has %+v", n, got.Runs)
		}
	}
}

func TestHostFaultsCostNoAttemptsButDoNotGoOnForEver(t *testing.T) {
	w := newWorld(t)
	key := w.add(Draft{Run: "make"})
	var waits []time.Duration
	for w.Status(key) == Todo {
		w.start(key)
		w.finish(key, Faulted, "")
		waits = append(waits, w.tickets[key].NotBefore.Sub(noon))
	}
	if got := w.tickets[key]; got.Block.Reason != Resource || got.Attempts != 0 || len(waits) != MaxFaults || !slices.Contains(got.Demand().Avoid, "a") {
		t.Errorf("after %d faults: %+v", len(waits), got)
	}
	if waits = waits[:MaxFaults-1]; waits[0] != 0 || !slices.IsSorted(waits) || slices.Max(waits).Round(time.Minute) != 4*time.Minute {
		t.Errorf("the waits were %v", waits)
	}
}

func TestARunsOwnMoveWaitsForItsEndAndOutlivesItsHost(t *testing.T) {
	w := newWorld(t)
	key := w.add(Draft{Run: "make", Mode: "auto", Accept: works})
	run := RunActor(key)
	w.start(key)
	w.refuses(Forbidden, run, move(key, Move{To: Todo}))
	w.refuses(ExecutionActive, ada, deliver(key, w.report(key, "not mine")))
	w.do(run, move(key, Move{To: Awaiting, Code: "E1", Reason: "Which?"}))
	w.is(key, InProgress, 1)
	w.do(ada, func(e *Edit) error { return e.Answer(key, "That one.") }) // before it has ended
	w.finish(key, Succeeded, "")
	w.is(key, Todo, 1)

	w.start(key)
	w.do(run, deliver(key, w.report(key, "my own words")))
	w.do(fleet, func(e *Edit) error { return e.TakeOver(key, "a expired") })
	if w.is(key, InReview, 1); w.tickets[key].Delivery.Conclusion != "my own words" {
		t.Errorf("the delivery is %+v", w.tickets[key].Delivery)
	}
	w.do(ada, move(key, Move{To: InProgress}))
	w.is(key, Todo, 2) // nothing would be running it
}

func TestAFailedReviewerGivesNoVerdict(t *testing.T) {
	w := newWorld(t)
	key, review := w.inReview(Draft{Review: "check"})
	w.start(review)
	w.finish(review, Failed, ApproveLine)
	w.passDoes()
	w.is(key, InReview, 1)
}

package board

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestFailuresBackOffAndThenBlock(t *testing.T) {
	e := NewEdit(running(), Operator, noon)
	for _, wait := range []time.Duration{time.Second, 2 * time.Second} {
		if err := e.Finish(Result{Failed, "exit status 1"}, time.Second); err != nil || !e.Ticket().NotBefore.Equal(noon.Add(wait)) {
			t.Fatalf("want a wait of %v: %+v, %v", wait, e.Ticket(), err)
		}
		if avoid := e.Ticket().Demand().Avoid; !slices.Contains(avoid, "a") {
			t.Errorf("it avoids %v, and not the host where it failed", avoid)
		}
		_ = e.Claim(1, "b", "boot")
	}
	_ = e.Finish(Result{Failed, "exit status 7"}, time.Second)
	if got := e.Ticket(); got.Status != Blocked || !strings.Contains(got.BlockedNote, "on b: exit status 7") {
		t.Fatalf("after three failures: %+v", got)
	}
	if err := e.Retry(); err != nil || e.Ticket().Attempts != 0 || e.Ticket().BlockedNote != "" || e.Ticket().Demand().Avoid != nil {
		t.Errorf("after a retry: %+v, %v", e.Ticket(), err)
	}
}

func TestHostFaultsCostNoAttemptsButDoNotGoOnForEver(t *testing.T) {
	e := NewEdit(running(), Operator, noon)
	var waits []time.Duration
	for e.Finish(Result{Faulted, "disk full"}, 2*time.Second) == nil && e.Ticket().Status == Todo {
		waits = append(waits, e.Ticket().NotBefore.Sub(noon))
		_ = e.Claim(1, "a", "boot")
	}
	if got := e.Ticket(); got.BlockedReason != Resource || got.Attempts != 0 || len(waits) != MaxFaults-1 || !slices.Contains(got.Demand().Avoid, "a") {
		t.Errorf("after %d faults: %+v", len(waits)+1, got)
	}
	if waits[0] != 0 || !slices.IsSorted(waits) || slices.Max(waits).Round(time.Minute) != 9*time.Minute {
		t.Errorf("the waits were %v", waits)
	}
}

func TestCancelWorksFromEveryOpenStatus(t *testing.T) {
	for _, status := range Statuses {
		ticket := New("id", 1, Spec{}, Operator, noon)
		if ticket.Status = status; status.holdsClaim() {
			ticket.Holder = PersonActor("ada")
		}
		e := NewEdit(ticket, Operator, noon)
		if err := e.Cancel(); (err != nil) != (status == Done) || err == nil && e.Ticket().Status != Canceled {
			t.Errorf("from %s: %s, %v", status, e.Ticket().Status, err)
		}
	}
}

// life is a ticket, with what its history says that it must show.
type life struct {
	*Ticket
	failures  int // since its last retry
	canceling bool
}

func (l *life) apply(t *rapid.T, rule func(*Edit) error) bool {
	e := NewEdit(l.Ticket, Operator, noon)
	if rule(e) != nil {
		return false
	}
	if l.Fence.After(e.Ticket().Fence) || len(e.Steps) > 0 && len(e.Events) == 0 {
		t.Fatalf("a bad or silent step from %+v to %+v", l.Ticket, e.Ticket())
	}
	for _, event := range e.Events {
		if event.Name == TicketRetried {
			l.failures = 0
		}
	}
	l.Ticket = e.Ticket()
	return true
}

func (l *life) check(t *rapid.T) {
	switch spent := l.Attempts >= MaxAttempts || l.Takeovers >= MaxTakeovers; {
	case l.Attempts != l.failures:
		t.Fatalf("%d attempts for %d failures", l.Attempts, l.failures)
	case spent && l.Status != Blocked && l.Status != Canceled, l.Status == Blocked && l.BlockedNote == "":
		t.Fatalf("past its bounds, or blocked with no reason: %+v", l.Ticket)
	case (l.Status == Done) != (len(l.Reports) == 1), l.Fence.Held() != (l.Status == InProgress):
		t.Fatalf("its status does not match its evidence or its fence: %+v", l.Ticket)
	case l.canceling && l.Status != Canceled && l.Stop.Then != Canceled:
		t.Fatalf("a cancel was forgotten: %+v", l.Ticket)
	}
}

// Whatever happens to a ticket, in whatever order, it keeps within its bounds.
func TestAnyLifeKeepsTheInvariants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := &life{Ticket: New("id", 1, Spec{Run: "make", Accept: []string{"builds"}}, Operator, noon)}
		t.Repeat(map[string]func(*rapid.T){
			"claim": func(t *rapid.T) {
				if held := l.Fence.Held(); l.apply(t, func(e *Edit) error { return e.Claim(1, "a", "boot") }) && held {
					t.Fatal("claimed twice")
				}
			},
			"finish": func(t *rapid.T) {
				outcome := rapid.SampledFrom([]Outcome{Failed, Failed, Faulted, Stopped, Lost, Succeeded}).Draw(t, "outcome")
				if asked := l.Stop.Asked(); l.apply(t, func(e *Edit) error { return e.Finish(Result{Outcome: outcome}, 0) }) && outcome == Failed && !asked {
					l.failures++
				}
			},
			"cancel": func(t *rapid.T) {
				if rapid.IntRange(0, 4).Draw(t, "odds") == 4 && l.apply(t, (*Edit).Cancel) {
					l.canceling = true
				}
			},
			"take over": func(t *rapid.T) { l.apply(t, func(e *Edit) error { return e.TakeOver("") }) },
			"retry":     func(t *rapid.T) { l.apply(t, (*Edit).Retry) },
			"":          l.check,
		})
	})
}

func TestDraftIsMadeRegular(t *testing.T) {
	spec, problems := Draft{Title: " Build ", Priority: "High ", Needs: []string{"GPU", "linux", "gpu"}, After: []string{"t-10", "T-2"}, Timeout: "1H 30m"}.Spec()
	if problems != nil || spec.Title != "Build" || spec.Priority != "high" || spec.Timeout != 90*time.Minute ||
		!slices.Equal(spec.Needs, []string{"gpu", "linux"}) || !slices.Equal(spec.After, []Key{2, 10}) {
		t.Errorf("got %+v, %v", spec, problems)
	}
}

func TestDraftProblemsNameTheirFields(t *testing.T) {
	long := strings.Repeat("x", maxText+1)
	for field, drafts := range map[string][]Draft{
		"title":    {{Title: " "}, {Title: "a\nb"}, {Title: strings.Repeat("é", maxTitle+1)}, {Title: "\xff"}},
		"run":      {{Run: " "}, {Run: "a\x00"}, {Run: long}},
		"body":     {{Body: long}},
		"accept":   {{Accept: []string{""}}, {Accept: slices.Repeat([]string{"x"}, maxList+1)}},
		"priority": {{Priority: "1"}},
		"needs":    {{Needs: []string{"two words"}}},
		"after":    {{After: []string{"12"}}, {After: []string{"T-0"}}},
		"timeout":  {{Timeout: "30"}, {Timeout: "-1s"}, {Timeout: "721h"}},
		"dir":      {{Dir: "src"}},
		"env":      {{Env: map[string]string{"A=B": ""}}, {Env: map[string]string{"MUSTER_TOKEN": ""}}, {Env: map[string]string{"A": long}}},
	} {
		for i, d := range drafts {
			if field != "title" {
				d.Title = "fine"
			}
			if _, problems := d.Spec(); len(problems) != 1 || problems[0].Field != field {
				t.Errorf("bad %s %d: %.200v", field, i, problems)
			}
		}
	}
}

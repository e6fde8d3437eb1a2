package recovery

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"muster/internal/board"
	"muster/ownership"
	"muster/store"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// Self is the only other worker, so it is first in every rank.
func TestWhatEachStateOfAHostCallsFor(t *testing.T) {
	for _, c := range []struct {
		name     string
		sight    ownership.Sight
		answered int
		change   func(*ownership.Host)
		want     string
	}{
		{"alive", ownership.Alive, 0, func(*ownership.Host) {}, "[]"},
		{"dead", ownership.Dead, 0, func(*ownership.Host) {}, "[challenge after 0s]"},
		{"unseen", ownership.Unseen, 0, func(*ownership.Host) {}, "[challenge after 3s]"},
		{"stalled", ownership.Stalled, 0, func(*ownership.Host) {}, "[challenge after 2s]"},
		{"has answered twice", ownership.Dead, 2, func(h *ownership.Host) { h.Challenges, h.Answers, h.Grace = 2, 2, 6*time.Second }, "[challenge after 4s]"},
		{"keeps answering", ownership.Dead, 99, func(h *ownership.Host) { h.Challenges, h.Answers = 99, 99 }, "[challenge after 40s]"},
		{"challenged", ownership.Dead, 0, func(h *ownership.Host) { h.Challenges = 1 }, "[expire after 8s]"},
		{"expired", ownership.Dead, 0, func(h *ownership.Host) { h.Phase = ownership.Expired }, "[take over after 0s]"},
		{"restarted", ownership.Alive, 0, func(h *ownership.Host) { h.Boot, h.Challenges = "next", 1 }, "[expire after 8s take over after 0s]"},
		{"being removed, with a run", ownership.Alive, 0, func(h *ownership.Host) { h.Removing = true }, "[]"},
	} {
		x := &ownership.Host{Name: "x", Class: ownership.Worker, Phase: ownership.Up, Boot: "boot", Grace: 8 * time.Second}
		c.change(x)
		v := viewOf(x, c.sight)
		v.Answered = map[string]int{"x": c.answered}
		v.Running = func(host string) []*board.Ticket {
			return map[string][]*board.Ticket{"x": {{Key: 1, Fence: ownership.Fence{Host: "x", Boot: "boot"}}}}[host]
		}
		if got := describe(Plan(v)); got != c.want {
			t.Errorf("%s: %s, want %s", c.name, got, c.want)
		}
	}
}

func viewOf(x *ownership.Host, sight ownership.Sight) View {
	v := View{
		Self: "self", Hosts: []*ownership.Host{{Name: "self", Class: ownership.Worker, Phase: ownership.Up}, x},
		Sights: map[string]ownership.Sight{"x": sight}, Running: func(string) []*board.Ticket { return nil },
	}
	v.Rosters = ownership.NewRosters(v.Hosts, ownership.Liveness{Self: v.Self, Sights: v.Sights})
	return v
}

func describe(actions []Action) string {
	var words []string
	for _, a := range actions {
		words = append(words, fmt.Sprintf("%s after %v", a.Kind, a.After))
	}
	return fmt.Sprint(words)
}

func TestChores(t *testing.T) {
	x := &ownership.Host{Name: "x", Class: ownership.Worker, Phase: ownership.Stopped, Removing: true, Seat: ownership.Voter}
	v := viewOf(x, ownership.Gone)
	v.Stagings = []store.Staging{{First: 1}}
	if got := describe(Plan(v)); got != "[abandon an import after 1m0s]" {
		t.Errorf("with a seat still to pass on: %s", got)
	}
	if x.Seat, v.Stagings = ownership.NoSeat, nil; describe(Plan(v)) != "[remove after 0s]" {
		t.Errorf("with nothing left: %s", describe(Plan(v)))
	}
}

func TestExpiryWaitsAWholeGraceForOneChallengeWithTheLedgerThere(t *testing.T) {
	at := func(seconds int) time.Time { return noon.Add(time.Duration(seconds) * time.Second) }
	var timers Timers
	for _, c := range []struct {
		now, contact, challenge int
		due                     bool
	}{
		{0, 0, 1, false}, {5, 0, 1, false},
		{6, 0, 2, false}, {11, 0, 2, false}, // it answered, and this is another
		{60, 59, 2, false}, {64, 59, 2, false}, // the ledger was away
		{65, 59, 2, true},
	} {
		due, _ := timers.Due([]Action{{Kind: Expire, Challenges: c.challenge, After: 6 * time.Second}}, at(c.contact), at(c.now))
		if (due != nil) != c.due {
			t.Errorf("at %d s: due is %v", c.now, due)
		}
	}
}

func TestExpiryLosesToAnAnswerOrARestart(t *testing.T) {
	expire := Step{Kind: Expire, Boot: "boot", Challenges: 1}
	for i, h := range []ownership.Host{{Boot: "boot", Challenges: 1, Answers: 1}, {Boot: "boot", Challenges: 2, Answers: 1}, {Boot: "next", Challenges: 1}, {Boot: "boot", Challenges: 1}} {
		h.Phase = ownership.Up
		if expire.apply(&h); (h.Phase == ownership.Expired) != (i == 3) {
			t.Errorf("host %d is %s", i, h.Phase)
		}
	}
}

func TestBreaker(t *testing.T) {
	b, now := Breaker{Cooldown: time.Minute}, noon
	observe := func(outcomes ...board.Outcome) bool {
		for _, outcome := range outcomes {
			b.Observe(board.Ending{Outcome: outcome}, now)
		}
		return b.Open(now) != ""
	}
	seven := slices.Repeat([]board.Outcome{board.Faulted}, 7)
	if observe(seven...) || observe(board.Failed) || observe(seven...) || !observe(board.Faulted) {
		t.Fatal("it must trip at the eighth fault in a row, and no sooner")
	}
	if now = now.Add(time.Minute); observe() || !observe(board.Faulted) || b.Open(now.Add(119*time.Second)) == "" {
		t.Error("after the cooldown, one more fault must trip it for twice as long")
	}
}

// Package recovery keeps this host's lease, and takes work away from hosts that
// have lost theirs.
//
// That needs two witnesses: gossip must suspect a host, and the host must then
// fail to answer a challenge in the ledger. A gossip fault alone moves nothing.
package recovery

import (
	"fmt"
	"time"

	"muster/cluster"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
	"muster/store"
)

const (
	// settle is how long a boot may go unseen, as it does for a moment at any start.
	settle = 3 * time.Second
	// maxBackoff caps the wait between challenges to a host that keeps answering, in its grace periods.
	maxBackoff = 5
	// stalledImport is how long an import may make no progress.
	stalledImport = time.Minute
)

// Kind says what a step does.
type Kind string

// The kinds of step.
const (
	Challenge Kind = "challenge"
	Expire    Kind = "expire"
	TakeOver  Kind = "take over"
	Remove    Kind = "remove"
	Abandon   Kind = "abandon an import"
)

// Step is something to be done, with the state that calls for it. When that
// state changes it is another step, and its wait starts again.
type Step struct {
	Kind       Kind
	Host       string
	Boot       ownership.BootID
	Challenges int
	Ticket     board.Key
	Fence      ownership.Fence
	Version    ledger.Revision
}

// Action is a step that this host should take once it has been called for long enough.
type Action struct {
	Step
	After  time.Duration
	Reason string
}

// View is what a plan is made from.
type View struct {
	Self     string
	Rosters  ownership.Rosters
	Hosts    []*ownership.Host
	Sights   map[string]ownership.Sight
	Running  func(host string) []*board.Ticket
	Stagings []store.Staging
	// Answered counts each host's answers since gossip last found it alive.
	Answered map[string]int
}

// Plan returns what the fleet's state calls for from this host.
func Plan(v View) []Action {
	var actions []Action
	// inTurn makes an action wait for those ranked above this host for a key.
	inTurn := func(key string, a Action) {
		others := v.Rosters.Recovery
		if a.Kind == Challenge {
			others = others.Filter(func(name string) bool { return name != a.Host })
		}
		if turn, may := others.Turn(key, v.Self); may {
			a.After += turn
			actions = append(actions, a)
		}
	}
	for _, h := range v.Hosts {
		step := Step{Host: h.Name, Boot: h.Boot, Challenges: h.Challenges}
		switch {
		case h.Name == v.Self || !h.Booted():
		case h.Challenged():
			step.Kind = Expire
			actions = append(actions, Action{step, h.Grace, fmt.Sprintf("it left a challenge unanswered for %v", h.Grace)})
		case v.Sights[h.Name] != ownership.Alive:
			step.Kind = Challenge
			after, reason := suspicion(h, v.Sights[h.Name], v.Answered[h.Name])
			inTurn(h.Name, Action{step, after, reason})
		}
		running := v.Running(h.Name)
		for _, t := range running {
			if !h.In(t.Fence.Boot) {
				inTurn(t.Key.String(), Action{Kind: TakeOver, Ticket: t.Key, Fence: t.Fence, Reason: ending(h, t.Fence)})
			}
		}
		if h.Removing && h.Seat == ownership.NoSeat && len(running) == 0 {
			inTurn(h.Name, Action{Kind: Remove, Host: h.Name, Reason: "its credentials no longer work"})
		}
	}
	for _, s := range v.Stagings {
		inTurn(s.First.String(), Action{Step{Kind: Abandon, Ticket: s.First, Version: s.Version}, stalledImport, "it has stalled"})
	}
	return actions
}

// suspicion returns how long to put up with a sight, and how to put it.
func suspicion(h *ownership.Host, sight ownership.Sight, answered int) (after time.Duration, reason string) {
	switch sight {
	case ownership.Unseen:
		after, reason = settle, "gossip has not seen it"
	case ownership.Stalled:
		// Every heartbeat stalls in a ledger outage, and needs a beat to resume.
		after, reason = h.Grace/4, "its heartbeat has stalled"
	default:
		reason = "gossip has lost it"
	}
	if answered > 0 {
		after = max(after, min(h.Grace/beats<<min(answered, 8), maxBackoff*h.Grace))
	}
	return after, reason
}

func ending(h *ownership.Host, f ownership.Fence) string {
	if h.Boot != f.Boot {
		return h.Name + " restarted"
	}
	return h.Name + " " + string(h.Phase)
}

// Apply makes the action's change to a host's record, if the record still calls for it. It returns the event, or "".
func (a Action) Apply(h *ownership.Host, tell cluster.Tell) board.EventName {
	event := a.apply(h)
	if event != "" {
		tell(event, a.Reason)
	}
	return event
}

func (s Step) apply(h *ownership.Host) board.EventName {
	same := h.In(s.Boot) && h.Challenges == s.Challenges
	switch {
	case s.Kind == Challenge && same && !h.Challenged():
		h.Challenges++
		return board.HostChallenged
	case s.Kind == Expire && same && h.Challenged():
		h.Phase = ownership.Expired
		return board.HostExpired
	case s.Kind == Remove && h.Removing && h.Seat == ownership.NoSeat:
		h.Phase, h.Removing = ownership.Removed, false
		return board.HostRemoved
	}
	return ""
}

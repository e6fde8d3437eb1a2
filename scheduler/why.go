package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"muster/cluster"
	"muster/internal/board"
	"muster/ownership"
	"muster/store"
)

// Situation is all that bears on why tickets wait, as of one moment.
type Situation struct {
	Tickets Tickets
	Rosters ownership.Rosters
	Free    map[string]int
	Paused  bool
	// Unconnected are the projects whose pull requests nobody tends.
	Unconnected []string
	store.Contact
	Now time.Time
}

// Survey returns the situation as a host sees it now.
func Survey(n *cluster.Node, s *store.Store) Situation {
	return Situation{s, n.View().Rosters, s.FreeSlots(), s.Fleet().Paused, s.Unconnected(), s.Contact(), time.Now()}
}

// AboutToStart is the reason of a ticket that nothing holds up.
const AboutToStart = "a slot is free, and it is claimed as soon as the ledger takes that"

// Wait says why a ticket is not moving, and what would move it.
type Wait struct{ Reason, Hint string }

// Rank returns a demand's owner, and every worker in rank with why it is passed over.
func (s Situation) Rank(d ownership.Demand) (string, []ownership.Candidate) {
	return s.Rosters.Explain(d, func(host string) int { return s.Free[host] })
}

// Why explains a ticket. It returns the zero Wait for one that is being worked, or is finished.
func (s Situation) Why(t *board.Ticket) Wait {
	key := t.Key.String()
	if t.Fence.Held() && t.Landing == nil {
		return s.whyRunning(t)
	} else if t.Landing != nil && slices.Contains(s.Unconnected, t.Project) { // so what its pull request last waited for is stale
		return Wait{"it is accepted, but its project lands by pull request, and is not connected to GitHub", "muster connect github --project " + t.Project}
	} else if c := board.Holdup(t, s.Tickets); c.Message != "" {
		return Wait{c.Message, c.Hint}
	}
	switch {
	case t.Stale(s.Now):
		return Wait{fmt.Sprintf("%s holds it, and has been silent for %v", t.Holder, s.Now.Sub(t.Heartbeat).Round(time.Minute)), "muster move " + key + " todo"}
	case t.Status != board.Todo:
		return Wait{}
	case s.Paused:
		return Wait{"the fleet is paused", "muster resume"}
	case t.NotBefore.After(s.Now):
		left := max(time.Second, t.NotBefore.Sub(s.Now).Round(time.Second))
		return Wait{fmt.Sprintf("its last run %s (%s); the next is in %v", t.LastRun().Outcome, t.LastRun().Detail, left), "muster logs " + key}
	case !s.InTouch:
		return Wait{"this host cannot reach the ledger, and nothing starts without it", "muster status"}
	case s.Refusal != nil:
		return Wait{"this host cannot write to the ledger: " + s.Refusal.Error(), "muster status"}
	}
	cast, placed := t.Cast(s.Tickets, s.Tickets.Purse(s.Now)), *t
	if placed.Needs = cast.Needs; cast.Wait.Message != "" {
		return Wait{cast.Wait.Message, cast.Wait.Hint}
	}
	return s.whyUnplaced(&placed)
}

func (s Situation) whyRunning(t *board.Ticket) Wait {
	name := t.Fence.Host
	switch h := s.Rosters.Host(name); {
	case h == nil:
		return Wait{"the record of " + name + " cannot be read, so nobody can tell whether the run has ended", "muster status"}
	case !h.In(t.Fence.Boot):
		return Wait{name + " was lost; the ticket is being released", ""}
	case h.Challenged():
		return Wait{fmt.Sprintf("%s is not answering; the ticket is taken over if that lasts %v", name, h.Grace), "muster hosts"}
	case t.Stop != nil:
		return Wait{fmt.Sprintf("it goes to %s once its run on %s has ended", t.Stop.To, name), ""}
	case !s.InTouch:
		return Wait{"this host cannot reach the ledger; if " + name + " cannot either, the run is frozen", "muster status"}
	}
	return Wait{}
}

func (s Situation) whyUnplaced(t *board.Ticket) Wait {
	pool := s.Rosters.Pool(t.Needs)
	switch {
	case slices.ContainsFunc(pool.Names(), func(name string) bool { return s.Free[name] > 0 }):
		return Wait{AboutToStart, ""}
	case pool.Len() > 0:
		return Wait{"no host that can take it has a free slot", "muster hosts"}
	}
	able := s.Rosters.Raw.Filter(func(name string) bool { return s.Rosters.Host(name).Lacks(t.Needs) == "" })
	if i := slices.IndexFunc(t.Needs, func(label string) bool { return strings.HasPrefix(label, "agent:") }); able.Len() == 0 && i >= 0 {
		return Wait{"no worker offers " + strings.Join(t.Needs, " and "), "install git and the agent on a worker and restart it; its log says what it lacks"}
	} else if able.Len() == 0 && len(t.Needs) > 0 {
		return Wait{"no worker has the label " + strings.Join(t.Needs, " and "), "muster up --label " + strings.Join(t.Needs, " --label ")}
	}
	var reasons []string
	_, ranking := s.Rank(t.Demand())
	for _, c := range ranking {
		if able.Has(c.Host) && len(reasons) < 3 {
			reasons = append(reasons, c.Host+": "+c.Skipped)
		}
	}
	return Wait{"no host can take it now (" + strings.Join(reasons, "; ") + ")", "muster hosts"}
}

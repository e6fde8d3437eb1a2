package ownership

import (
	"fmt"
	"slices"
	"time"
)

// Pool returns the hosts that may take a ticket needing labels, busy or not.
// Held hosts make up the pool only when nobody else could ever take the ticket.
func (r Rosters) Pool(labels []string) Roster {
	able := func(name string) bool { return r.hosts[name].Lacks(labels) == "" }
	pool := r.slotted
	if len(labels) > 0 {
		pool = pool.Filter(able)
	}
	if pool.Len() == 0 {
		return r.held.Filter(func(name string) bool { return r.hosts[name].Slots > 0 && able(name) })
	}
	return pool
}

// Demand is a key in search of a host.
type Demand struct {
	Key    string
	Labels []string
	Avoid  []string // hosts where it has failed: they come last
}

// Place returns the owner of d among the hosts of the roster, or "".
func (r Roster) Place(d Demand) string {
	if len(d.Avoid) > 0 {
		if willing := r.willing(d); willing.Len() > 0 {
			r = willing
		}
	}
	return r.Owner(d.Key)
}

// TurnAt is how long a host of the roster must let others try d first.
func (r Roster) TurnAt(d Demand, host string) time.Duration {
	peers, ahead := r.willing(d), 0
	if slices.Contains(d.Avoid, host) {
		peers, ahead = r.Filter(func(name string) bool { return slices.Contains(d.Avoid, name) }), peers.Len()
	}
	wait, _ := peers.Turn(d.Key, host)
	return wait + time.Duration(ahead)*Patience
}

// willing returns the hosts that d does not avoid.
func (r Roster) willing(d Demand) Roster {
	return r.Filter(func(name string) bool { return !slices.Contains(d.Avoid, name) })
}

// Candidate is one line of a ranking.
type Candidate struct {
	Host    string
	Skipped string // why it was passed over, or ""
}

// Explain ranks every worker for d, and says why each that cannot take it cannot.
func (r Rosters) Explain(d Demand, free func(host string) int) (owner string, ranking []Candidate) {
	pool := r.Pool(d.Labels)
	owner = pool.Filter(func(name string) bool { return free(name) > 0 }).Place(d)
	for _, name := range r.Raw.Rank(d.Key) {
		c, h := Candidate{Host: name}, r.hosts[name]
		switch {
		case name == owner:
		case h.Withdrawn() != "":
			c.Skipped = h.Withdrawn()
		case !r.Dispatch.Has(name) && !r.held.Has(name):
			c.Skipped = "suspect"
		case h.Lacks(d.Labels) != "":
			c.Skipped = fmt.Sprintf("lacks the label %s", h.Lacks(d.Labels))
		case h.Slots == 0:
			c.Skipped = "has no slots"
		case !pool.Has(name):
			c.Skipped = "held"
		case free(name) <= 0:
			c.Skipped = "no free slot"
		case slices.Contains(d.Avoid, name):
			c.Skipped = "it failed here before"
		}
		ranking = append(ranking, c)
	}
	return owner, ranking
}

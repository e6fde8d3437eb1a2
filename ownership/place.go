package ownership

import (
	"fmt"
	"slices"
	"time"
)

// Pool returns the hosts that may take a ticket needing labels, busy or not.
// Held hosts make up the pool only when nobody else could ever take the ticket.
func (r Rosters) Pool(labels []string) Roster {
	able := func(name string) bool { return r.hosts[name].Slots > 0 && r.hosts[name].Lacks(labels) == "" }
	if pool := r.Dispatch.Filter(able); pool.Len() > 0 {
		return pool
	}
	return r.held.Filter(able)
}

// Demand is a key in search of a host.
type Demand struct {
	Key    string
	Labels []string
	Avoid  []string // hosts where it has failed: they come last
}

// Place returns the owner of d among the hosts of pool that have a free slot,
// or "", and how long self must let others try first, or false if it never may.
func Place(pool Roster, d Demand, free func(host string) int, self string) (owner string, turn time.Duration, may bool) {
	open := pool.Filter(func(name string) bool { return free(name) > 0 })
	fresh := open
	if len(d.Avoid) > 0 {
		fresh = open.Filter(func(name string) bool { return !slices.Contains(d.Avoid, name) })
	}
	if turn, may = fresh.Turn(d.Key, self); !may {
		rest := open.Filter(func(name string) bool { return !fresh.Has(name) })
		turn, may = rest.Turn(d.Key, self)
		turn += time.Duration(fresh.Len()) * Patience
	}
	if fresh.Len() == 0 {
		return open.Owner(d.Key), turn, may
	}
	return fresh.Owner(d.Key), turn, may
}

// Candidate is one line of a ranking.
type Candidate struct {
	Host    string
	Skipped string // why it was passed over, or ""
}

// Explain ranks every worker for d, and says why each that cannot take it cannot.
func (r Rosters) Explain(d Demand, free func(host string) int) (owner string, ranking []Candidate) {
	pool := r.Pool(d.Labels)
	owner, _, _ = Place(pool, d, free, "")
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

package ownership

import (
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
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

// Place returns the owner of d among the hosts that are open to it, or "",
// and how long self must let others try first, or false if it never may.
func Place(open Roster, d Demand, self string) (owner string, turn time.Duration, may bool) {
	key, me, avoid := xxhash.Sum64String(d.Key), xxhash.Sum64String(self), make([]uint64, len(d.Avoid))
	for i, name := range d.Avoid {
		avoid[i] = xxhash.Sum64String(name)
	}
	score := func(host uint64) uint64 { // its top bit puts the avoided last
		if slices.Contains(avoid, host) {
			return mix(key, host) >> 1
		}
		return mix(key, host)>>1 | 1<<63
	}
	own, top, ahead := score(me), uint64(0), 0
	for i, host := range open.hashes {
		s := score(host)
		if s >= top {
			owner, top = open.names[i], s
		}
		if s > own {
			ahead++
		}
	}
	return owner, time.Duration(ahead) * Patience, open.Has(self)
}

// Candidate is one line of a ranking.
type Candidate struct {
	Host    string
	Skipped string // why it was passed over, or ""
}

// Explain ranks every worker for d, and says why each that cannot take it cannot.
func (r Rosters) Explain(d Demand, free func(host string) int) (owner string, ranking []Candidate) {
	pool := r.Pool(d.Labels)
	owner, _, _ = Place(pool.Filter(func(name string) bool { return free(name) > 0 }), d, "")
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

// Package scheduler decides what this host starts next, and applies the workflow pass.
//
// Every host deals the head of the queue to the fleet's free slots in the same
// way, and claims only its own share. No host schedules for another.
package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"muster/internal/board"
	"muster/ownership"
)

// View is what a plan is made from.
type View struct {
	Self    string
	Rosters ownership.Rosters
	Free    map[string]int // slots, by host
	Queue   *Queue
	Offered map[board.Key]Offer // from the last plan
}

// Offer is a ticket that a plan dealt to another host.
type Offer struct {
	Host  string
	Since time.Time
}

// inFlight is how long an offer stands whatever slots come free. Its host has
// probably sent its claim, and dealing the ticket again would only start a race.
const inFlight = 150 * time.Millisecond

// Start is a ticket for this host to claim.
type Start struct {
	Ticket board.Key
	Reason string
}

// Decision is what to do now, and what to remember for the next plan.
type Decision struct {
	Starts  []Start // best first
	Offered map[board.Key]Offer
	Again   time.Time // when time alone could change the plan, or zero
}

// cursor is a place in one lane of the queue.
type cursor struct {
	head *board.Ticket
	pool ownership.Roster // the hosts that may take its tickets, and have a free slot
}

// Plan returns what this host should start now.
func Plan(v View, now time.Time) Decision {
	d := Decision{Offered: map[board.Key]Offer{}}
	if d.planLandings(v, now); len(v.Queue.lanes) == 0 {
		return d
	}
	free := maps.Clone(v.Free)
	var cursors []*cursor
	for _, lane := range v.Queue.lanes {
		head, _ := lane.Min()
		if pool := v.Rosters.Pool(head.Needs).Filter(func(host string) bool { return free[host] > 0 }); pool.Len() > 0 {
			cursors = append(cursors, &cursor{head, pool})
		}
	}
	for len(cursors) > 0 {
		c := cursors[0]
		for _, other := range cursors[1:] {
			if before(other.head, c.head) {
				c = other
			}
		}
		owner := d.deal(v, *c, now)
		if free[owner]--; free[owner] == 0 {
			for _, other := range cursors {
				other.pool.Remove(owner)
			}
		}
		if c.head = v.Queue.after(c.head); owner == "" || c.head == nil {
			cursors = slices.DeleteFunc(cursors, func(other *cursor) bool { return other == c })
		}
	}
	return d
}

// deal gives the ticket at a cursor to a host with a free slot, and returns that host, or "".
func (d *Decision) deal(v View, c cursor, now time.Time) string {
	key, demand := c.head.Key, c.head.Demand()
	owner := c.pool.Place(demand)
	offer, offered := v.Offered[key]
	if !offered {
		offer.Since = now
	}
	switch waited := now.Sub(offer.Since); {
	case owner == "":
		return ""
	case offered && waited < inFlight && offer.Host != owner && c.pool.Has(offer.Host):
		owner = offer.Host
		d.againBy(offer.Since.Add(inFlight))
	case owner == v.Self:
		d.Starts = append(d.Starts, Start{key, "this host ranks first among those with a free slot"})
		return v.Self
	case !c.pool.Has(v.Self):
	case waited < ownership.Patience: // so this host's own rank does not matter yet
		d.againBy(offer.Since.Add(ownership.Patience))
	default:
		turn := c.pool.TurnAt(demand, v.Self)
		if waited >= turn {
			d.Starts = append(d.Starts, Start{key, fmt.Sprintf("%s has not acted for %v", owner, turn)})
			return v.Self
		}
		d.againBy(offer.Since.Add(turn))
	}
	d.Offered[key] = Offer{owner, offer.Since}
	return owner
}

// planLandings starts the oldest landing of each project that has none under way.
// A landing takes no slot, and belongs to the host that ranks first for its project.
func (d *Decision) planLandings(v View, now time.Time) {
	first, busy := map[string]*board.Ticket{}, map[string]bool{}
	for _, t := range v.Queue.landing {
		switch {
		case t == nil:
		case t.Fence.Held():
			busy[t.Project] = true
		case t.NotBefore.After(now):
			d.againBy(t.NotBefore)
		case v.Rosters.Pool(t.Needs).Len() > 0 && (first[t.Project] == nil || before(t, first[t.Project])):
			first[t.Project] = t
		}
	}
	for name, t := range first {
		if busy[name] {
			continue
		}
		// A host that has failed to land it is no longer first.
		key, since := fmt.Sprint(name, "/", t.Landing.Failures), cmp.Or(v.Offered[t.Key].Since, now)
		pool := v.Rosters.Pool(t.Needs)
		if turn, may := pool.Turn(key, v.Self); may && now.Sub(since) >= turn {
			d.Starts = append(d.Starts, Start{t.Key, "it is this host's turn to land for " + name})
		} else if d.Offered[t.Key] = (Offer{pool.Owner(key), since}); may {
			d.againBy(since.Add(turn))
		}
	}
}

func (d *Decision) againBy(t time.Time) {
	if d.Again.IsZero() || t.Before(d.Again) {
		d.Again = t
	}
}

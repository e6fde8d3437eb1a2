// Package scheduler decides what this host starts next.
//
// Every host deals the head of the queue to the fleet's free slots in the same
// way, and claims only its own share. No host schedules for another.
package scheduler

import (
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
	// Offered says since when each ticket has been another host's to start.
	Offered map[board.Key]time.Time
}

// Start is a ticket for this host to claim.
type Start struct {
	Ticket board.Key
	Reason string
}

// Decision is what to do now, and what to remember for the next plan.
type Decision struct {
	Starts  []Start // best first
	Offered map[board.Key]time.Time
	Again   time.Time // when this host's turn at one of those comes, or zero
}

// cursor is a place in one lane of the queue.
type cursor struct {
	head *board.Ticket
	pool ownership.Roster
}

// Plan returns what this host should start now.
func Plan(v View, now time.Time) Decision {
	d := Decision{Offered: map[board.Key]time.Time{}}
	free := maps.Clone(v.Free)
	var cursors []*cursor
	for _, lane := range v.Queue.lanes {
		head, _ := lane.Min()
		cursors = append(cursors, &cursor{head, v.Rosters.Pool(head.Needs)})
	}
	for free[v.Self] > 0 && slices.ContainsFunc(cursors, func(c *cursor) bool { return c.pool.Has(v.Self) }) {
		c := cursors[0]
		for _, other := range cursors[1:] {
			if before(other.head, c.head) {
				c = other
			}
		}
		owner, turn, may := ownership.Place(c.pool, c.head.Demand(), func(host string) int { return free[host] }, v.Self)
		if may {
			owner = d.consider(v, c.head.Key, owner, turn, now)
		}
		free[owner]--
		if c.head = v.Queue.after(c.head); owner == "" || c.head == nil {
			cursors = slices.DeleteFunc(cursors, func(other *cursor) bool { return other == c })
		}
	}
	return d
}

// consider starts a ticket if this host's turn has come, and returns whose slot it takes.
func (d *Decision) consider(v View, key board.Key, owner string, turn time.Duration, now time.Time) string {
	since, seen := v.Offered[key]
	if !seen {
		since = now
	}
	due := since.Add(turn)
	switch {
	case owner == v.Self:
		d.Starts = append(d.Starts, Start{key, "this host ranks first among those with a free slot"})
	case !due.After(now):
		d.Starts = append(d.Starts, Start{key, fmt.Sprintf("%s has not acted for %v", owner, turn)})
	default:
		if d.Offered[key] = since; d.Again.IsZero() || due.Before(d.Again) {
			d.Again = due
		}
		return owner
	}
	return v.Self
}

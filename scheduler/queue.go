package scheduler

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/google/btree"

	"muster/internal/board"
)

// Queue indexes the tickets that wait for a host, so that a plan costs what it
// starts and not what is on the board.
type Queue struct {
	lanes   map[string]*btree.BTreeG[*board.Ticket] // ready, by the labels that they need
	later   *btree.BTreeG[*board.Ticket]            // backing off
	behind  map[board.Key]map[board.Key]struct{}    // waiting, by the ticket whose change could free them
	landing map[board.Key]*board.Ticket             // accepted, whether or not a host has them
	recast  time.Time                               // when a parked account comes back, or zero
	queued  map[board.Key]*board.Ticket             // in a lane or in later
}

// NewQueue returns an empty queue.
func NewQueue() *Queue {
	return &Queue{
		lanes: map[string]*btree.BTreeG[*board.Ticket]{}, behind: map[board.Key]map[board.Key]struct{}{}, queued: map[board.Key]*board.Ticket{},
		landing: map[board.Key]*board.Ticket{},
		later: btree.NewG(32, func(a, b *board.Ticket) bool {
			return cmp.Or(a.NotBefore.Compare(b.NotBefore), cmp.Compare(a.Key, b.Key)) < 0
		}),
	}
}

// before is the order of dispatch: priority, then resumed work and reviews, then age, then key.
func before(a, b *board.Ticket) bool {
	switch {
	case a.Priority != b.Priority:
		return slices.Index(board.Priorities, a.Priority) < slices.Index(board.Priorities, b.Priority)
	case a.UnderWay() != b.UnderWay():
		return a.UnderWay()
	}
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Key, b.Key)) < 0
}

func laneOf(t *board.Ticket) string { return strings.Join(t.Needs, " ") }

// Tickets looks tickets up.
type Tickets interface {
	board.Tickets
	// OpenTicket returns nil for a ticket that is finished or unknown.
	OpenTicket(board.Key) *board.Ticket
	Purse(now time.Time) board.Purse
}

// Refresh files a ticket afresh, along with those behind it.
func (q *Queue) Refresh(key board.Key, tickets Tickets) {
	t := tickets.OpenTicket(key)
	q.Remove(key)
	q.add(t, tickets)
	waiting := q.behind[key]
	delete(q.behind, key)
	for next := range waiting {
		q.Remove(next)
		q.add(tickets.OpenTicket(next), tickets)
	}
}

func (q *Queue) wait(key, behind board.Key) {
	if q.behind[behind] == nil {
		q.behind[behind] = map[board.Key]struct{}{}
	}
	q.behind[behind][key] = struct{}{}
}

func (q *Queue) add(t *board.Ticket, tickets Tickets) {
	if t != nil && t.Landing != nil {
		q.landing[t.Key] = q.cast(t, tickets)
		return
	} else if t == nil || t.Status != board.Todo || !t.Automatic() {
		return
	}
	if unmet, of := t.Unmet(tickets); unmet != 0 {
		if q.wait(t.Key, unmet); of != t {
			q.wait(t.Key, of.Key)
		}
		return
	} else if child := t.OpenChild(tickets); child != 0 {
		q.wait(t.Key, child)
		return
	}
	if t = q.cast(t, tickets); t == nil {
		return
	}
	q.queued[t.Key] = t
	if t.NotBefore.IsZero() {
		q.enter(t)
	} else {
		q.later.ReplaceOrInsert(t)
	}
}

// cast returns a ticket as it is to be placed, needing its agent too, or nil if no agent can take it now.
func (q *Queue) cast(t *board.Ticket, tickets Tickets) *board.Ticket {
	if t.Project == "" {
		return t
	}
	cast, placed := t.Cast(tickets, tickets.Purse(time.Now())), *t
	if !cast.Until.IsZero() && (q.recast.IsZero() || cast.Until.Before(q.recast)) {
		q.recast = cast.Until
	}
	if placed.Needs = cast.Needs; cast.Wait.Message != "" {
		return nil
	}
	return &placed
}

func (q *Queue) enter(t *board.Ticket) {
	lane := laneOf(t)
	if q.lanes[lane] == nil {
		q.lanes[lane] = btree.NewG(32, before)
	}
	q.lanes[lane].ReplaceOrInsert(t)
}

// Remove takes a ticket out, until its next Refresh.
func (q *Queue) Remove(key board.Key) {
	delete(q.landing, key)
	t := q.queued[key]
	if t == nil {
		return
	}
	delete(q.queued, key)
	q.later.Delete(t)
	if lane := q.lanes[laneOf(t)]; lane != nil {
		lane.Delete(t)
		if lane.Len() == 0 {
			delete(q.lanes, laneOf(t))
		}
	}
}

// Advance readies the tickets whose backoff is over. It returns when the next one's will be, or zero.
func (q *Queue) Advance(now time.Time) time.Time {
	for t, ok := q.later.Min(); ok; t, ok = q.later.Min() {
		if t.NotBefore.After(now) {
			return t.NotBefore
		}
		q.later.Delete(t)
		q.enter(t)
	}
	return time.Time{}
}

// after returns the ticket that follows t in its lane, or nil.
func (q *Queue) after(t *board.Ticket) (next *board.Ticket) {
	q.lanes[laneOf(t)].AscendGreaterOrEqual(t, func(u *board.Ticket) bool {
		if u != t {
			next = u
		}
		return next == nil
	})
	return next
}

package scheduler

import (
	"slices"
	"time"

	"muster/internal/board"
	"muster/ownership"
)

// Agenda holds the workflow's actions for the whole board, so that a wake costs what has changed.
type Agenda map[board.Key]*Item

// Item is an action that has been called for.
type Item struct {
	board.Action
	From     time.Time // when its owner could first have taken it
	failures int
}

// Refresh plans a ticket afresh, along with those whose plans depend on it.
func (g Agenda) Refresh(key board.Key, tickets Tickets, now time.Time) {
	t := tickets.Lookup(key)
	if g.plan(key, t, tickets, now); t == nil {
		return
	}
	for _, other := range []board.Key{t.Parent, t.ReviewKey, t.Subject()} {
		if other != 0 {
			g.plan(other, tickets.OpenTicket(other), tickets, now)
		}
	}
}

func (g Agenda) plan(key board.Key, t *board.Ticket, tickets Tickets, now time.Time) {
	var a board.Action
	if t != nil {
		a = board.Next(t, tickets)
	}
	switch old := g[key]; {
	case a.Do == "":
		delete(g, key)
	case old == nil || old.Do != a.Do || !old.Since.Equal(a.Since) || !old.NotBefore.Equal(a.NotBefore):
		g[key] = &Item{Action: a, From: now.Add(max(0, a.NotBefore.Sub(now)))}
	}
}

// Due returns the actions that a host should take now, in the order of the pass,
// and how long until the next one's turn comes.
func (g Agenda) Due(rosters ownership.Rosters, self string, now time.Time) (due []*Item, next time.Duration) {
	next = sweep
	for _, item := range g {
		turn, may := rosters.Turn(item.Subject.String(), self)
		if left := turn - now.Sub(item.From); may && left <= 0 {
			due = append(due, item)
		} else if may {
			next = min(next, left)
		}
	}
	slices.SortFunc(due, func(a, b *Item) int { return a.Compare(b.Action) })
	return due, next
}

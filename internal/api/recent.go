package api

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/store"
)

// How much of the past an overview has. A busy fleet's ordinary runs must not crowd its failovers out.
const (
	recentCommits  = 5000
	recentTickets  = 500
	recentReleases = 200
	recentHostNews = 2000
)

// recent follows the end of the fleet's history for whoever is watching, and costs nothing while nobody is.
type recent struct {
	mu            sync.Mutex
	heard         ledger.Revision
	active, freed []board.Key // the latest last
	tickets       map[board.Key]*board.Ticket
	lately
}

// lately is what has happened of late. Its slices are replaced, never changed.
type lately struct {
	touched  []*board.Ticket // by key
	finished []*board.Ticket // the latest first
	hostNews []board.Event
	landed   *board.Ticket
}

func latest[T any](all []T, most int) []T { return all[max(0, len(all)-most):] }

func (r *recent) update(s *store.Store) lately {
	r.mu.Lock()
	defer r.mu.Unlock()
	end := s.Revision()
	if r.heard == end {
		return r.lately
	} else if end-r.heard > recentCommits {
		r.heard, r.tickets, r.hostNews = s.Rewind(recentCommits), nil, nil
	}
	r.heard, _ = s.EachEvent(r.heard, 0, func(e store.Event) error { // after a failure, the next update goes on from there
		r.hear(e.Event)
		return nil
	})
	r.active, r.freed, r.hostNews = newest(r.active, recentTickets), newest(r.freed, recentReleases), slices.Clip(latest(r.hostNews, recentHostNews))
	r.read(s)
	return r.lately
}

func (r *recent) hear(e board.Event) {
	switch delete(r.tickets, e.Ticket); {
	case e.Name == board.TicketReleased:
		r.freed = append(r.freed, e.Ticket)
	case e.Name == board.TicketClaimed || e.Name == board.TicketDone || e.Name == board.TicketCanceled:
		r.active = append(r.active, e.Ticket)
	case strings.HasPrefix(string(e.Name), "host."):
		r.hostNews = append(r.hostNews, e)
	}
}

// newest keeps the last of each key, up to a number.
func newest(keys []board.Key, most int) (kept []board.Key) {
	seen := map[board.Key]bool{}
	for _, key := range slices.Backward(keys) {
		if !seen[key] && len(kept) < most {
			seen[key], kept = true, append(kept, key)
		}
	}
	slices.Reverse(kept)
	return kept
}

// read looks the tickets up. A finished one is read from disk again only if it has had an event.
func (r *recent) read(s *store.Store) {
	tickets := map[board.Key]*board.Ticket{}
	for _, key := range slices.Concat(r.active, r.freed) {
		t := r.tickets[key]
		if t == nil || !t.Status.Finished() {
			t = s.Lookup(key)
		}
		if t != nil {
			tickets[key] = t
		}
	}
	r.tickets, r.touched, r.finished = tickets, nil, nil
	for _, key := range slices.Sorted(maps.Keys(tickets)) {
		t := tickets[key]
		if r.touched = append(r.touched, t); t.Status.Finished() {
			r.finished = append(r.finished, t)
		}
		if t.Landed != "" && t.Status == board.Done && (r.landed == nil || t.Since.After(r.landed.Since)) {
			r.landed = t
		}
	}
	slices.SortStableFunc(r.finished, func(a, b *board.Ticket) int { return b.Since.Compare(a.Since) })
}

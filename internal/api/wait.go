package api

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/store"
)

const maxListed = 100

// vigil tracks the tickets of one wait.
type vigil struct {
	store    *store.Store
	all      bool
	open     map[board.Key]bool
	finished map[board.Key]board.Status
}

// wait answers once each ticket is done or has stopped short. One that waits for an answer or an approval has not.
func (s *Server) wait(ctx context.Context, _ cluster.Grant, in *struct{ Body wire.WaitRequest }) (*reply[wire.Waited], error) {
	if in.Body.All == (len(in.Body.Keys) > 0) {
		return nil, invalid("keys", "give either keys or all", "muster wait --all")
	}
	limit, err := duration("timeout", in.Body.Timeout, 100*365*24*time.Hour)
	if err != nil {
		return nil, err
	}
	current := s.Store.CatchUp(ctx)
	changes := s.Store.Subscribe()
	defer changes.Close()
	v := vigil{store: s.Store, all: in.Body.All, open: map[board.Key]bool{}, finished: map[board.Key]board.Status{}}
	for _, text := range in.Body.Keys {
		t, err := s.find(ctx, text)
		if err != nil {
			return nil, err
		}
		v.look(t.Key)
	}
	if v.all {
		for t := range s.Store.OpenTickets(0) {
			v.open[t.Key] = true
		}
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	// An old replica may be missing tickets, so it cannot say that all are done.
	for v.all && !current && limited.Err() == nil {
		time.Sleep(100 * time.Millisecond)
		current = s.Store.CatchUp(limited)
	}
	if err = limited.Err(); current || !v.all {
		err = v.keep(limited, changes)
	}
	if errors.Is(err, context.Canceled) {
		return nil, board.Errorf(board.Unreachable, "the daemon is stopping, or the token is no longer good").Try("wait again, here or on another host")
	}
	return ok(s.presentVigil(&v, err != nil)), nil
}

func (v *vigil) keep(ctx context.Context, changes *store.Subscription) error {
	for {
		began := time.Now()
		for key := range changes.Take() {
			if v.all || v.open[key] || v.finished[key] != "" {
				v.look(key)
			}
		}
		if v.settled() {
			return nil
		}
		time.Sleep(4 * time.Since(began)) // however large the board, a wait takes a small share of a core
		select {
		case <-changes.Wake:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (v *vigil) look(key board.Key) {
	if t, err := v.store.Ticket(key); err == nil && t.Status.Finished() {
		if delete(v.open, key); t.Subject() == 0 || !v.all { // a review's end is not a result of its own
			v.finished[key] = t.Status
		}
	} else {
		delete(v.finished, key)
		v.open[key] = true
	}
}

func (v *vigil) settled() bool {
	memo := map[board.Key]bool{}
	for key := range v.open {
		if !v.stuck(key, memo) {
			return false
		}
	}
	return true
}

// stuck reports whether a ticket is blocked or canceled, or waits for one that is. A wait
// for everything does not wait for the backlog either.
func (v *vigil) stuck(key board.Key, memo map[board.Key]bool) bool {
	if known, seen := memo[key]; seen {
		return known
	}
	stuck := func(other board.Key) bool { return v.stuck(other, memo) }
	open := func(other board.Key) bool { return !v.store.Status(other).Finished() }
	memo[key] = false
	switch t := v.store.OpenTicket(key); {
	case t == nil:
		memo[key] = v.store.Status(key) != board.Done
	case t.Status == board.Blocked: // but for one that a director has yet to try
		memo[key] = board.Holdup(t, v.store).Person
	case t.Status == board.Backlog && v.all:
		memo[key] = true
	case t.Status == board.InReview && t.ReviewKey != 0 && v.store.Status(t.ReviewKey) == board.Blocked:
		memo[key] = true
	case t.Status == board.Todo && slices.ContainsFunc(slices.Collect(t.Dependencies(v.store)), stuck):
		memo[key] = true
	case len(t.Children) > 0 && !t.Fence.Held():
		memo[key] = slices.ContainsFunc(t.Children, open) && !slices.ContainsFunc(t.Children, func(child board.Key) bool { return open(child) && !stuck(child) }) ||
			board.Holdup(t, v.store).Finding == board.NoChildDone
	}
	return memo[key]
}

func (s *Server) presentVigil(v *vigil, timedOut bool) wire.Waited {
	out, short := wire.Waited{Result: wire.WaitDone, Tickets: []wire.Ticket{}}, slices.Collect(maps.Keys(v.open))
	for key, status := range v.finished {
		if status == board.Done {
			out.Done++
		} else {
			short = append(short, key)
		}
	}
	if out.NotDone = len(short); timedOut {
		out.Result = wire.WaitTimedOut
	} else if len(short) > 0 {
		out.Result = wire.WaitStopped
	}
	slices.Sort(short)
	now := s.survey()
	for _, key := range short[:min(len(short), maxListed)] {
		if t, err := s.Store.Ticket(key); err == nil {
			out.Tickets = append(out.Tickets, presentTicket(t, now))
		}
	}
	return out
}

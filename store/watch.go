package store

import (
	"context"

	"muster/internal/board"
)

// Changed returns a channel that is closed at the next commit. Take it before
// reading what it guards.
func (s *Store) Changed() <-chan struct{} {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.changed
}

// Await returns once the replica shows something.
func (s *Store) Await(ctx context.Context, shows func() bool) error {
	for {
		changed := s.Changed()
		if shows() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// HostsChanged is like Changed, for the records of hosts and of the fleet.
func (s *Store) HostsChanged() <-chan struct{} {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.hostsChanged
}

// Subscription collects the keys of tickets that change. It never makes the
// replica wait, and never holds a key twice.
type Subscription struct {
	// Wake receives whenever there may be something to Take.
	Wake  chan struct{}
	store *Store
	keys  map[board.Key]struct{}
}

// Subscribe starts a subscription, which the caller must Close.
func (s *Store) Subscribe() *Subscription {
	sub := &Subscription{Wake: make(chan struct{}, 1), store: s, keys: map[board.Key]struct{}{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscriptions[sub] = struct{}{}
	return sub
}

// Take returns the tickets that have changed since the last call.
func (sub *Subscription) Take() map[board.Key]struct{} {
	sub.store.mu.Lock()
	defer sub.store.mu.Unlock()
	keys := sub.keys
	sub.keys = map[board.Key]struct{}{}
	return keys
}

// Empty reports whether there is nothing to Take.
func (sub *Subscription) Empty() bool {
	sub.store.mu.RLock()
	defer sub.store.mu.RUnlock()
	return len(sub.keys) == 0
}

// Close ends the subscription.
func (sub *Subscription) Close() {
	sub.store.mu.Lock()
	defer sub.store.mu.Unlock()
	delete(sub.store.subscriptions, sub)
}

func (s *Store) announce(n news) {
	close(s.changed)
	s.changed = make(chan struct{})
	if n.hosts {
		close(s.hostsChanged)
		s.hostsChanged = make(chan struct{})
	}
	if len(n.tickets) == 0 {
		return
	}
	for sub := range s.subscriptions {
		for _, key := range n.tickets {
			sub.keys[key] = struct{}{}
		}
		wake(sub.Wake)
	}
}

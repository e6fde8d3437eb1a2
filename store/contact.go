package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"muster/internal/ledger"
)

// patience is how long each thing waits for the ledger.
type patience struct {
	read   time.Duration // a read that could do without it
	away   time.Duration // a change, while it is away. This outlasts an election
	update time.Duration // a change, however many times it is built and sent
}

var (
	withVoters = patience{time.Second, 4 * time.Second, 10 * time.Second}
	withRemote = patience{5 * time.Second, 8 * time.Second, 90 * time.Second}
)

// Contact says how current the replica is.
type Contact struct {
	Last    time.Time // when the ledger last confirmed the replica
	Since   time.Time // when the present run of confirmations began
	InTouch bool      // that run has not been broken
	Cause   error     // why the last try to confirm it failed
	// Refusal is why this host's last commit failed, though the ledger could be read all the while.
	Refusal error
	refused time.Time
}

// Contact returns how current the replica is.
func (s *Store) Contact() Contact {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.contactAt(time.Now())
}

func (s *Store) contactAt(now time.Time) Contact { return s.contact.At(now, s.options.Silence) }

// At returns the contact as it stands at a time, given how long a silence breaks it.
func (c Contact) At(now time.Time, silence time.Duration) Contact {
	// The monotonic clock misses a sleep, and the wall clock can be set back.
	c.InTouch = !c.Since.IsZero() && max(now.Sub(c.Last), now.Round(0).Sub(c.Last)) < silence
	if !c.InTouch || c.refused.Before(c.Since) || now.Sub(c.refused) > time.Minute {
		c.Refusal = nil
	}
	return c
}

// Confirm notes that the ledger has just confirmed the replica.
func (c *Contact) Confirm(now time.Time, silence time.Duration) {
	if !c.At(now, silence).InTouch {
		c.Since = now
	}
	c.Last = now
}

// Sync returns once the replica has every commit made before the call.
func (s *Store) Sync(ctx context.Context) error {
	had := s.Revision()
	newest, err := s.ledger.Sync(ctx)
	if err == nil && newest < had {
		return fmt.Errorf("%w: revision %d against %d", ledger.ErrRewound, newest, had)
	}
	if err == nil {
		s.newest.Store(int64(newest))
		err = s.await(ctx, newest)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.contact.Cause = err; err != nil {
		return err
	}
	if s.seal != nil && s.seal.Done { // a challenge would be in the new one, so this must renew no lease
		return errors.New("the fleet has moved to another ledger")
	}
	s.contact.Confirm(time.Now(), s.options.Silence)
	return nil
}

// KeepsUp returns a test of whether the replica has moved on from now, or has all that the ledger was last heard to.
func (s *Store) KeepsUp() func() bool {
	had, newest := s.Revision(), ledger.Revision(s.newest.Load())
	return func() bool { return had >= newest || s.Revision() > had }
}

// CatchUp is Sync for a read that can do without: it waits only a moment, and
// not at all while the ledger is away. It reports whether the replica is current.
func (s *Store) CatchUp(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, s.patience.read)
	defer cancel()
	return s.Contact().InTouch && s.Sync(ctx) == nil
}

// Freshen is CatchUp where that is cheap. A remote is slow to ask, and gossip tells of its changes anyway.
func (s *Store) Freshen(ctx context.Context) {
	if !s.kind.Traits().Paced {
		s.CatchUp(ctx)
	}
}

func (s *Store) await(ctx context.Context, revision ledger.Revision) error {
	return s.Await(ctx, func() bool { return s.Revision() >= revision })
}

package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
)

const (
	// awayWait is how long a change waits for a ledger that is away. It outlasts an election.
	awayWait = 4 * time.Second
	// updateLimit bounds one change, however many times it is built and sent.
	updateLimit = 10 * time.Second
)

// Contact says how current the replica is.
type Contact struct {
	Last    time.Time // when the ledger last confirmed the replica
	Since   time.Time // when the present run of confirmations began
	InTouch bool      // that run has not been broken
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

func (s *Store) contactAt(now time.Time) Contact {
	c := s.contact
	// The monotonic clock misses a sleep, and the wall clock can be set back.
	silence := max(now.Sub(c.Last), now.Round(0).Sub(c.Last))
	c.InTouch = !c.Since.IsZero() && silence < s.options.Silence
	if !c.InTouch || c.refused.Before(c.Since) || now.Sub(c.refused) > time.Minute {
		c.Refusal = nil
	}
	return c
}

// ErrRewound means that the ledger has lost commits that this host has seen.
var ErrRewound = errors.New("the ledger is older than this host's replica")

// Sync returns once the replica has every commit made before the call.
func (s *Store) Sync(ctx context.Context) error {
	had := s.Revision()
	newest, err := s.ledger.Sync(ctx)
	if err == nil && newest < had {
		return fmt.Errorf("%w: revision %d against %d", ErrRewound, newest, had)
	}
	if err == nil {
		err = s.await(ctx, newest)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if !s.contactAt(now).InTouch {
		s.contact.Since = now
	}
	s.contact.Last = now
	return nil
}

// CatchUp is Sync for a read that can do without: it waits only a moment, and
// not at all while the ledger is away. It reports whether the replica is current.
func (s *Store) CatchUp(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return s.Contact().InTouch && s.Sync(ctx) == nil
}

func (s *Store) await(ctx context.Context, revision ledger.Revision) error {
	return s.Await(ctx, func() bool { return s.Revision() >= revision })
}

// Try builds a change from the replica and commits it, once. Whether that is
// applied or is [ledger.ErrStale], the replica shows why when Try returns.
func (s *Store) Try(ctx context.Context, build func(*ledger.Change) error) error {
	c := s.newChange()
	if err := build(c); err != nil || c.Empty() {
		return err
	}
	return s.commit(ctx, c)
}

// Update builds a change from the replica and commits it, and builds it again
// for as long as others get there first. If build refuses or writes nothing,
// that stands only once the ledger has confirmed what it read.
func (s *Store) Update(ctx context.Context, build func(*ledger.Change) error) error {
	ctx, cancel := context.WithTimeout(ctx, updateLimit)
	defer cancel()
	confirmed := false
	for needSync := !s.Contact().InTouch; ; {
		if needSync {
			limited, cancel := context.WithTimeout(ctx, awayWait)
			err := s.Sync(limited)
			cancel()
			if err != nil {
				return board.Errorf(board.LedgerUnavailable, "a majority of the ledger's voters cannot be reached, so nothing was changed").Try("muster status")
			}
			confirmed, needSync = true, false
		}
		c := s.newChange()
		if err := build(c); err != nil || c.Empty() {
			if confirmed && s.current(c) {
				return err
			}
			needSync = !confirmed
			continue
		}
		sent := time.Now()
		if err := s.commit(ctx, c); !errors.Is(err, ledger.ErrStale) {
			return err
		}
		if ctx.Err() != nil {
			return board.Errorf(board.Conflict, "other changes kept getting there first, so nothing was changed").Try("run it again")
		}
		confirmed = true
		// A refused commit costs the voters as much as any, so rivals spread out.
		time.Sleep(rand.N(1 + min(2*time.Since(sent), 50*time.Millisecond)))
	}
}

// current reports whether all that a change read is still so. If not, commits
// arrived between its reads, and it may have seen a state that never was.
func (s *Store) current(c *ledger.Change) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for read := range c.Reads() {
		if now, err := s.entry(read.Key); err == nil && now.Version != read.Version {
			return false
		}
	}
	return true
}

func (s *Store) newChange() *ledger.Change {
	return ledger.NewChange(func(key string) (ledger.Entry, error) {
		s.mu.RLock()
		defer s.mu.RUnlock()
		return s.entry(key)
	})
}

func (s *Store) commit(ctx context.Context, c *ledger.Change) error {
	sent := time.Now()
	revision, err := s.ledger.Commit(ctx, c)
	answered := err == nil || errors.Is(err, ledger.ErrStale)
	s.mu.Lock()
	if answered {
		s.contact.Refusal = nil
	} else if ctx.Err() == nil || time.Since(sent) > s.options.Silence { // not merely a caller that gave up
		s.contact.Refusal, s.contact.refused = err, sent
	}
	s.mu.Unlock()
	switch {
	case answered:
		_ = s.await(ctx, revision) // the answer stands even if the replica is slow
		return err
	case errors.Is(err, ledger.ErrFull), errors.Is(err, ledger.ErrDenied):
		return board.Errorf(board.LedgerUnavailable, "%v, so nothing was changed", err).Try("muster status")
	}
	s.options.Log.Debug("a commit got no answer", "cause", err)
	return board.Errorf(board.OutcomeUnknown, "the change was sent but not confirmed, and may yet be applied").
		Try("muster status, then look before you send it again")
}

// Hidden reports whether a key belongs to an import that is not published.
func (s *Store) Hidden(key board.Key) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.hides(key)
}

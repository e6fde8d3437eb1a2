package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
)

// builder fills a change from the replica. It may be called many times.
type builder = func(*ledger.Change) error

// Try builds a change from the replica and commits it, without asking the ledger about one that is refused
// or writes nothing. Whether it is applied or is [ledger.ErrStale], the replica shows why when Try returns.
func (s *Store) Try(ctx context.Context, build builder) error {
	c, build := s.newChange(), unlessSealed(build)
	if err := build(c); err != nil || c.Empty() {
		return err
	}
	return s.send(ctx, c, build)
}

// Update builds a change from the replica and commits it, and builds it again
// for as long as others get there first. If build refuses or writes nothing,
// that stands only once the ledger has confirmed what it read.
func (s *Store) Update(ctx context.Context, build builder) error {
	build = unlessSealed(build)
	return s.update(ctx, build, func(ctx context.Context, c *ledger.Change) error { return s.send(ctx, c, build) })
}

// Hurry lets every change from now on go ahead of the ledger's pacing, as those of a host that is stopping must.
func (s *Store) Hurry() { s.hurried.Store(true) }

func unlessSealed(build builder) builder {
	return func(c *ledger.Change) error {
		err := build(c)
		if err == nil && !c.Empty() && c.Sealed() {
			return board.Errorf(board.LedgerUnavailable, "the ledger is being moved, so nothing was changed").Try("run it again in a moment")
		}
		return err
	}
}

func (s *Store) send(ctx context.Context, c *ledger.Change, build builder) error {
	if s.train != nil {
		return s.train.ride(ctx, build, c.Urgent())
	}
	return s.commit(ctx, c)
}

func (s *Store) update(ctx context.Context, build builder, send func(context.Context, *ledger.Change) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.patience.update)
	defer cancel()
	confirmed := false
	for needSync := !s.Contact().InTouch; ; {
		if needSync {
			limited, cancel := context.WithTimeout(ctx, s.patience.away)
			err := s.Sync(limited)
			cancel()
			if err != nil {
				return board.Errorf(board.LedgerUnavailable, "%s cannot be reached, so nothing was changed", s.kind.Traits().Authority).Try("muster status")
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
		if err := send(ctx, c); !errors.Is(err, ledger.ErrStale) {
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
	return ledger.NewChange(s.kind, func(key string) (ledger.Entry, error) {
		s.mu.RLock()
		defer s.mu.RUnlock()
		return s.record(key)
	})
}

func (s *Store) commit(ctx context.Context, c *ledger.Change) error {
	if s.Fleet().Protocol > ledger.Speaks.Newest { // the lease is about to stop this host
		return board.Errorf(board.LedgerUnavailable, "the fleet has gone on to a later version than this host's, so nothing was changed").Try("ask another host")
	} else if s.hurried.Load() {
		c.Hurry()
	}
	sent, from := time.Now(), s.Revision()
	revision, err := s.ledger.Commit(ctx, c)
	if _, early := errors.AsType[*ledger.Early](err); early {
		return err
	}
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
		_ = s.await(ctx, revision)                     // the answer stands even if the replica is slow
		if err == nil || s.Archive().Horizon <= from { // or else the log that would prove an earlier try may be gone
			return err
		}
	case errors.Is(err, ledger.ErrFull), errors.Is(err, ledger.ErrUntaken), errors.Is(err, ledger.ErrDenied):
		return board.Errorf(board.LedgerUnavailable, "%v, so nothing was changed", err).Try("muster status")
	}
	s.options.Log.Debug("a commit got no answer", "cause", err)
	return board.Errorf(board.OutcomeUnknown, "the change was sent but not confirmed, and may yet be applied").
		Try("muster status, then look before you send it again")
}

// UpdateEach builds a part of a change for each of some items, in as few commits as will hold them.
func UpdateEach[T any](ctx context.Context, s *Store, items []T, build func(*ledger.Change, T) error) (err error) {
	for len(items) > 0 && err == nil {
		var rest []T
		err = s.Update(ctx, func(c *ledger.Change) error {
			for rest = items; len(rest) > 0 && (!c.Full() || len(rest) == len(items)); rest = rest[1:] {
				if err := build(c, rest[0]); err != nil {
					return err
				}
			}
			return nil
		})
		items = rest
	}
	return err
}

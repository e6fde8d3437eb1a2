// Package storetest provides stores over a ledger in memory, for tests of the code above them.
package storetest

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"muster/internal/ledger"
	"muster/store"
)

// Memory is a ledger that can be taken away, and can lose its answers.
type Memory struct {
	mu      sync.Mutex
	records map[string]ledger.Entry
	log     []ledger.Batch
	away    bool
	mute    bool
	changed chan struct{}
}

// New returns an empty ledger.
func New() *Memory {
	return &Memory{records: map[string]ledger.Entry{}, changed: make(chan struct{})}
}

// Replica returns a new store that follows the ledger until the test ends.
func (m *Memory) Replica(tb testing.TB) *store.Store {
	tb.Helper()
	s, err := store.Open(store.Options{Path: filepath.Join(tb.TempDir(), "db"), Silence: time.Hour, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		tb.Fatal(err)
	}
	s.Connect(m, ledger.Embedded)
	var following sync.WaitGroup
	following.Go(func() { _ = s.Run(tb.Context()) })
	tb.Cleanup(func() {
		following.Wait()
		_ = s.Close()
	})
	if err := s.Sync(tb.Context()); err != nil {
		tb.Fatal(err)
	}
	return s
}

// SetAway makes commits and syncs wait, or lets them go on.
func (m *Memory) SetAway(away bool) { m.update(func() { m.away = away }) }

// SetMute makes commits apply but never answer, or answer again.
func (m *Memory) SetMute(mute bool) { m.update(func() { m.mute = mute }) }

// Write stores entries with no guard, as a faulty writer might.
func (m *Memory) Write(entries ...ledger.Entry) { m.update(func() { m.write(entries) }) }

func (m *Memory) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	close(m.changed)
	m.changed = make(chan struct{})
}

func (m *Memory) write(entries []ledger.Entry) {
	revision := ledger.Revision(len(m.log) + 1)
	for i := range entries {
		entries[i].Version = revision
		if m.records[entries[i].Key] = entries[i]; entries[i].Value == nil {
			delete(m.records, entries[i].Key)
		}
	}
	m.log = append(m.log, ledger.Batch{Revision: revision, Entries: entries})
}

// await waits until ready, called under the lock, returns true.
func (m *Memory) await(ctx context.Context, ready func() bool) error {
	for {
		m.mu.Lock()
		ok, changed := ready(), m.changed
		m.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Commit implements [ledger.Ledger].
func (m *Memory) Commit(ctx context.Context, c *ledger.Change) (revision ledger.Revision, refusal error) {
	if _, err := m.Sync(ctx); err != nil {
		return 0, err
	}
	m.update(func() {
		for read := range c.Reads() {
			if m.records[read.Key].Version != read.Version {
				refusal = ledger.ErrStale
			}
		}
		if refusal == nil {
			m.write(c.Writes())
		}
		revision = ledger.Revision(len(m.log))
	})
	if err := m.await(ctx, func() bool { return !m.mute }); err != nil {
		return 0, err
	}
	return revision, refusal
}

// Sync implements [ledger.Ledger].
func (m *Memory) Sync(ctx context.Context) (revision ledger.Revision, err error) {
	err = m.await(ctx, func() bool {
		revision = ledger.Revision(len(m.log))
		return !m.away
	})
	return revision, err
}

// Follow implements [ledger.Ledger].
func (m *Memory) Follow(ctx context.Context, from ledger.Position, apply func(ledger.Batch) error) error {
	for after := from.Revision; ; {
		var batches []ledger.Batch
		if err := m.await(ctx, func() bool {
			batches = slices.Clone(m.log[min(int(after), len(m.log)):])
			return len(batches) > 0
		}); err != nil {
			return err
		}
		for _, b := range batches {
			if err := apply(b); err != nil {
				return err
			}
			after = b.Revision
		}
	}
}

package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/ledger/boltfile"
)

// lag is how long changes gather before they are written. The ledger has them
// already, so a crash within it loses nothing.
const lag = 250 * time.Millisecond

// state is all that the file holds besides records and events.
type state struct {
	Revision ledger.Revision      `json:"revision"`
	Op       string               `json:"op,omitempty"`
	Synced   time.Time            `json:"synced"`
	Counts   map[board.Status]int `json:"counts"` // of finished tickets
	Local    local                `json:"local"`
}

func (s *Store) load(tx *bbolt.Tx) error {
	var st state
	if sealed := tx.Bucket(metaBucket).Get(stateKey); sealed != nil {
		e, err := unseal(stateKey, sealed)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(e.Value, &st); err != nil {
			return err
		}
	}
	s.revision, s.op, s.contact.Last, s.local = st.Revision, st.Op, st.Synced, st.Local
	maps.Copy(s.counts, st.Counts)
	return tx.Bucket(hotBucket).ForEach(func(key, sealed []byte) error {
		e, err := unseal(key, sealed)
		if err == nil {
			_ = s.take(e, new(news)) // Quarantined lists it
		}
		return err
	})
}

func (s *Store) writeBehind(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-s.broken:
			return err
		case <-s.dirty:
		}
		select {
		case <-ctx.Done():
		case <-time.After(lag):
			_ = s.Flush() // Fault reports it
		}
	}
}

// Fault returns why the file cannot be written, or nil if it can.
func (s *Store) Fault() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.fault
}

// Flush writes everything so far to disk. What fails is kept, and tried again.
func (s *Store) Flush() error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	f := s.gather()
	err := boltfile.Guard(func() error { return s.db.Update(f.write) })

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		err = fmt.Errorf("cannot write %s: %w", s.options.Path, err)
		if s.fault == nil {
			s.options.Log.Error("this host takes no new work until its store can be written", "cause", err)
		}
		s.fault = err
		wake(s.dirty)
		return err
	}
	for _, e := range slices.Concat(f.hot, f.cold) {
		if s.pending[e.Key].Version == e.Version {
			delete(s.pending, e.Key)
		}
	}
	maps.DeleteFunc(s.dropped, func(op string, _ bool) bool { return f.dropped[op] })
	// New maps give back the room that a burst took.
	s.fault, s.pending, s.dropped, s.logs = nil, maps.Collect(maps.All(s.pending)), maps.Collect(maps.All(s.dropped)), slices.Clone(s.logs[len(f.logs):])
	return nil
}

// Ping returns once the replica can be read, and no write to its file is under way.
func (s *Store) Ping() {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	s.Revision()
}

// flush is one write to the file.
type flush struct {
	state     state
	hot, cold []ledger.Entry
	logs      []ledger.Entry
	dropped   map[string]bool
}

func (s *Store) gather() flush {
	s.mu.RLock()
	defer s.mu.RUnlock()
	finished := map[board.Status]int{board.Done: s.counts[board.Done], board.Canceled: s.counts[board.Canceled]}
	for _, t := range s.unsettled { // these are counted again as they are loaded
		finished[t.Status]--
	}
	f := flush{state: state{s.revision, s.op, s.contact.Last, finished, s.local.clone()}, logs: s.logs, dropped: maps.Clone(s.dropped)}
	for _, e := range s.pending {
		if e.Value != nil && s.isHot(e.Key) {
			f.hot = append(f.hot, e)
		} else {
			f.cold = append(f.cold, e)
		}
	}
	return f
}

func (f flush) write(tx *bbolt.Tx) error {
	hot, cold := tx.Bucket(hotBucket), tx.Bucket(coldBucket)
	if err := move(f.hot, cold, hot); err != nil {
		return err
	}
	if err := move(f.cold, hot, cold); err != nil {
		return err
	}
	if err := dropLogs(tx, f.dropped); err != nil {
		return err
	}
	if err := writeLogs(tx, slices.DeleteFunc(slices.Clone(f.logs), func(e ledger.Entry) bool { return f.dropped[e.Key] })); err != nil {
		return err
	}
	value, err := json.Marshal(f.state)
	if err != nil {
		return err
	}
	return tx.Bucket(metaBucket).Put(stateKey, seal(stateKey, ledger.Entry{Value: value}))
}

// move writes entries to one bucket and clears them from the other. It sorts
// them, because bbolt takes quadratic time over many keys out of order.
func move(entries []ledger.Entry, from, to *bbolt.Bucket) error {
	slices.SortFunc(entries, func(a, b ledger.Entry) int { return cmp.Compare(a.Key, b.Key) })
	to.FillPercent = 0.9
	for _, e := range entries {
		key := []byte(e.Key)
		err := from.Delete(key)
		if err == nil && e.Value == nil {
			err = to.Delete(key)
		} else if err == nil {
			err = to.Put(key, seal(key, e))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

package store

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"go.etcd.io/bbolt"

	"muster/internal/board"
	"muster/internal/ledger"
)

// apply takes in commits from the ledger. Readers see all of a batch or none of it.
func (s *Store) apply(b ledger.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	end := b.End()
	if b.Whole {
		var err error
		if b.Entries, err = s.difference(b); err != nil {
			return err
		}
	}
	var n news
	for _, e := range b.Entries { // an import's record hides its tickets even if it comes after them
		if kind, _ := ledger.Split(e.Key); kind == ledger.ImportKind && e.Value != nil {
			_ = s.take(e, &n)
		}
	}
	for _, e := range b.Entries {
		kind, _ := ledger.Split(e.Key)
		if kind == ledger.LogKind && e.Value == nil {
			s.dropped[e.Key] = true
			continue
		} else if kind == ledger.LogKind {
			s.logs = append(s.logs, e)
			continue
		}
		if kind == ledger.TicketKind && !s.isHot(e.Key) {
			if err := s.uncountFinished(e.Key); err != nil {
				return err
			}
		}
		if err := s.take(e, &n); err != nil {
			s.options.Log.Error("quarantined a record of the ledger", "key", e.Key, "cause", err)
		}
		s.pending[e.Key] = e
	}
	if err := s.cool(s.publish(&n)); err != nil {
		return err
	}
	s.revision, s.op = end.Revision, end.Op
	s.announce(n)
	wake(s.dirty)
	return nil
}

// cool has the next flush move some finished tickets, which were hot only while they were hidden.
// It reads them in one transaction, since every reader of the store waits meanwhile.
func (s *Store) cool(tickets []board.Key) error {
	if len(tickets) == 0 {
		return nil
	}
	return s.read(func(tx *bbolt.Tx) error {
		cursor := tx.Bucket(hotBucket).Cursor()
		for _, t := range tickets {
			name := string(ledger.TicketKey(t))
			if _, newer := s.pending[name]; newer {
				continue
			}
			if key, sealed := cursor.Seek([]byte(name)); string(key) == name {
				e, err := unseal(key, bytes.Clone(sealed))
				if err != nil {
					return err
				}
				s.pending[name] = e
			}
		}
		return nil
	})
}

// uncountFinished takes a ticket that is about to change out of the counts, if
// it is a finished one.
func (s *Store) uncountFinished(key string) error {
	old, err := s.entry(key)
	if t, _ := ledger.Decode[board.Ticket](old.Value); t != nil {
		s.counts[t.Status]--
	}
	return err
}

// difference turns a list of every record into the changes that lead to it.
func (s *Store) difference(whole ledger.Batch) (changes []ledger.Entry, err error) {
	had := map[string]ledger.Revision{}
	err = s.read(func(tx *bbolt.Tx) error {
		return eachStored(tx, func(e ledger.Entry) error {
			had[e.Key] = e.Version
			return nil
		})
	})
	for _, e := range slices.AppendSeq(slices.Clone(s.logs), maps.Values(s.pending)) {
		if had[e.Key] = e.Version; e.Value == nil {
			delete(had, e.Key)
		}
	}
	for _, e := range whole.Entries {
		if had[e.Key] != e.Version {
			changes = append(changes, e)
		}
		delete(had, e.Key)
	}
	slices.SortStableFunc(changes, func(a, b ledger.Entry) int { return cmp.Compare(a.Version, b.Version) })
	for key := range had {
		changes = append(changes, ledger.Entry{Key: key, Version: whole.Revision})
	}
	return changes, err
}

// entry returns a record, with no value and no version if there is none. The
// caller holds the lock.
func (s *Store) entry(key string) (ledger.Entry, error) {
	e, found := s.pending[key]
	if !found {
		err := s.read(func(tx *bbolt.Tx) (err error) {
			k := []byte(key)
			for _, name := range [][]byte{hotBucket, coldBucket} {
				if sealed := tx.Bucket(name).Get(k); sealed != nil {
					e, err = unseal(k, bytes.Clone(sealed))
					return err
				}
			}
			return nil
		})
		if err != nil {
			return ledger.Entry{}, err
		}
	}
	if e.Value == nil {
		return ledger.Entry{Key: key}, nil
	}
	return e, nil
}

// Revision is the last commit that the replica has.
func (s *Store) Revision() ledger.Revision {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.revision
}

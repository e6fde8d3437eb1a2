package store

import (
	"bytes"
	"iter"
	"maps"
	"slices"

	"go.etcd.io/bbolt"

	"muster/internal/board"
	"muster/internal/ledger"
)

// scanPage is how many stored tickets a scan reads before it lets a commit in.
const scanPage = 500

// Sifted is like OpenTickets with the finished ones that the ledger has too, each as of
// when it is reached. It may pass over a finished ticket that a sieve stops.
func (s *Store) Sifted(after board.Key, sieve *Sieve) iter.Seq[*board.Ticket] {
	return func(yield func(*board.Ticket) bool) {
		for from, last := after+1, s.LastKey(); from <= last; {
			keys, to := s.sift(from, last, sieve)
			for _, key := range keys {
				if t := s.Lookup(key); t != nil && !yield(t) {
					return
				}
			}
			from = to + 1
		}
	}
}

// sift returns the keys in the first page of a range, but for those on disk that a sieve stops, and where that page ends.
func (s *Store) sift(from, to board.Key, sieve *Sieve) (keys []board.Key, end board.Key) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_ = s.read(func(tx *bbolt.Tx) error { // damage stops the store
		cursor, last, read := tx.Bucket(coldBucket).Cursor(), []byte(ledger.TicketKey(to)), 0
		for key, value := cursor.Seek([]byte(ledger.TicketKey(from))); key != nil && bytes.Compare(key, last) <= 0; key, value = cursor.Next() {
			if _, newer := s.pending[string(key)]; !newer && sieve.Passes(value[min(sealSize, len(value)):]) {
				keys = append(keys, ledger.TicketAt(string(key)))
			}
			if read++; read == scanPage {
				to = ledger.TicketAt(string(key))
				break
			}
		}
		return nil
	})
	s.open.AscendRange(keyed{key: from}, keyed{key: to + 1}, func(t keyed) bool {
		keys = append(keys, t.key)
		return true
	})
	for name, e := range s.pending {
		if e.Value != nil {
			keys = append(keys, ledger.TicketAt(name))
		}
	}
	keys = slices.AppendSeq(keys, maps.Keys(s.unsettled))
	keys = slices.DeleteFunc(keys, func(key board.Key) bool { return key < from || key > to })
	slices.Sort(keys)
	return slices.Compact(keys), to
}

// Dump visits every record of the ledger as of one revision, which it returns. It holds
// the file's growth up meanwhile, so visit must be quick. A value is good only during its visit.
func (s *Store) Dump(visit func(ledger.Entry) error) (ledger.Revision, error) {
	s.mu.RLock()
	revision, newer, logs, dropped := s.revision, maps.Clone(s.pending), s.logs, maps.Clone(s.dropped)
	unlock := s.mu.RUnlock
	defer func() { unlock() }()
	for _, e := range logs {
		newer[e.Key] = e
	}
	err := s.read(func(tx *bbolt.Tx) error {
		unlock()
		unlock = func() {}
		return eachStored(tx, func(e ledger.Entry) error {
			if _, replaced := newer[e.Key]; replaced || dropped[e.Key] {
				return nil
			}
			return visit(e)
		})
	})
	for _, e := range newer {
		if err == nil && e.Value != nil && !dropped[e.Key] {
			err = visit(e)
		}
	}
	return revision, err
}

// eachStored visits every record and log in the file.
func eachStored(tx *bbolt.Tx, visit func(ledger.Entry) error) error {
	for _, name := range [][]byte{hotBucket, coldBucket, eventsBucket} {
		open := unseal
		if bytes.Equal(name, eventsBucket) {
			open = unsealLog
		}
		err := tx.Bucket(name).ForEach(func(key, sealed []byte) error {
			e, err := open(key, sealed)
			if err != nil {
				return err
			}
			return visit(e)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

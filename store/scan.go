package store

import (
	"bytes"
	"iter"
	"slices"

	"go.etcd.io/bbolt"

	"muster/internal/board"
	"muster/internal/ledger"
)

// scanPage is how many keys a scan reads before it lets a commit in.
const scanPage = 500

// AllTickets is like OpenTickets with the finished ones too, each as of when it is
// reached. It may pass over a finished ticket whose stored form lacks one of some
// words, in any letter case, and so saves decoding it. They must be in lower case.
func (s *Store) AllTickets(after board.Key, words ...string) iter.Seq[*board.Ticket] {
	var needles [][]byte
	for _, word := range words {
		// JSON writes some characters as escapes, and these never.
		if plain := !slices.ContainsFunc([]byte(word), func(c byte) bool { return (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '_' && c != '-' }); plain {
			needles = append(needles, []byte(word))
		}
	}
	return func(yield func(*board.Ticket) bool) {
		for from, last := after+1, s.LastKey(); from <= last; from += scanPage {
			for _, key := range s.sift(from, min(from+scanPage-1, last), needles) {
				if t := s.Lookup(key); t != nil && !yield(t) {
					return
				}
			}
		}
	}
}

// sift returns the keys in a range, but for those on disk that lack a needle.
func (s *Store) sift(from, to board.Key, needles [][]byte) (keys []board.Key) {
	lacking := map[board.Key]bool{}
	s.mu.RLock()
	defer s.mu.RUnlock()
	_ = s.read(func(tx *bbolt.Tx) error { // damage stops the store
		cursor, end := tx.Bucket(coldBucket).Cursor(), []byte(ledger.TicketKey(to))
		for key, value := cursor.Seek([]byte(ledger.TicketKey(from))); len(needles) > 0 && key != nil && bytes.Compare(key, end) <= 0; key, value = cursor.Next() {
			if _, newer := s.pending[string(key)]; !newer {
				text := bytes.ToLower(value[min(sealSize, len(value)):])
				lacking[ledger.TicketAt(string(key))] = slices.ContainsFunc(needles, func(needle []byte) bool { return !bytes.Contains(text, needle) })
			}
		}
		return nil
	})
	for key := from; key <= to; key++ {
		if !lacking[key] {
			keys = append(keys, key)
		}
	}
	return keys
}

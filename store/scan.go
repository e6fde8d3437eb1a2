package store

import (
	"bytes"
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"go.etcd.io/bbolt"

	"muster/internal/board"
	"muster/internal/ledger"
)

// scanPage is how many stored tickets a scan reads before it lets a commit in.
const scanPage = 500

// Sieve passes over stored JSON that cannot be wanted, which is far quicker than decoding it.
// What passes may still not be. Its zero value passes everything. It is not safe for concurrent use.
type Sieve struct {
	clues  []clue
	since  time.Time
	folded []byte // reused from one text to the next
}

// clue has its fields and texts folded.
type clue struct{ fields, texts [][]byte }

// Need asks for one of some texts, in any letter case, within the value of one of some fields at any depth.
// With no fields it may be anywhere, and with no texts nothing is asked.
func (s *Sieve) Need(fields []string, texts ...string) {
	var c clue
	for _, field := range fields {
		c.fields = append(c.fields, fold(nil, []byte(`"`+field+`":`)))
	}
	for _, text := range texts { // its longest part that JSON never writes with an escape stands for it
		parts := strings.FieldsFunc(text, func(r rune) bool { return r < ' ' || strings.ContainsRune("\"\\<>&\u2028\u2029\ufffd", r) })
		c.texts = append(c.texts, fold(nil, []byte(slices.MaxFunc(append(parts, ""), func(a, b string) int { return len(a) - len(b) }))))
	}
	if len(texts) > 0 {
		s.clues = append(s.clues, c)
	}
}

// Since asks for a field named time that is not before t.
func (s *Sieve) Since(t time.Time) { s.since = t }

// Passes reports whether some JSON may have all that has been asked for. A nil sieve passes it.
func (s *Sieve) Passes(text []byte) bool {
	if s == nil {
		return true
	} else if len(s.clues) > 0 {
		s.folded = fold(s.folded, text)
	}
	return !slices.ContainsFunc(s.clues, func(c clue) bool { return !c.in(s.folded) }) &&
		(s.since.IsZero() || anyValue(text, []byte(`"time":`), func(value []byte) bool {
			var t time.Time
			return t.UnmarshalJSON(bytes.TrimRight(value, ",")) != nil || !t.Before(s.since)
		}))
}

func (c clue) in(text []byte) bool {
	has := func(value []byte) bool {
		return slices.ContainsFunc(c.texts, func(wanted []byte) bool { return bytes.Contains(value, wanted) })
	}
	return has(text) && (c.fields == nil || slices.ContainsFunc(c.fields, func(field []byte) bool { return anyValue(text, field, has) }))
}

// anyValue reports whether a test holds of what comes between a field's name and the next name.
func anyValue(text, field []byte, test func(value []byte) bool) bool {
	for {
		_, rest, found := bytes.Cut(text, field)
		if !found {
			return false
		} else if text = rest; test(untilName(text)) {
			return true
		}
	}
}

// untilName cuts JSON at its first name. A quote after a letter ends a string, and only a name has a colon next.
func untilName(text []byte) []byte {
	for i := 2; i < len(text); i++ {
		if text[i] == ':' && text[i-1] == '"' && 'a' <= text[i-2] && text[i-2] <= 'z' {
			return text[:max(0, bytes.LastIndexByte(text[:i-1], '"'))]
		}
	}
	return text
}

// fold copies a text into a buffer without its letter case. It sets one bit in eight bytes at
// a time, which is many times faster than [bytes.ToLower], and also merges a few other bytes.
func fold(buffer, text []byte) []byte {
	const caseBits, highBits = 0x2020202020202020, 0x8080808080808080
	set := func(text []byte) (seen uint64) {
		buffer = append(append(buffer[:0], text...), make([]byte, 7)...)
		for rest := buffer; len(rest) >= 8; rest = rest[8:] {
			word := binary.LittleEndian.Uint64(rest)
			binary.LittleEndian.PutUint64(rest, word|caseBits)
			seen |= word
		}
		buffer = buffer[:len(text)]
		return seen
	}
	if set(text)&highBits != 0 { // it is not all ASCII
		set(bytes.ToLower(text))
	}
	return buffer
}

// AllTickets is Sifted for some words, which may be anywhere in a ticket.
func (s *Store) AllTickets(after board.Key, words ...string) iter.Seq[*board.Ticket] {
	sieve := new(Sieve)
	for _, word := range words {
		sieve.Need(nil, word)
	}
	return s.Sifted(after, sieve)
}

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

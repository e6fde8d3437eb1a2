package store

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"time"
)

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

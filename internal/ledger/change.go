package ledger

import (
	"crypto/rand"
	"fmt"
	"iter"
	"maps"

	"muster/internal/board"
)

// Change is a set of writes, to be applied only if every record read is still
// as it was. It is the ledger's door: a backend accepts nothing else, and the
// only way to put a ticket in one goes through the board's rules.
type Change struct {
	kind   Kind
	op     string
	read   func(key string) (Entry, error)
	reads  map[string]Entry
	writes map[string][]byte // nil deletes
	// The tickets among them, decoded. One that is deleted is nil.
	seen, written map[board.Key]*board.Ticket
	events        []board.Event
	size          int // bytes written
	hurried       bool
	whole         *Change // of which this is a part
}

// NewChange starts a change that reads records through read, which returns
// an Entry with no Value and no Version for one that does not exist, and with only a Value for an archived ticket.
func NewChange(kind Kind, read func(key string) (Entry, error)) *Change {
	return &Change{
		kind: kind, op: NewOp(), read: read, reads: map[string]Entry{}, writes: map[string][]byte{},
		seen: map[board.Key]*board.Ticket{}, written: map[board.Key]*board.Ticket{},
	}
}

// NewOp returns an operation id, which is also the key of its [Log].
func NewOp() string { return LogKind + "/" + rand.Text() }

// Get returns a record as the change would leave it, or nil if there is none.
// The change now depends on that answer.
func Get[T Record](c *Change, key Key[T]) (*T, error) {
	value, written := c.writes[string(key)]
	for whole := c.whole; !written && whole != nil; whole = whole.whole {
		value, written = whole.writes[string(key)]
	}
	if !written {
		entry, seen := c.reads[string(key)]
		if !seen {
			var err error
			if entry, err = c.read(string(key)); err != nil {
				return nil, err
			}
			c.reads[string(key)] = entry
		}
		value = entry.Value
	}
	if value == nil {
		return nil, nil
	}
	record, err := Decode[T](value)
	if err != nil {
		return nil, fmt.Errorf("the ledger's record %s is quarantined: %w", key, err)
	}
	return record, nil
}

// Put writes a record.
func Put[T Plain](c *Change, key Key[T], record *T) { c.write(string(key), Encode(record)) }

// Delete removes a record.
func Delete[T Plain](c *Change, key Key[T]) { c.write(string(key), nil) }

func (c *Change) write(key string, value []byte) {
	c.size += len(key) + len(value) - len(c.writes[key])
	c.writes[key] = value
}

// Part adds what build writes, unless build fails. What it read binds the
// change either way, so a commit also confirms the refusals within it.
func (c *Change) Part(build func(*Change) error) error {
	part := &Change{kind: c.kind, read: c.read, reads: c.reads, seen: c.seen, writes: map[string][]byte{}, written: map[board.Key]*board.Ticket{}, whole: c}
	if err := build(part); err != nil {
		return err
	}
	maps.Copy(c.writes, part.writes)
	maps.Copy(c.written, part.written)
	c.events, c.size = append(c.events, part.events...), c.size+part.size
	return nil
}

// Full reports whether the change has as much as one commit should carry.
func (c *Change) Full() bool {
	room := c.kind.Traits()
	return c.size >= room.bytes || len(c.reads)+len(c.writes) >= room.records
}

// Sealed reports whether a [Seal] forbids the change, which now depends on that answer.
func (c *Change) Sealed() bool {
	if _, own := c.writes[string(SealKey)]; own {
		return false
	}
	seal, err := Get(c, SealKey)
	return seal != nil || err != nil
}

// Hurry makes the change urgent, whatever it holds.
func (c *Change) Hurry() { c.hurried = true }

// Urgent reports whether the change goes ahead of a ledger's pacing. It does if failover waits on it: it
// changes a host, as a challenge and its answer do, or it frees or resumes a ticket whose run was lost.
func (c *Change) Urgent() bool {
	for key := range c.writes {
		if kind, _ := Split(key); kind == HostKind || kind == SealKind {
			return true
		}
	}
	for key, is := range c.written {
		if was := c.seen[key]; was != nil && is != nil && was.Fence != is.Fence && (was.LastRun().Outcome == board.Lost || is.LastRun().Outcome == board.Lost) {
			return true
		}
	}
	return c.hurried
}

// Tell adds events to the change.
func (c *Change) Tell(events ...board.Event) { c.events = append(c.events, events...) }

// Empty reports whether the change writes nothing.
func (c *Change) Empty() bool { return len(c.writes) == 0 }

// Op is the key that exists once, and only once, the change has been applied.
func (c *Change) Op() string { return c.op }

// Reads lists the records that must not have moved. Version 0 means absent.
func (c *Change) Reads() iter.Seq[Entry] { return maps.Values(c.reads) }

// Writes lists what a backend must write, Op included.
func (c *Change) Writes() []Entry {
	entries := make([]Entry, 0, len(c.writes)+1)
	for key, value := range c.writes {
		entries = append(entries, Entry{Key: key, Value: value})
	}
	return append(entries, Entry{Key: c.op, Value: Encode(&Log{Events: c.events})})
}

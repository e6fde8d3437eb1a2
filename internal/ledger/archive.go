package ledger

import (
	"fmt"
	"slices"
	"time"

	"muster/internal/board"
)

// Archive is how far finished work has left the ledger. Every change to the volumes or the logs rewrites it.
type Archive struct {
	Volumes int       `json:"volumes,omitempty"` // made so far, pruned ones included
	Horizon Revision  `json:"horizon,omitempty"` // the last commit whose log has been dropped
	Dropped time.Time `json:"dropped,omitzero"`  // the time of the last event that has
}

// Volume describes one file of finished tickets, which every host keeps a copy of. A ticket that the
// ledger lacks is read from the last volume that has it, and a change to it brings it back.
type Volume struct {
	Number   int       `json:"number"`
	Sum      string    `json:"sum"` // the file's SHA-256
	Size     int64     `json:"size"`
	Spans    []Span    `json:"spans"`
	Revision Revision  `json:"revision"` // it has all of their events up to this
	Newest   time.Time `json:"newest"`   // the last change to any of its tickets
}

// Span is the first and the last of some consecutive keys.
type Span [2]board.Key

// ArchiveKey is the key of the archive's record.
const ArchiveKey Key[Archive] = "archive"

// VolumeKind is the kind of a volume's key.
const VolumeKind = "volume"

// Key is the volume's place.
func (v *Volume) Key() Key[Volume] { return Key[Volume](fmt.Sprintf("%s/%09d", VolumeKind, v.Number)) }

// Add takes a key that is above all that the volume has.
func (v *Volume) Add(key board.Key) {
	if last := len(v.Spans) - 1; last >= 0 && v.Spans[last][1]+1 == key {
		v.Spans[last][1] = key
	} else {
		v.Spans = append(v.Spans, Span{key, key})
	}
}

// Has reports whether a ticket is in the volume.
func (v *Volume) Has(key board.Key) bool {
	_, found := slices.BinarySearchFunc(v.Spans, key, func(s Span, key board.Key) int { return int(min(max(key, s[0]), s[1]) - key) })
	return found
}

// Count is how many tickets it has.
func (v *Volume) Count() (n int) {
	for _, s := range v.Spans {
		n += int(s[1]-s[0]) + 1
	}
	return n
}

// EditArchive changes the archive's record.
func (c *Change) EditArchive(edit func(*Archive)) error {
	a, err := Get(c, ArchiveKey)
	if a == nil {
		a = &Archive{}
	}
	edit(a)
	Put(c, ArchiveKey, a)
	return err
}

// Shelve removes a finished ticket that a volume has, unless it has changed since.
func (c *Change) Shelve(v *Volume, copied *board.Ticket) error {
	stands, err := Get(c, v.Key())
	if stands == nil || !stands.Has(copied.Key) {
		return err
	}
	t, err := c.Ticket(copied.Key)
	if t != nil && t.Version == copied.Version && t.Status.Finished() {
		c.written[t.Key] = nil
		c.write(string(TicketKey(t.Key)), nil)
	}
	return err
}

// shelved reports whether a ticket that has been read came from a volume.
func (c *Change) shelved(key board.Key) bool {
	read := c.reads[string(TicketKey(key))]
	return read.Value != nil && read.Version == 0
}

// DropLog removes a commit's log. The archive's horizon must reach that commit in the same change.
func (c *Change) DropLog(op string) { c.write(op, nil) }

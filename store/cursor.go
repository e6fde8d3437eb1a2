package store

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"muster/internal/ledger"
)

// Cursor is a place in the fleet's history, just after one event. It is the same on every host.
type Cursor struct {
	Revision ledger.Revision
	Index    int
}

// EndOf is the cursor after all of a commit's events.
func EndOf(r ledger.Revision) Cursor { return Cursor{r, math.MaxInt} }

// ParseCursor reads a cursor, or a revision alone.
func ParseCursor(text string) (c Cursor, ok bool) {
	revision, index, within := strings.Cut(text, ".")
	r, err := strconv.ParseUint(revision, 10, 62)
	if c = EndOf(ledger.Revision(r)); err == nil && within {
		c.Index, err = strconv.Atoi(index)
	}
	return c, err == nil
}

func (c Cursor) String() string { return fmt.Sprintf("%d.%d", c.Revision, c.Index) }

// Before reports whether c is earlier than another.
func (c Cursor) Before(other Cursor) bool {
	return cmp.Or(cmp.Compare(c.Revision, other.Revision), cmp.Compare(c.Index, other.Index)) < 0
}

// Cursor is the place just after the event.
func (e Event) Cursor() Cursor { return Cursor{e.Revision, e.Index} }

package ledger

import (
	"cmp"

	"muster/internal/board"
	"muster/internal/board/project"
)

// Ticket returns a ticket as the change would leave it, or nil if there is none.
// The change now depends on that answer. The ticket is shared, and must not be changed.
func (c *Change) Ticket(key board.Key) (*board.Ticket, error) {
	if t, written := c.Written(key); written {
		return t, nil
	} else if t, seen := c.seen[key]; seen {
		return t, nil
	}
	t, err := Get(c, TicketKey(key))
	if err == nil && c.shelved(key) { // a later volume would have a later version
		_, err = Get(c, ArchiveKey)
	}
	if err == nil {
		c.seen[key] = t
	}
	return t, err
}

// Written returns a ticket, or nil for its deletion, if the change writes it.
func (c *Change) Written(key board.Key) (t *board.Ticket, written bool) {
	if t, written = c.written[key]; !written && c.whole != nil {
		return c.whole.Written(key)
	}
	return t, written
}

// Board is the tickets as a change reads them.
type Board struct {
	change *Change
	Err    error // why the first that could not be read could not
}

// Board returns a reader whose every answer binds the change.
func (c *Change) Board() *Board { return &Board{change: c} }

// Lookup implements [board.Tickets].
func (b *Board) Lookup(key board.Key) *board.Ticket {
	t, err := b.change.Ticket(key)
	b.Err = cmp.Or(b.Err, err)
	return t
}

// Status implements [board.Tickets].
func (b *Board) Status(key board.Key) board.Status {
	if t := b.Lookup(key); t != nil {
		return t.Status
	}
	return ""
}

// Project implements [board.Tickets].
func (b *Board) Project(name string) *project.Project {
	if name == "" {
		return nil
	}
	p, err := Get(b.change, ProjectKey(name))
	b.Err = cmp.Or(b.Err, err)
	return p
}

// Apply writes what some steps lead to, if the board's guards allow each of them,
// starting from the tickets as they are stored. Whatever the guards read binds the change.
func (c *Change) Apply(steps []board.Step) error {
	stored := c.Board()
	after := board.NewOverlay(stored)
	for _, step := range steps {
		if err := after.Take(step); err != nil || stored.Err != nil {
			return cmp.Or(stored.Err, err)
		}
	}
	for key, t := range after.Changed {
		c.written[key] = t
		c.write(string(TicketKey(key)), Encode(t))
	}
	return nil
}

// Unstage removes a ticket of the abandoned import that starts at first.
func (c *Change) Unstage(first, key board.Key) error {
	imp, err := Get(c, ImportKey(first))
	if err != nil {
		return err
	}
	if imp == nil || !imp.Abandoned || key < imp.First || key > imp.Last {
		return board.Errorf(board.Conflict, "%s is not part of an abandoned import", key)
	}
	c.written[key] = nil
	c.write(string(TicketKey(key)), nil)
	return nil
}

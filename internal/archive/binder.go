package archive

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/store"
)

// A volume is read whole to find one ticket, so it is kept small.
const (
	volumeTickets = 1000
	volumeBytes   = 4 << 20
)

// binder gathers tickets into volumes, and stores each as it fills.
type binder struct {
	*Archivist
	ctx     context.Context
	stays   bool            // the tickets stay where they are, and their volume counts as new
	read    ledger.Revision // before the first of the tickets was
	tickets []*board.Ticket
	lines   bytes.Buffer

	made    []*ledger.Volume
	reached ledger.Revision // by the events that it has taken
	err     error
}

func (a *Archivist) newBinder(ctx context.Context) *binder {
	return &binder{Archivist: a, ctx: ctx}
}

// add takes a ticket whose key is above the last, and reports whether all is well.
func (b *binder) add(t *board.Ticket) bool {
	if len(b.tickets) == 0 {
		b.read = b.Store.Revision()
	}
	entry := store.Archived{Key: t.Key, Ticket: t}
	if entry.Events, b.err = b.Store.History(0, t.Key); b.err != nil {
		return false
	}
	if n := len(entry.Events); n > 0 && entry.Events[n-1].Revision > b.read && !b.stays {
		return true // it has only just changed, and is for the next pass
	} else if n > 0 {
		b.reached = max(b.reached, entry.Events[n-1].Revision)
	}
	b.tickets = append(b.tickets, t)
	b.err = json.NewEncoder(&b.lines).Encode(entry)
	if len(b.tickets) == volumeTickets || b.lines.Len() > volumeBytes {
		b.err = b.bind()
	}
	return b.err == nil
}

// bind stores a volume of the tickets so far and lists it, and only then takes them out of the ledger.
func (b *binder) bind() error {
	if b.err != nil || len(b.tickets) == 0 {
		return b.err
	}
	tickets := b.tickets
	v, file := store.Pack(tickets, b.lines.Bytes())
	v.Revision = b.read
	if b.stays {
		v.Newest = time.Now()
	}
	b.tickets, b.made = nil, append(b.made, v)
	b.lines.Reset()
	if err := b.list(b.ctx, v, file, tickets); err != nil || b.stays {
		return err
	}
	return store.UpdateEach(b.ctx, b.Store, tickets, func(c *ledger.Change, t *board.Ticket) error { return c.Shelve(v, t) })
}

func (a *Archivist) list(ctx context.Context, v *ledger.Volume, file []byte, tickets []*board.Ticket) error {
	if err := a.spread(ctx, v, file); err != nil {
		return err
	}
	return a.Store.Update(ctx, func(c *ledger.Change) error {
		if err := c.EditArchive(func(a *ledger.Archive) { a.Volumes++; v.Number = a.Volumes }); err != nil {
			return err
		} else if slices.ContainsFunc(tickets, a.changed) {
			return board.Errorf(board.Conflict, "one of the tickets changed meanwhile").Try("run it again")
		}
		ledger.Put(c, v.Key(), v)
		c.Tell(board.Event{
			Name: board.ArchiveFilled, Time: time.Now(), Actor: board.HostActor(a.Node.Name), Host: a.Node.Name,
			Message: fmt.Sprintf("volume %d, tickets: %d", v.Number, len(tickets)),
		})
		return nil
	})
}

// changed keeps a volume from hiding a later version of a ticket in an earlier volume.
func (a *Archivist) changed(copied *board.Ticket) bool {
	t := a.Store.Lookup(copied.Key)
	return t == nil || t.Version != copied.Version
}

// Package archive keeps the ledger small. It moves finished tickets into volumes that every
// host copies, drops the logs that nothing needs any longer, and prunes the oldest volumes.
//
// A ticket leaves the ledger only once its volume is on two hosts and the ledger lists it. So a
// step that is cut short loses nothing: the ticket is merely archived again.
package archive

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/store"
)

// A volume is read whole to find one ticket, so it is kept small.
const (
	volumeTickets = 1000
	volumeBytes   = 4 << 20
)

// Archivist is one host's part in the archive.
type Archivist struct {
	Settings *config.Settings
	Node     *cluster.Node
	Store    *store.Store
	Log      *slog.Logger

	trouble atomic.Pointer[error]
}

// Trouble returns why this host's last pass failed, or nil.
func (a *Archivist) Trouble() error {
	if err := a.trouble.Load(); err != nil {
		return *err
	}
	return nil
}

// Run archives and prunes while that chore is this worker's, until ctx ends.
func (a *Archivist) Run(ctx context.Context) error {
	every := min(max(time.Second, min(a.Settings.ArchiveAfter, a.Settings.ArchiveFor)/16), time.Hour)
	for next, kept := (time.Time{}), 0; ctx.Err() == nil; {
		changed, began := a.Store.Changed(), time.Now()
		if a.Node.View().Chores().Owner("archive") != a.Node.Name || !a.Store.Contact().InTouch {
			a.trouble.Store(nil)
		} else if began.After(next) || a.excess() > kept+min(volumeTickets, a.Settings.KeepFinished/10) {
			before := a.excess()
			err := a.pass(ctx, began)
			if kept = 0; a.excess() == before { // open tickets need them all, so it is no use trying again yet
				kept = max(0, before)
			}
			if next = began.Add(every); err != nil && a.Trouble() == nil && ctx.Err() == nil {
				a.Log.Warn("finished tickets cannot be archived yet, and stay in the ledger", "cause", err)
			}
			if a.trouble.Store(&err); err != nil {
				next = began.Add(min(every, time.Minute))
			}
		}
		pause(ctx, nil, time.Second)
		pause(ctx, changed, min(every, time.Minute))
	}
	return ctx.Err()
}

func pause(ctx context.Context, changed <-chan struct{}, limit time.Duration) {
	select {
	case <-ctx.Done():
	case <-changed:
	case <-time.After(limit):
	}
}

// excess is how many more finished tickets the ledger has than it is to keep.
func (a *Archivist) excess() int {
	counts := a.Store.Counts()
	return counts[board.Done] + counts[board.Canceled] - a.Settings.KeepFinished
}

func (a *Archivist) pass(ctx context.Context, now time.Time) error {
	s := a.Settings
	reached, _, err := a.sweep(ctx, now.Add(-s.ArchiveAfter), s.ArchiveAfter/8)
	if err == nil {
		err = a.trim(ctx, reached, now)
	}
	return errors.Join(err, a.Prune(ctx, board.HostActor(a.Node.Name), Due(a.Store.Volumes(), now.Add(-s.ArchiveFor), s.ArchiveSpace)))
}

// Sweep archives the tickets that finished before a time, and returns the new volumes.
func (a *Archivist) Sweep(ctx context.Context, before time.Time) ([]*ledger.Volume, error) {
	reached, made, err := a.sweep(ctx, before, 0)
	if err == nil {
		err = a.trim(ctx, reached, time.Now())
	}
	return made, err
}

// Eligible lists what a sweep would take: the finished tickets that are past a time or past the count, and that no open one needs.
func (a *Archivist) Eligible(before time.Time, visit func(*board.Ticket) bool) {
	var needed map[board.Key]bool
	excess := a.excess()
	for t := range a.Store.AllTickets(0) {
		switch {
		case excess <= 0 && t.Created.After(before): // as all after it were
			return
		case !t.Status.Finished() || t.Unsettled() || excess <= 0 && t.Updated.After(before):
			continue
		case needed == nil:
			needed = a.needed()
		}
		if !needed[t.Key] {
			if excess--; !visit(t) {
				return
			}
		}
	}
}

// needed returns the tickets that are open, and those that they are judged by.
func (a *Archivist) needed() map[board.Key]bool {
	needed := map[board.Key]bool{}
	for t := range a.Store.Watched() {
		for _, key := range slices.Concat(t.After, t.Children, []board.Key{t.Key, t.Parent, t.ReviewKey, t.ConsultKey, t.Subject()}) {
			needed[key] = true
		}
	}
	for _, link := range a.Store.Unsettled() {
		needed[link.Ticket] = true
	}
	return needed
}

// sweep returns the last revision that it archived. It lets tickets gather until one is overdue by slack, which keeps volumes few.
func (a *Archivist) sweep(ctx context.Context, before time.Time, slack time.Duration) (reached ledger.Revision, made []*ledger.Volume, err error) {
	due := a.excess() > 0
	if !due {
		a.Eligible(before.Add(-slack), func(*board.Ticket) bool { due = true; return false })
	}
	if !due {
		return 0, nil, nil
	}
	var (
		tickets []*board.Ticket
		lines   bytes.Buffer
		read    = a.Store.Revision()
	)
	shelve := func() {
		v, file := store.Pack(tickets, lines.Bytes())
		v.Revision = read
		made, tickets, err = append(made, v), nil, a.shelve(ctx, v, file, tickets)
		lines.Reset()
	}
	a.Eligible(before, func(t *board.Ticket) bool {
		entry := store.Archived{Key: t.Key, Ticket: t}
		if entry.Events, err = a.Store.History(0, t.Key); err != nil {
			return false
		} else if n := len(entry.Events); n > 0 {
			reached = max(reached, entry.Events[n-1].Revision)
		}
		if tickets, err = append(tickets, t), json.NewEncoder(&lines).Encode(entry); err == nil && (len(tickets) == volumeTickets || lines.Len() > volumeBytes) {
			shelve()
		}
		return err == nil
	})
	if err == nil && len(tickets) > 0 {
		shelve()
	}
	return reached, made, err
}

// shelve stores a volume and lists it, and then takes its tickets out of the ledger.
func (a *Archivist) shelve(ctx context.Context, v *ledger.Volume, file []byte, tickets []*board.Ticket) error {
	if err := a.spread(ctx, v, file); err != nil {
		return err
	}
	err := a.Store.Update(ctx, func(c *ledger.Change) error {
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
	if err != nil {
		return err
	}
	return store.UpdateEach(ctx, a.Store, tickets, func(c *ledger.Change, t *board.Ticket) error { return c.Shelve(v, t) })
}

// changed keeps a volume from hiding a later version of a ticket in an earlier volume.
func (a *Archivist) changed(copied *board.Ticket) bool {
	t := a.Store.Lookup(copied.Key)
	return t == nil || t.Version != copied.Version
}

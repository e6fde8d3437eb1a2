package archive

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
	"muster/store"
)

// Due returns the oldest volumes: those that nothing has changed in since a time, and more until the rest fit a space.
// None goes before an older one, which may have an earlier version of the same ticket.
func Due(volumes []*ledger.Volume, before time.Time, space int64) []*ledger.Volume {
	for _, v := range volumes {
		space -= v.Size
	}
	for i, v := range volumes {
		if space >= 0 && !v.Newest.Before(before) {
			return volumes[:i]
		}
		space += v.Size
	}
	return volumes
}

// Retention returns the most that any worker wants kept, so that one with the defaults deletes nothing that another would keep.
func (a *Archivist) Retention() (r ownership.Retention) {
	v := a.Node.View()
	for _, name := range v.Raw.Names() {
		r = r.Or(v.Host(name).Retention)
	}
	if r.For == 0 || a.Node.Class == ownership.Worker {
		r = r.Or(ownership.Retention{For: a.Settings.ArchiveFor, Space: a.Settings.ArchiveSpace})
	}
	return r
}

// Fate says what a prune does with the tickets whose last copy is in a volume.
type Fate struct {
	*ledger.Volume
	Deleted *ledger.Volume // only its spans
	spared  []board.Key    // they are back in the ledger, or an open ticket needs them
}

// Fates judges some volumes, and leaves out any in which every ticket is spared.
func (a *Archivist) Fates(volumes []*ledger.Volume) (fates []Fate) {
	var needed map[board.Key]bool
	if len(volumes) > 0 {
		needed = a.needed()
	}
	for _, v := range volumes {
		f := Fate{Volume: v, Deleted: &ledger.Volume{Size: v.Size}}
		for _, span := range v.Spans {
			for key := span[0]; key <= span[1]; key++ {
				switch where, last := a.Store.Where(key); {
				case last == nil || last.Number != v.Number:
				case where == store.InLedger || needed[key]:
					f.spared = append(f.spared, key)
				default:
					f.Deleted.Add(key)
				}
			}
		}
		if len(f.spared) < v.Count() || a.Store.Shelf.Lacks(v) {
			fates = append(fates, f)
		}
	}
	return fates
}

// Prune deletes some volumes for the whole fleet. The tickets that are spared go into a new one first, with their histories.
func (a *Archivist) Prune(ctx context.Context, by board.Actor, fates []Fate) error {
	for _, f := range fates {
		lines, lost := a.Store.Shelf.Lines(f.Volume)
		if lost != nil && len(f.spared) > 0 && !by.Person() { // its copy may be on the way, so only a person can give it up
			return fmt.Errorf("volume %d has tickets that must be kept, and this host cannot read it: %w", f.Number, lost)
		} else if lost == nil {
			if err := a.spare(ctx, f.spared); err != nil {
				return err
			}
			if err := a.forget(ctx, f.Deleted, lines); err != nil {
				return err
			}
		}
		err := a.Store.Update(ctx, func(c *ledger.Change) error {
			if stands, err := ledger.Get(c, f.Key()); stands == nil {
				return err
			}
			ledger.Delete(c, f.Key())
			c.Tell(board.Event{Name: board.ArchivePruned, Time: time.Now(), Actor: by, Message: fmt.Sprintf("volume %d, tickets: %d", f.Number, f.Deleted.Count())})
			return c.EditArchive(func(*ledger.Archive) {})
		})
		if err != nil {
			return err
		}
		_ = os.Remove(a.Store.Shelf.Path(f.Sum)) // other hosts follow in a moment
	}
	return nil
}

func (a *Archivist) spare(ctx context.Context, keys []board.Key) error {
	b := a.newBinder(ctx)
	b.stays = true
	for _, key := range keys {
		if t, err := a.Store.Ticket(key); err != nil || !b.add(t) {
			return cmp.Or(err, b.err)
		}
	}
	return b.bind()
}

// forget frees the idempotency keys of some tickets.
func (a *Archivist) forget(ctx context.Context, deleted *ledger.Volume, lines map[board.Key][]byte) error {
	return store.UpdateEach(ctx, a.Store, slices.Collect(maps.Keys(lines)), func(c *ledger.Change, key board.Key) error {
		var entry struct {
			Ticket board.Spec `json:"ticket"`
		}
		if err := json.Unmarshal(lines[key], &entry); err != nil || entry.Ticket.IdempotencyKey == "" || !deleted.Has(key) {
			return err
		}
		filing, err := ledger.Get(c, ledger.FilingKey(entry.Ticket.IdempotencyKey))
		if filing != nil && filing.Ticket == key {
			ledger.Delete(c, ledger.FilingKey(entry.Ticket.IdempotencyKey))
		}
		return err
	})
}

package archive

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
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

// Prune deletes some volumes for the whole fleet. A ticket in them that an open one needs goes back to the ledger.
func (a *Archivist) Prune(ctx context.Context, by board.Actor, volumes []*ledger.Volume) error {
	for _, v := range volumes {
		if err := a.empty(ctx, v); err != nil {
			return err
		}
		err := a.Store.Update(ctx, func(c *ledger.Change) error {
			if stands, err := ledger.Get(c, v.Key()); stands == nil {
				return err
			}
			ledger.Delete(c, v.Key())
			c.Tell(board.Event{Name: board.ArchivePruned, Time: time.Now(), Actor: by, Message: fmt.Sprintf("volume %d, tickets: %d", v.Number, v.Count())})
			return c.EditArchive(func(*ledger.Archive) {})
		})
		if err != nil {
			return err
		}
		_ = os.Remove(a.Store.Shelf.Path(v.Sum)) // other hosts follow in a moment
	}
	return nil
}

// empty leaves nothing that depends on a volume.
func (a *Archivist) empty(ctx context.Context, v *ledger.Volume) error {
	lines, _ := a.Store.Shelf.Lines(v) // one that is lost must not be kept for ever
	needed := a.needed()
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(lines)), func(key board.Key) bool {
		_, last := a.Store.Where(key)
		return last == nil || last.Number != v.Number
	})
	return store.UpdateEach(ctx, a.Store, keys, func(c *ledger.Change, key board.Key) error {
		var entry struct {
			Ticket board.Spec `json:"ticket"`
		}
		if needed[key] {
			return c.Unshelve(key)
		} else if err := json.Unmarshal(lines[key], &entry); err != nil || entry.Ticket.IdempotencyKey == "" {
			return err
		}
		filing, err := ledger.Get(c, ledger.FilingKey(entry.Ticket.IdempotencyKey))
		if filing != nil && filing.Ticket == key {
			ledger.Delete(c, ledger.FilingKey(entry.Ticket.IdempotencyKey))
		}
		return err
	})
}

// trim drops the logs that nothing needs, of the commits up to a revision and of those past archive_after.
func (a *Archivist) trim(ctx context.Context, reached ledger.Revision, now time.Time) error {
	old, ancient := now.Add(-a.Settings.ArchiveAfter), now.Add(-a.Settings.ArchiveFor)
	reached = max(reached, a.Store.Horizon())
	var spent []ledger.Position
	for after, more := ledger.Revision(0), true; more; {
		commits, err := a.Store.Commits(after)
		if err != nil {
			return err
		}
		more = len(commits) > 0
		for _, c := range commits {
			if after = c.Revision; len(c.Events) > 0 && c.Events[0].Time.Before(old) {
				reached = max(reached, c.Revision)
			} else if len(c.Events) > 0 && c.Revision > reached {
				more = false
				break
			}
			if !slices.ContainsFunc(c.Events, func(e board.Event) bool { return a.wanted(e, c.Revision, ancient) }) {
				spent = append(spent, c.Position)
			}
		}
	}
	spent = slices.DeleteFunc(spent, func(p ledger.Position) bool { return p.Revision > reached })
	if !slices.ContainsFunc(spent, func(p ledger.Position) bool { return p.Revision > a.Store.Horizon() }) && len(spent) < volumeTickets {
		return nil // each trim leaves a log of its own, which must not call for another
	}
	return store.UpdateEach(ctx, a.Store, slices.Collect(slices.Chunk(spent, 40)), func(c *ledger.Change, some []ledger.Position) error {
		for _, p := range some {
			c.DropLog(p.Op)
		}
		return c.EditArchive(func(a *ledger.Archive) { a.Horizon = max(a.Horizon, some[len(some)-1].Revision) })
	})
}

// wanted reports whether the ledger is still the home of an event. Those of hosts and of the fleet stay for as long as the archive would keep them.
func (a *Archivist) wanted(e board.Event, at ledger.Revision, ancient time.Time) bool {
	if e.Ticket == 0 {
		return e.Time.After(ancient)
	}
	for key := max(e.Ticket, e.Through); key >= e.Ticket; key-- {
		if where, v := a.Store.Where(key); where != store.Pruned && (v == nil || v.Revision < at) {
			return true
		}
	}
	return false
}

package archive

import (
	"context"
	"slices"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/store"
)

// trim drops the logs that nothing needs, of the commits up to a revision and of those past archive_after.
func (a *Archivist) trim(ctx context.Context, reached ledger.Revision, now time.Time) error {
	old, ancient := now.Add(-a.Settings.ArchiveAfter), now.Add(-a.Retention().For)
	reached = max(reached, a.Store.Archive().Horizon)
	var spent []store.Commit
	for after, more := ledger.Revision(0), true; more; {
		commits, err := a.Store.Commits(after)
		if err != nil {
			return err
		}
		more = len(commits) > 0
		for _, c := range commits {
			after = c.Revision
			if len(c.Events) > 0 && c.Events[0].Time.Before(old) {
				reached = max(reached, c.Revision)
			} else if len(c.Events) > 0 && c.Revision > reached {
				more = false
				break
			}
			if !slices.ContainsFunc(c.Events, func(e board.Event) bool { return a.wanted(e, c.Revision, ancient) }) {
				c.Events = slices.Clone(c.Events[:min(1, len(c.Events))]) // for its time
				spent = append(spent, c)
			}
		}
	}
	spent = slices.DeleteFunc(spent, func(p store.Commit) bool { return p.Revision > reached })
	if !slices.ContainsFunc(spent, func(p store.Commit) bool { return p.Revision > a.Store.Archive().Horizon }) && len(spent) < volumeTickets {
		return nil // each trim leaves a log of its own, which must not call for another
	}
	return store.UpdateEach(ctx, a.Store, slices.Collect(slices.Chunk(spent, 40)), func(c *ledger.Change, some []store.Commit) error {
		return c.EditArchive(func(a *ledger.Archive) {
			for _, p := range some {
				c.DropLog(p.Op)
				a.Horizon = max(a.Horizon, p.Revision)
				if len(p.Events) > 0 && p.Events[0].Time.After(a.Dropped) {
					a.Dropped = p.Events[0].Time
				}
			}
		})
	})
}

// wanted reports whether the ledger is still the home of an event. Those of hosts and of the fleet stay for as long as the archive would keep them.
func (a *Archivist) wanted(e board.Event, at ledger.Revision, ancient time.Time) bool {
	if e.Ticket == 0 {
		return e.Time.After(ancient)
	}
	for key := max(e.Ticket, e.Through); key >= e.Ticket; key-- {
		if where, v := a.Store.Where(key); where != store.Pruned && (where != store.InArchive || v.Revision < at) {
			return true
		}
	}
	return false
}

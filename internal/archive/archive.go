// Package archive keeps the ledger small. It moves finished tickets into volumes that every
// host copies, drops the logs that nothing needs any longer, and prunes the oldest volumes.
//
// A ticket leaves the ledger only once its volume is on two hosts and the ledger lists it. So a
// step that is cut short loses nothing: the ticket is merely archived again.
package archive

import (
	"context"
	"errors"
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
	var (
		next time.Time // of the next pass
		kept int       // the excess that the last pass could do nothing about
	)
	for ctx.Err() == nil {
		changed, began := a.Store.Changed(), time.Now()
		if a.Node.View().Chores().Owner("archive") != a.Node.Name || !a.Store.Contact().InTouch {
			a.trouble.Store(nil)
		} else if began.After(next) || a.excess() > kept+min(volumeTickets, a.Settings.KeepFinished/10) {
			before := a.excess()
			err := a.pass(ctx, began)
			kept, next = 0, began.Add(every)
			if a.excess() == before { // open tickets need them all, so it is no use trying again yet
				kept = max(0, before)
			}
			if err != nil {
				next = began.Add(min(every, time.Minute))
			}
			if err != nil && a.Trouble() == nil && ctx.Err() == nil {
				a.Log.Warn("finished tickets cannot be archived yet, and stay in the ledger", "cause", err)
			}
			a.trouble.Store(&err)
		}
		ledger.Sleep(ctx, time.Second)
		ledger.Wait(ctx, changed, min(every, time.Minute))
	}
	return ctx.Err()
}

// excess is how many more finished tickets the ledger has than it is to keep.
func (a *Archivist) excess() int {
	counts := a.Store.Counts()
	return counts[board.Done] + counts[board.Canceled] - a.Settings.KeepFinished
}

func (a *Archivist) pass(ctx context.Context, now time.Time) error {
	s, keep := a.Settings, a.Retention()
	reached, _, err := a.sweep(ctx, now.Add(-s.ArchiveAfter), s.ArchiveAfter/8)
	if err == nil {
		err = a.trim(ctx, reached, now)
	}
	return errors.Join(err, a.Prune(ctx, board.HostActor(a.Node.Name), a.Fates(Due(a.Store.Volumes(), now.Add(-keep.For), keep.Space))))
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
	for t := range a.Store.Sifted(0, nil) {
		switch {
		case excess <= 0 && t.Created.After(before): // as all after it were
			return
		case !t.Status.Finished() || t.Unsettled() || excess <= 0 && t.Updated.After(before):
			continue
		case needed == nil:
			needed = a.needed()
		}
		if !needed[t.Key] {
			excess--
			if !visit(t) {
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
	b := a.newBinder(ctx)
	a.Eligible(before, b.add)
	err = b.bind()
	return b.reached, b.made, err
}

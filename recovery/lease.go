package recovery

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/runner/keeper"
	"muster/ownership"
	"muster/store"
)

// Work is what a lease gives leave to.
type Work interface {
	// Ping fails if the loop that starts and stops runs is stuck.
	Ping(ctx context.Context) error
	// Renew lets a boot claim and run tickets until the deadline.
	Renew(ctx context.Context, boot ownership.BootID, deadline keeper.Instant) error
	// End kills every run, and gives the results in hand a moment to land.
	End(ctx context.Context, why string) error
}

// Lease keeps this host in touch with the ledger. On a worker it also keeps the
// host's record true, answers challenges, and gives the work its leave to run.
type Lease struct {
	Settings *config.Settings
	Node     *cluster.Node
	Store    *store.Store
	Work     Work // nil on a host that runs nothing
	Home     ownership.Home
	Agents   []string
	Log      *slog.Logger
	// Fault returns why this host should take no work, or "".
	Fault func() string

	tenure Tenure

	turns   atomic.Int64 // of the loop
	ready   atomic.Bool
	renewed atomic.Pointer[ownership.BootID] // boot, for other goroutines
}

// Ready reports whether the last beat went well, and the ledger can be read and written.
func (l *Lease) Ready() bool {
	contact := l.Store.Contact()
	return l.ready.Load() && contact.InTouch && contact.Refusal == nil
}

// Ping returns once the lease has begun another beat, whether or not the last went well.
func (l *Lease) Ping(ctx context.Context) {
	for turns := l.turns.Load(); l.turns.Load() == turns && ctx.Err() == nil; {
		time.Sleep(l.Settings.Grace / beats)
	}
}

// Run beats until ctx ends, or until this daemon may not go on.
func (l *Lease) Run(ctx context.Context) error {
	s := l.Settings
	l.tenure = Tenure{Home: l.Home, RestoreHold: s.RestoreHold, Offer: ownership.Offer{
		Version: config.Version(), Speaks: ledger.Speaks, Slots: s.Slots, Labels: s.Labels, Agents: l.Agents, CanVote: s.Voter, Grace: s.Grace,
		Retention: ownership.Retention{For: s.ArchiveFor, Space: s.ArchiveSpace},
	}}
	for failing := false; ctx.Err() == nil; {
		changed, next := l.Store.HostsChanged(), time.After(l.tenure.Beat())
		l.turns.Add(1)
		err := l.beat(ctx)
		if final(err) {
			return err
		}
		if errors.Is(err, ledger.ErrStale) || errors.Is(err, errAgain) {
			continue
		}
		l.ready.Store(err == nil)
		if err != nil && !failing && ctx.Err() == nil {
			l.Log.Warn("this host is not ready, and nothing runs here until it is", "cause", err)
		} else if err == nil && failing {
			l.Log.Info("ready again")
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-changed:
		case <-next:
		}
	}
	return ctx.Err()
}

// final reports whether a beat has shown that this daemon may not go on.
func final(err error) bool {
	return errors.Is(err, ErrTwin) || errors.Is(err, ledger.ErrDenied) || errors.Is(err, ledger.ErrRewound) ||
		err != nil && board.AsError(err).Code == board.Incompatible
}

// errAgain asks for another beat at once, because this one changed the record that it read.
var errAgain = errors.New("beat again")

func (l *Lease) beat(parent context.Context) error {
	ctx, cancel := context.WithTimeout(parent, l.Settings.Grace/2)
	defer cancel()
	sent := keeper.Now()
	if err := l.Store.Sync(ctx); err != nil {
		return fmt.Errorf("the ledger cannot be reached: %w", err)
	}
	if err := cmp.Or(l.Node.Establish(ctx), l.Node.Agree(ctx)); err != nil {
		return err
	}
	self := l.Store.Host(l.Node.Name)
	switch {
	case self == nil:
		return errors.New("the ledger has no readable record of this host")
	case self.Phase == ownership.Removed || self.ID() != l.Node.ID():
		return ledger.ErrDenied
	case l.Work == nil:
		return nil
	}
	switch duty, err := l.tenure.Judge(self); {
	case err != nil:
		return err
	case duty == Outwait:
		return l.outwait(ctx, self)
	case duty == Keep:
		return l.keep(ctx, sent)
	case duty == Renounce:
		if l.tenure.began {
			l.Log.Warn("the fleet has expired this host; killing its runs before it rejoins")
		}
		if err := l.Work.End(parent, l.Node.Name+" expired"); err != nil {
			return err
		}
		l.tenure.Reboot(ownership.BootID(rand.Text()[:12]))
	}
	return l.begin(parent)
}

func (l *Lease) keep(ctx context.Context, sent keeper.Instant) error {
	l.renewed.Store(new(l.tenure.boot))
	if err := l.Work.Ping(ctx); err != nil {
		return fmt.Errorf("this host's work is stuck: %w", err)
	}
	if err := l.editSelf(ctx, func(h *ownership.Host, tell cluster.Tell) { l.tenure.Update(h, l.condition(), tell) }); err != nil {
		return err
	}
	lasts, granted := l.tenure.Leave(l.Store.Host(l.Node.Name))
	if !granted {
		return errAgain
	}
	if err := l.Work.Renew(ctx, l.tenure.boot, sent+keeper.Instant(lasts)); err != nil {
		return err
	}
	l.Node.Beat()
	return nil
}

func (l *Lease) begin(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, l.Settings.Grace/2)
	defer cancel()
	return cmp.Or(l.editSelf(ctx, func(h *ownership.Host, tell cluster.Tell) { l.tenure.Start(h, l.condition(), tell) }), errAgain)
}

func (l *Lease) outwait(ctx context.Context, last *ownership.Host) error {
	due, err := l.tenure.Outwait(last, l.Store.Contact().Since, time.Now())
	for _, a := range due {
		err = l.editSelf(ctx, func(h *ownership.Host, tell cluster.Tell) { a.Apply(h, tell) })
	}
	return cmp.Or(err, errors.New("its last boot was in another directory, or before the machine restarted, and has a grace period to show that it still runs"))
}

func (l *Lease) condition() Condition {
	return Condition{Now: time.Now(), Addr: l.Node.Address(), Fault: l.Fault(), CleanStop: l.Store.CleanStop()}
}

func (l *Lease) logChange(event board.EventName, message string) {
	switch event {
	case board.HostAnswered:
		l.Log.Warn("answered a challenge; if these go on, check that gossip can reach this host", "address", l.Node.Address())
	case board.HostSidelined:
		l.Log.Error("this host is sidelined", "cause", message)
	default:
		l.Log.Debug(string(event), "what", message)
	}
}

func (l *Lease) editSelf(ctx context.Context, edit func(*ownership.Host, cluster.Tell)) error {
	return l.Store.Try(ctx, func(c *ledger.Change) error {
		return cluster.EditHost(c, l.Node.Name, board.HostActor(l.Node.Name), func(h *ownership.Host, tell cluster.Tell) error {
			if h.Phase != ownership.Removed && h.ID() == l.Node.ID() {
				edit(h, func(event board.EventName, message string) {
					l.logChange(event, message)
					tell(event, message)
				})
			}
			return nil
		})
	})
}

// MarkCleanStop remembers that this boot is ending on purpose, so that the next
// has no hold even if the ledger cannot be told.
func (l *Lease) MarkCleanStop() {
	if boot := l.renewed.Load(); boot != nil {
		l.Store.SetCleanStop(*boot)
	}
}

// Announce records that this boot is stopping or has stopped. Stopped lets
// others free its tickets, so its runs must be dead.
func (l *Lease) Announce(ctx context.Context, phase ownership.Phase) error {
	renewed := l.renewed.Load()
	if renewed == nil {
		return nil
	}
	boot := *renewed
	for {
		err := l.editSelf(ctx, func(h *ownership.Host, tell cluster.Tell) {
			switch {
			case !h.In(boot):
			case phase == ownership.Stopping:
				tell(board.HostStopping, "is handing its work over")
			default:
				tell(board.HostStopped, "stopped cleanly")
			}
			h.Phase = phase
		})
		if !errors.Is(err, ledger.ErrStale) {
			return err
		}
	}
}

package scheduler

import (
	"context"
	"sync"
	"time"

	"muster/cluster"
	"muster/internal/board"
	"muster/store"
)

const (
	// sweep is how often a planner starts again from the whole board, in case a change was missed.
	sweep = time.Minute
	// afterFailure keeps a change that cannot be written from being tried in a spin.
	afterFailure = 500 * time.Millisecond
)

// planner keeps what it needs of the board, and acts on that. Its loop makes one call at a time.
type planner interface {
	rebuild()
	refresh(board.Key)
	// pass starts what is due, and returns how long its plan holds if nothing changes.
	pass(ctx context.Context, now time.Time) time.Duration
}

// loop gives a planner one pass for all that has happened since its last.
type loop struct {
	calls   chan func()
	actions sync.WaitGroup

	busy    sync.Mutex // held while the planner is in use
	changes *store.Subscription
}

func newLoop() *loop { return &loop{calls: make(chan func(), maxActing)} }

func (l *loop) run(ctx context.Context, n *cluster.Node, s *store.Store, p planner) error {
	defer l.actions.Wait()
	changes := s.Subscribe()
	defer changes.Close()
	for sweeps, alarm, first := time.Tick(sweep), time.NewTimer(sweep), p.rebuild; ; {
		fleetChanged := n.Changed()
		l.busy.Lock()
		first()
		for range len(l.calls) {
			(<-l.calls)()
		}
		for key := range changes.Take() {
			p.refresh(key)
		}
		alarm.Reset(p.pass(ctx, time.Now()))
		l.changes, first = changes, func() {}
		l.busy.Unlock()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case first = <-l.calls:
		case <-changes.Wake:
		case <-fleetChanged:
		case <-alarm.C:
		case <-sweeps:
			first = p.rebuild
		}
	}
}

// ifIdle calls f between passes, if the planner has seen every change. It never waits.
func (l *loop) ifIdle(f func()) {
	if l.busy.TryLock() {
		defer l.busy.Unlock()
		if l.changes != nil && l.changes.Empty() {
			f()
		}
	}
}

// act runs an action beside the loop, and then what that returns within it.
func (l *loop) act(ctx context.Context, action func() (then func())) {
	l.actions.Go(func() { l.call(ctx, action()) })
}

func (l *loop) call(ctx context.Context, f func()) {
	select {
	case l.calls <- f:
	case <-ctx.Done():
	}
}

// stir asks for a pass, and never waits.
func (l *loop) stir() {
	select {
	case l.calls <- func() {}:
	default: // so one is due already
	}
}

// Ping returns once the loop has come round.
func (l *loop) Ping(ctx context.Context) {
	reached := make(chan struct{})
	l.call(ctx, func() { close(reached) })
	select {
	case <-reached:
	case <-ctx.Done():
	}
}

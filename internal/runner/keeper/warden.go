package keeper

import (
	"context"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"muster/internal/runner/proctree"
)

// tick is how often deadlines are checked. A timer would not do: it misses a suspend.
const tick = 100 * time.Millisecond

// Instant is a reading of a clock that counts suspend, is never set back, and
// is the same for every process on the machine.
type Instant time.Duration

// Now reads that clock.
func Now() Instant {
	var t unix.Timespec
	_ = unix.ClockGettime(clock, &t) // it fails only for a clock that does not exist
	return Instant(t.Nano())
}

// warden keeps a host's runs frozen whenever its lease has lapsed.
type warden struct {
	runs proctree.Set

	mu       sync.Mutex
	deadline Instant
	lapsed   Instant // in all, so far
	frozen   bool
	live     int          // runs
	ticker   *time.Ticker // stopped while there are none, so that an idle host sleeps
}

func newWarden(runs proctree.Set) *warden {
	w := &warden{runs: runs, ticker: time.NewTicker(tick)}
	w.ticker.Stop()
	return w
}

// count notes that a run is about to start, or with -1 that one is dead.
func (w *warden) count(change int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.live += change; w.live == 0 {
		w.ticker.Stop()
	} else if w.live == change {
		w.ticker.Reset(tick)
	}
}

func (w *warden) idle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.live == 0
}

func (w *warden) until() Instant {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.deadline
}

func (w *warden) renew(deadline Instant) {
	w.mu.Lock()
	if now := Now(); deadline > w.deadline && deadline > now {
		w.lapsed += max(0, now-w.deadline)
		w.deadline = deadline
	}
	w.mu.Unlock()
	w.enforce()
}

// leased returns whether the lease holds, and a clock that runs only while it does.
func (w *warden) leased() (bool, time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := Now()
	return now < w.deadline, time.Duration(min(now, w.deadline) - w.lapsed)
}

func (w *warden) enforce() {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.deadline == 0: // nothing can have started
	case Now() >= w.deadline:
		w.frozen = true
		w.runs.Freeze() // every time, for a run that was starting as the lease lapsed
	case w.frozen:
		w.frozen = false
		w.runs.Signal(syscall.SIGCONT)
	}
}

func (w *warden) watch(ctx context.Context) {
	defer w.ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.ticker.C:
			w.enforce()
		}
	}
}

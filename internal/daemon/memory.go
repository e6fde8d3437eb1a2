package daemon

import (
	"context"
	"log/slog"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"muster/internal/ledger"
	"muster/internal/runner/proctree"
)

const (
	// idleGCPercent keeps the little garbage of an idle host from doubling its heap.
	idleGCPercent = 12
	// headroom bounds a busy host's garbage. What lasts is scattered among
	// it, so the pages that it has touched can never all be given back.
	headroom = 24 << 20
)

// limitMemory has garbage collected sooner as the daemon nears its limit on data, or else its cgroup's on memory.
func limitMemory(log *slog.Logger) {
	dataLimit := func() (uint64, error) {
		var limit syscall.Rlimit
		if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &limit); err != nil || limit.Cur >= math.MaxInt64 {
			return 0, memlimit.ErrNoLimit
		}
		return limit.Cur, nil
	}
	// The rest is for what is allocated during a collection, and for gaps in the heap.
	if _, err := memlimit.Set(memlimit.WithRatio(0.8), memlimit.WithProvider(memlimit.ApplyFallback(dataLimit, memlimit.FromCgroup))); err != nil {
		log.Debug("no limit on memory was found", "cause", err)
	}
}

func busyGCPercent() int {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	return min(100, max(30, int(100*headroom/(1+live[0].Value.Uint64()))))
}

// tendMemory gives back the memory of a burst once the fleet has gone quiet. An idle
// Go program would keep its heap for minutes, and the pages of its mapped files for ever.
func (d *daemon) tendMemory(ctx context.Context) error {
	const quiet = 5 * time.Second
	for before := ledger.Revision(-1); ctx.Err() == nil; {
		changed := d.store.Changed()
		if now := d.store.Revision(); now != before || !d.store.Contact().InTouch { // finding the ledger is work too
			before = now
		} else {
			d.rest(ctx, changed)
		}
		debug.SetGCPercent(busyGCPercent())
		ledger.Sleep(ctx, quiet)
	}
	return nil
}

func (d *daemon) rest(ctx context.Context, until <-chan struct{}) {
	debug.SetGCPercent(idleGCPercent)
	debug.FreeOSMemory()
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1) // handing heartbeats between threads is most of an idle host's work
		defer runtime.SetDefaultGOMAXPROCS()
	}
	d.store.Pin(func(storeFile string) {
		d.authority.Pin(func(ledgerFile string) { proctree.ShedPages(storeFile, ledgerFile) })
	})
	select {
	case <-ctx.Done():
	case <-until:
	}
}

package daemon

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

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
		if now := d.store.Revision(); now != before {
			before = now
		} else {
			d.rest(ctx, changed)
		}
		debug.SetGCPercent(busyGCPercent())
		select {
		case <-ctx.Done():
		case <-time.After(quiet):
		}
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

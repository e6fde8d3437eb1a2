package daemon

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"muster/internal/ledger"
	"muster/internal/runner/proctree"
)

// idleGCPercent keeps the little garbage of an idle host from doubling its heap.
const idleGCPercent = 12

// shrinkWhenIdle gives back the memory of a burst once the fleet has gone quiet. An idle
// Go program would keep its heap for minutes, and the pages of its mapped files for ever.
func (d *daemon) shrinkWhenIdle(ctx context.Context) error {
	const quiet = 5 * time.Second
	for {
		for before := ledger.Revision(-1); before != d.store.Revision(); {
			before = d.store.Revision()
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(quiet):
			}
		}
		changed := d.store.Changed()
		busyGCPercent := debug.SetGCPercent(idleGCPercent)
		debug.FreeOSMemory()
		chosen := os.Getenv("GOMAXPROCS") != ""
		if !chosen {
			runtime.GOMAXPROCS(1) // handing heartbeats between threads is most of an idle host's work
		}
		d.store.Pin(func(storeFile string) {
			d.council.Pin(func(ledgerFile string) { proctree.ShedPages(storeFile, ledgerFile) })
		})
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
		if debug.SetGCPercent(busyGCPercent); !chosen {
			runtime.SetDefaultGOMAXPROCS()
		}
	}
}

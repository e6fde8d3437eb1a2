package keeper

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"muster/internal/runner/proctree"
)

// Main is the keeper process. It takes orders on standard input until the
// daemon closes it or dies, and then kills every run.
func Main() int {
	// Only the daemon decides when to stop. Catching these, where ignoring them
	// would be inherited, leaves runs with the usual defaults.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	orders := json.NewDecoder(os.Stdin)
	var first order
	if orders.Decode(&first) != nil || first.Host == 0 {
		fmt.Fprintln(os.Stderr, "muster: the keeper is started by muster up")
		return 2
	}
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		fmt.Fprintln(os.Stderr, "muster:", err)
		return 1
	}
	k := &process{
		nothing: nothing,
		host:    first.Host, warden: newWarden(proctree.OfHost(first.Host, os.Getpid())),
		reports: json.NewEncoder(os.Stdout), runs: map[string]*run{},
	}
	k.idle = time.AfterFunc(time.Hour, func() { // most of its memory is what start-up and the last runs touched
		k.idle.Reset(time.Minute) // before the runtime's own collection, which would bring the pages back
		debug.FreeOSMemory()
		proctree.ShedPages()
	})
	k.idle.Reset(0)
	ctx, stop := context.WithCancel(context.Background())
	k.done.Go(func() { k.warden.watch(ctx) })
	for {
		var o order
		if orders.Decode(&o) != nil {
			break
		}
		k.obey(ctx, o)
	}
	stop()
	k.warden.runs.Kill()
	k.done.Wait()
	return 0
}

// process is the keeper's state.
type process struct {
	host     proctree.Tag
	warden   *warden
	launched uint64
	kills    killCount
	nothing  *os.File // the input of most runs
	idle     *time.Timer
	done     sync.WaitGroup

	reporting sync.Mutex
	reports   *json.Encoder

	mu   sync.Mutex
	runs map[string]*run
}

// obey never waits for the daemon or for a run, so the next order is always read.
func (k *process) obey(ctx context.Context, o order) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if o.Renew != 0 {
		k.warden.renew(o.Renew)
	}
	switch {
	case o.Launch != nil:
		k.launched++
		r := newRun(ctx, *o.Launch, k.host.Run(k.launched), k)
		k.runs[r.Name] = r
		k.warden.count(1)
		k.done.Go(func() {
			exit := r.execute()
			k.warden.count(-1)
			k.idle.Reset(10 * time.Second)
			k.mu.Lock()
			delete(k.runs, r.Name)
			k.mu.Unlock()
			k.report(report{Exit: &exit})
		})
	case o.Renew != 0:
		k.done.Go(func() { k.report(report{}) })
	case k.runs[o.Stop] != nil:
		k.runs[o.Stop].stop()
	case k.runs[o.Kill] != nil:
		k.runs[o.Kill].kill()
	}
}

func (k *process) report(r report) {
	k.reporting.Lock()
	defer k.reporting.Unlock()
	_ = k.reports.Encode(r) // if the daemon is gone, its end of standard input is too
}

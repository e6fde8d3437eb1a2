package daemon

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"time"

	"muster/config"
	"muster/internal/health/alerts"
	"muster/internal/health/watchdog"
)

// restartedVariable carries an episode through a restart, with no need of the disk.
const restartedVariable = "RESTARTED_BY_MUSTER"

// origin is how this process was started, to start it again the same way.
type origin struct{ binary, dir string }

func (d *daemon) newWatchdog() *watchdog.Watchdog {
	w := &watchdog.Watchdog{Limit: d.Settings.Limits.Stuck, Mode: d.Settings.Repairs.Restart, Act: d.unstick}
	if finding := os.Getenv(restartedVariable); finding != "" {
		w.Restarted = true
		_ = os.Unsetenv(restartedVariable)
		go d.Log.Warn("the watchdog has restarted this daemon", "why", finding)
	}
	w.Watch("the store", func(context.Context) { d.store.Ping() })
	w.Watch("following the ledger", func(ctx context.Context) { _ = d.store.Await(ctx, d.store.KeepsUp()) })
	w.Watch("the view of the fleet", func(context.Context) { d.node.View() })
	w.Watch("the lease", func(ctx context.Context) { d.lease.Ping(ctx) })
	return w
}

func (d *daemon) unstick(act watchdog.Act, finding string) {
	s := d.Settings
	switch act {
	case watchdog.Restart:
		briefly(d.dumpStacks, func() { d.Log.Error("the watchdog is restarting this daemon", "why", finding) })
		_ = os.Chdir(d.origin.dir)
		// The keeper's pipe closes with this, and so it kills the runs.
		err := syscall.Exec(d.origin.binary, os.Args, append(os.Environ(), restartedVariable+"="+finding))
		briefly(func() { d.Fatal(fmt.Errorf("the daemon is stuck, and cannot be started again: %w", err)) })
		os.Exit(1)
	case watchdog.Escalate:
		outcome := "a restart has not mended it, so there will be no other"
		if s.Repairs.Restart == config.Shadow {
			outcome = "repair_restart is in shadow, so it was not restarted"
		}
		alert := d.alert("watchdog", finding+"; "+outcome, "see "+filepath.Join(s.DataDir, stacksFile)+", check that host's disk and log, and restart it")
		briefly(d.dumpStacks, func() { d.Log.Error("this daemon is stuck", "why", alert.Message, "try", alert.Hint) }, func() {
			for wait := 5 * time.Second; alerts.Direct(d.trouble, s, d.node.Fleet(), alert) != nil && d.trouble.Err() == nil; wait = min(2*wait, time.Hour) {
				time.Sleep(wait)
			}
		})
	default:
		briefly(func() { d.Log.Info("the daemon has been making progress, so the watchdog may restart it again") })
	}
}

const stacksFile = "stuck.txt"

func (d *daemon) dumpStacks() {
	var stacks strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 2)
	_ = os.WriteFile(filepath.Join(d.Settings.DataDir, stacksFile), []byte(stacks.String()), 0o600)
}

// briefly does some things at once, and leaves behind any that take more than a moment.
func briefly(deeds ...func()) {
	var doing sync.WaitGroup
	for _, deed := range deeds {
		doing.Go(deed)
	}
	done := make(chan struct{})
	go func() {
		doing.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(time.Second):
	}
}

package daemon

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"muster/internal/ledger"
)

// notify tells systemd that the host has started, and then that its process still runs. A part that is
// stuck is for the watchdog, which restarts it only once. systemd is for a process that is stuck as a whole.
func (d *daemon) notify(ctx context.Context) error {
	sent, _ := systemd.SdNotify(false, systemd.SdNotifyReady)
	limit, _ := systemd.SdWatchdogEnabled(false)
	for sent && limit > 0 && ctx.Err() == nil {
		_, _ = systemd.SdNotify(false, systemd.SdNotifyWatchdog+"\nSTATUS="+cmp.Or(d.watchdog.Stuck(), "making progress"))
		ledger.Sleep(ctx, limit/10)
	}
	return nil
}

// stayAwake keeps a Mac from sleeping for idleness while it has runs. A closed lid still puts it to sleep.
func (d *daemon) stayAwake(ctx context.Context) error {
	program, _ := exec.LookPath("caffeinate")
	var holding *exec.Cmd
	for program != "" && (ctx.Err() == nil || holding != nil) {
		switch busy := ctx.Err() == nil && len(d.store.Runs()) > 0; {
		case busy && holding == nil:
			if cmd := exec.CommandContext(ctx, program, "-i", "-w", fmt.Sprint(os.Getpid())); cmd.Start() == nil {
				holding = cmd
			}
		case !busy && holding != nil:
			_ = holding.Process.Kill()
			_ = holding.Wait()
			holding = nil
		}
		ledger.Sleep(ctx, time.Second)
	}
	return nil
}

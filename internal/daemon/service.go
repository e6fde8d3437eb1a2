package daemon

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"muster/internal/health"
)

// notify tells systemd that the host has started, and then that it can still read its own state. A deadlock stops that.
func (d *daemon) notify(ctx context.Context) error {
	sent, _ := systemd.SdNotify(false, systemd.SdNotifyReady)
	limit, _ := systemd.SdWatchdogEnabled(false)
	for sent && limit > 0 && ctx.Err() == nil {
		_, _ = systemd.SdNotify(false, fmt.Sprintf("%s\nSTATUS=%d running", systemd.SdNotifyWatchdog, len(health.Gather(d.node, d.store).Runs)))
		select {
		case <-ctx.Done():
		case <-time.After(limit / 10):
		}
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
			_, holding = holding.Wait(), nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
	return nil
}

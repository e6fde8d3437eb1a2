package keeper

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"muster/internal/runner/proctree"
)

const (
	// maxUnanswered renewals, each in a different second, mean that the keeper is
	// stuck. They are counted so that a pause of the daemon's own is not held against it.
	maxUnanswered = 12
	// maxOrders is more than three orders for each slot that a host can have.
	maxOrders = 4096
)

// Keeper is the daemon's handle on its keeper process, for one goroutine to use.
// No method waits for that process but Close.
type Keeper struct {
	// Exits is closed once the keeper has died and every run has been killed.
	Exits <-chan Exit

	cmd        *exec.Cmd
	warden     *warden
	orders     chan *order
	unanswered atomic.Int32
	second     Instant // of the last renewal that was counted
	dismiss    context.CancelFunc
	done       sync.WaitGroup
}

// Spawn starts a keeper from the running binary.
func Spawn(host proctree.Tag) (*Keeper, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{
		Path: self, Args: []string{self, Command}, Stderr: os.Stderr,
		Env:         []string{"GOMAXPROCS=2"},           // it mostly waits, and should stay small
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // clear of the terminal's Ctrl-C and Ctrl-Z
	}
	orders, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	reports, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start the keeper: %w", err)
	}
	exits := make(chan Exit, 256)
	ctx, dismiss := context.WithCancel(context.Background())
	k := &Keeper{
		Exits: exits, cmd: cmd, orders: make(chan *order, maxOrders), dismiss: dismiss,
		warden: newWarden(proctree.OfHost(host, cmd.Process.Pid)),
	}
	k.send(order{Host: host})
	k.done.Go(func() { k.warden.watch(ctx) })
	k.done.Go(func() { k.write(ctx, orders) })
	k.done.Go(func() { k.read(reports, exits) })
	return k, nil
}

func (k *Keeper) write(ctx context.Context, pipe io.WriteCloser) {
	defer pipe.Close()
	for encoder := json.NewEncoder(pipe); ; {
		select {
		case <-ctx.Done():
			return
		case o := <-k.orders:
			_ = encoder.Encode(o) // read notices a dead keeper
		}
	}
}

func (k *Keeper) read(pipe io.Reader, exits chan<- Exit) {
	defer close(exits)
	for decoder := json.NewDecoder(pipe); ; {
		var r report
		if decoder.Decode(&r) != nil {
			break
		}
		if r.Exit == nil {
			k.unanswered.Store(0)
		} else {
			k.warden.count(-1)
			exits <- *r.Exit
		}
	}
	k.dismiss()
	k.Abort()
	k.warden.runs.Kill()
	_ = k.cmd.Wait()
}

func (k *Keeper) send(o order) {
	select {
	case k.orders <- &o:
	default:
		k.Abort()
	}
}

// Renew lets runs go on until the deadline, and thaws them if they were frozen.
func (k *Keeper) Renew(deadline Instant) {
	defer k.warden.renew(deadline)
	if k.warden.idle() { // so the keeper sleeps, and the next launch tells it
		return
	}
	if second := Now() / Instant(time.Second); second != k.second {
		k.second = second
		if k.unanswered.Add(1) > maxUnanswered {
			k.Abort()
		}
	}
	k.send(order{Renew: deadline})
}

// Launch starts a run, once the lease allows.
func (k *Keeper) Launch(l Launch) {
	k.warden.count(1)
	k.send(order{Launch: &l, Renew: k.warden.until()})
}

// Stop ends a run with SIGTERM, and with SIGKILL if that is not enough.
func (k *Keeper) Stop(name string) { k.send(order{Stop: name}) }

// Kill ends a run at once. A frozen one never runs again.
func (k *Keeper) Kill(name string) { k.send(order{Kill: name}) }

// Abort kills the keeper, and so every run.
func (k *Keeper) Abort() { _ = k.cmd.Process.Kill() }

// Close kills the keeper and whatever is still running, and waits for that.
func (k *Keeper) Close() {
	k.Abort()
	for range k.Exits { // emptied so that read can finish
	}
	k.done.Wait()
}

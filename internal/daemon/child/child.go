// Package child runs daemons as child processes, for the demo, the tests and the benchmarks.
package child

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"muster/cluster"
	"muster/internal/api/client"
	"muster/internal/api/wire"
)

// Daemon is a host that this process starts and stops.
type Daemon struct {
	Name    string
	Dir     string
	Command []string // the binary, after any wrapper that execs it
	Env     []string
	API     *client.Client

	process *os.Process
	exited  chan struct{}
	state   *os.ProcessState
}

// New returns a host that has not been started. Its log is beside its data directory.
func New(binary, name, dir string) *Daemon {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "MUSTER_") })
	return &Daemon{Name: name, Dir: dir, Command: []string{binary}, Env: env, API: client.Local(dir, "")}
}

// Build compiles Muster from its own module, which the working directory must be in or depend on.
func Build(ctx context.Context, binary string) error {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "muster").Output()
	if err != nil {
		return fmt.Errorf("go list: %w", err)
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-C", strings.TrimSpace(string(root)), "-o", binary, "./cmd/muster")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	return nil
}

// Blocks of ports are handed out in turn, from below the range that the kernel picks from.
var (
	firstBlock = rand.Int32N(blocks)
	nextBlock  atomic.Int32
)

const blocks = 2400

// FreeAddress returns a loopback address whose four ports are free.
func FreeAddress(ctx context.Context) (address string, err error) {
	for range blocks {
		address = fmt.Sprintf("127.0.0.1:%d", 20000+5*((firstBlock+nextBlock.Add(1))%blocks))
		if err = cluster.AwaitPorts(ctx, address, slog.New(slog.DiscardHandler)); err == nil {
			break
		}
	}
	return address, err
}

// Enrol starts the host for the first time, on free loopback ports unless flags
// name others, and waits until it is ready. With no sponsor it founds a fleet.
func (d *Daemon) Enrol(ctx context.Context, sponsor *Daemon, flags ...string) error {
	listen, err := FreeAddress(ctx)
	if err != nil {
		return err
	}
	flags = append([]string{"--name", d.Name, "--listen", listen, "--http", "127.0.0.1:0"}, flags...)
	if sponsor != nil {
		invitation, err := sponsor.API.Invite(ctx, wire.InvitationRequest{})
		if err != nil {
			return err
		}
		flags = append(flags, "--join", invitation.Token)
	}
	if err := d.Start(flags...); err != nil {
		return err
	}
	return d.Await(ctx, func(s wire.Status) bool { return s.Ready })
}

// Start runs muster up.
func (d *Daemon) Start(flags ...string) error {
	log, err := os.OpenFile(d.LogPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	args := slices.Concat(d.Command[1:], []string{"up", "--data-dir", d.Dir}, flags)
	cmd := exec.CommandContext(context.Background(), d.Command[0], args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = d.Env, log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	d.process, d.exited = cmd.Process, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait()
		d.state = cmd.ProcessState
	}()
	return nil
}

// LogPath is the file that holds all that the daemon has printed.
func (d *Daemon) LogPath() string { return d.Dir + ".log" }

// Log returns all that the daemon has printed.
func (d *Daemon) Log() string {
	data, _ := os.ReadFile(d.LogPath())
	return string(data)
}

// Await returns once the daemon's status shows something.
func (d *Daemon) Await(ctx context.Context, shows func(wire.Status) bool) error {
	for {
		status, err := d.API.Status(ctx)
		if err == nil && shows(status) {
			return nil
		}
		select {
		case <-d.exited:
			return fmt.Errorf("the daemon of %s exited:\n%s", d.Name, d.Log())
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", d.Name, errors.Join(ctx.Err(), err))
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Pid is the daemon's process id.
func (d *Daemon) Pid() int { return d.process.Pid }

// Signal signals the daemon, if it is running.
func (d *Daemon) Signal(signal syscall.Signal) {
	if d.process != nil {
		_ = d.process.Signal(signal)
	}
}

// Exited is closed once the daemon has exited.
func (d *Daemon) Exited() <-chan struct{} { return d.exited }

// Stop signals the daemon, waits for it to exit, and returns its exit status.
func (d *Daemon) Stop(signal syscall.Signal) int {
	if d.process == nil {
		return 0
	}
	d.Signal(signal)
	<-d.exited
	d.API.Close()
	return d.state.ExitCode()
}

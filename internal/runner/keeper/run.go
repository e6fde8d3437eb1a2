package keeper

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"

	"muster/internal/runner/proctree"
)

// run is one command, from its launch to the death of its last process.
type run struct {
	Launch
	tag    proctree.Tag
	keeper *process

	stopped, killed context.Context // killed implies stopped
	stop, kill      context.CancelFunc
}

func newRun(ctx context.Context, l Launch, tag proctree.Tag, k *process) *run {
	r := &run{Launch: l, tag: tag, keeper: k}
	r.killed, r.kill = context.WithCancel(ctx)
	r.stopped, r.stop = context.WithCancel(r.killed)
	return r
}

func (r *run) execute() Exit {
	defer r.kill()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for leased, _ := r.keeper.warden.leased(); !leased && r.stopped.Err() == nil; leased, _ = r.keeper.warden.leased() {
		<-ticker.C
	}
	if r.stopped.Err() != nil {
		return Exit{Name: r.Name, Ending: Stopped}
	}
	if r.Scratch {
		if err := os.MkdirAll(r.Dir, 0o700); err != nil {
			return r.failure(Faulted, err)
		}
		defer syscall.Rmdir(r.Dir) //nolint:errcheck // what a run leaves is kept
	} else if err := enterable(r.Dir); err != nil {
		return r.failure(BadDir, err)
	}
	out, err := capture(r.Launch)
	if err != nil {
		return r.failure(Faulted, err)
	}
	cmd := &exec.Cmd{Path: r.Args[0], Args: r.Args, Dir: r.Dir, Env: r.Env, Stdin: r.keeper.nothing, Stdout: out.stdout(), Stderr: out.pipes[0]}
	if r.Input != nil {
		cmd.Stdin = bytes.NewReader(r.Input)
	}
	kills := r.keeper.kills.within(tick)
	if err := r.tag.Start(cmd); err != nil {
		return r.failure(Faulted, errors.Join(err, out.finish()))
	}
	exit := Exit{Name: r.Name, Ending: r.supervise(cmd, ticker.C)}
	exit.Success, exit.Detail = cmd.ProcessState.Success(), cmd.ProcessState.String()
	exit.OutOfMemory = (!exit.Success || r.Answers) && r.keeper.kills.within(0) > kills // and the next run starts from that count
	if err := out.finish(); err != nil {
		exit.Detail += " (its output could not be saved: " + err.Error() + ")"
	}
	if r.Listen {
		exit.Output = string(r.Masks.Mask(out.heard))
	}
	if exit.Ending == Exited && !exit.Success && diskFull(r.Dir) {
		exit.Ending, exit.Detail = Faulted, "the disk is full under "+r.Dir
	}
	return exit
}

func (r *run) failure(ending Ending, err error) Exit {
	return Exit{Name: r.Name, Ending: ending, Detail: err.Error()}
}

// supervise returns once the command has ended and nothing that it started is left.
func (r *run) supervise(cmd *exec.Cmd, ticks <-chan time.Time) Ending {
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	tree := proctree.OfRun(r.tag, cmd.Process.Pid)
	ending := r.await(exited, ticks)
	if leased, _ := r.keeper.warden.leased(); ending != Exited && leased && r.killed.Err() == nil {
		tree.Signal(syscall.SIGTERM)
		patience, cancel := context.WithTimeout(r.killed, r.Patience)
		for pause := time.Millisecond; patience.Err() == nil && !tree.Empty(); pause = min(2*pause, tick) {
			time.Sleep(pause)
		}
		cancel()
	}
	tree.Kill()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // any of its group that shed the tag
	<-exited
	return ending
}

func (r *run) await(exited <-chan struct{}, ticks <-chan time.Time) Ending {
	for _, began := r.keeper.warden.leased(); ; {
		select {
		case <-exited:
			if r.stopped.Err() != nil {
				return Stopped
			}
			return Exited
		case <-r.stopped.Done():
			return Stopped
		case <-ticks:
			if _, now := r.keeper.warden.leased(); now-began >= r.Timeout {
				return TimedOut
			}
		}
	}
}

func enterable(dir string) error {
	const search = 1 // X_OK
	if err := syscall.Access(dir+"/.", search); err != nil {
		return &os.PathError{Op: "cannot run in", Path: dir, Err: err}
	}
	return nil
}

// diskFull tells a command that failed for want of space, which is the host's fault.
func diskFull(dir string) bool {
	const readOnly = 1
	var fs syscall.Statfs_t
	return syscall.Statfs(dir, &fs) == nil && fs.Blocks > 0 && fs.Bavail == 0 && fs.Flags&readOnly == 0
}

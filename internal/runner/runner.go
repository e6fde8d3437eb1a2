// Package runner makes this host's processes match the ledger: it starts a run
// for each ticket whose fence this boot holds, stops any run that should not go
// on, and sees each result safely into the ledger.
package runner

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/board"
	"muster/internal/runner/keeper"
	"muster/internal/runner/proctree"
	"muster/internal/runner/secret"
	"muster/internal/tickets"
	"muster/ownership"
	"muster/store"
)

// Options are what a Runner works with.
type Options struct {
	Settings *config.Settings
	Node     *cluster.Node
	Store    *store.Store
	Tickets  *tickets.Service
	Tag      proctree.Tag
	Home     ownership.Home
	URL      string // of this host's API, for runs to call
	Socket   string // and its path, for drivers
	Vault    *secret.Vault
	Log      *slog.Logger

	// Ended and Checked are told of each run's result, and of each verdict on its fence.
	Ended   func(board.Ending)
	Checked func(ownership.Verdict)
}

// Runner owns this host's runs. One goroutine, in Run, holds all of its state.
type Runner struct {
	Options
	calls chan func()

	keeper   *keeper.Keeper
	boot     ownership.BootID
	deadline keeper.Instant
	halt     halt // while set, nothing starts and every run is ended
	runs     map[string]*run
	waiters  []func() bool // each is dropped once it returns true
	settling sync.WaitGroup
}

// run is a launch, until the ledger has its result.
type run struct {
	store.Run
	timeout time.Duration
	driven  bool
	halt    halt      // why it was told to end
	parted  time.Time // when it was first seen to have moved its own ticket
	settled bool
}

func (r *run) live() bool { return r.Result.Outcome == "" }

// halt is a reason to end runs, and the result that they will have.
type halt struct {
	result board.Result
	gently bool
}

func (h halt) set() bool { return h.result.Outcome != "" }

// New returns a runner that starts nothing until its first Renew.
func New(o Options) *Runner {
	return &Runner{Options: o, calls: make(chan func()), runs: map[string]*run{}}
}

// Run works until ctx ends, and then kills whatever is still running.
func (r *Runner) Run(ctx context.Context) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer r.settling.Wait()
	defer stop()
	r.reap(ctx)
	if r.keeper, err = keeper.Spawn(r.Tag); err != nil {
		return err
	}
	defer func() { r.keeper.Close() }()
	changes := r.Store.Subscribe()
	defer changes.Close()
	for {
		hostsChanged := r.Store.HostsChanged()
		r.reconcile(ctx)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-hostsChanged:
		case <-changes.Wake:
			changes.Take()
		case call := <-r.calls:
			call()
		case exit, open := <-r.keeper.Exits:
			if open {
				r.exited(ctx, exit)
			} else if err := r.replaceKeeper(ctx); err != nil {
				return err
			}
		}
	}
}

// reap kills what an earlier daemon left running, and only then settles its records.
func (r *Runner) reap(ctx context.Context) {
	if n := proctree.OfHost(r.Tag, 0).Kill(); n > 0 {
		r.Log.Warn("killed processes left by an earlier daemon", "count", n)
	}
	for _, record := range r.Store.Runs() {
		left := &run{Run: record}
		if left.live() && left.Home != r.Home { // it may be running still, and is taken over once its boot has ended
			r.Store.DropRun(left.Name)
			continue
		}
		r.runs[left.Name] = left
		if left.live() {
			left.Result.Result = board.Result{Outcome: board.Lost, Detail: "the daemon on " + r.Node.Name + " died"}
		}
		r.settle(ctx, left)
	}
}

func (r *Runner) replaceKeeper(ctx context.Context) error {
	r.Log.Error("the keeper died, so its runs were killed; starting another")
	r.keeper.Close()
	for _, lost := range r.runs {
		if lost.live() {
			r.end(ctx, lost, board.Ending{Outcome: board.Lost, Detail: "the keeper on " + r.Node.Name + " died"})
		}
	}
	time.Sleep(100 * time.Millisecond) // so that a keeper that cannot live is not started in a spin
	next, err := keeper.Spawn(r.Tag)
	if err == nil {
		r.keeper = next
		next.Renew(r.deadline)
	}
	return err
}

// call runs f on the runner's goroutine, if that takes it before ctx ends.
func (r *Runner) call(ctx context.Context, f func()) error {
	select {
	case r.calls <- f:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// await returns once no run is in the given state.
func (r *Runner) await(ctx context.Context, state func(*run) bool) error {
	reached := make(chan struct{})
	err := r.call(ctx, func() {
		r.waiters = append(r.waiters, func() bool {
			for _, each := range r.runs {
				if state(each) {
					return ctx.Err() != nil
				}
			}
			close(reached)
			return true
		})
	})
	if err != nil {
		return err
	}
	select {
	case <-reached:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Ping returns nil if the runner is not stuck.
func (r *Runner) Ping(ctx context.Context) error { return r.call(ctx, func() {}) }

// Renew lets a boot run its tickets until the deadline.
func (r *Runner) Renew(ctx context.Context, boot ownership.BootID, deadline keeper.Instant) error {
	return r.call(ctx, func() {
		if boot != r.boot && !r.halt.gently { // a hand-over is final
			r.halt = halt{}
		}
		r.boot, r.deadline = boot, deadline
		r.keeper.Renew(deadline)
	})
}

// KillAll ends the present boot's runs at once, and returns when they are dead.
func (r *Runner) KillAll(ctx context.Context, why string) error {
	return r.haltAll(ctx, halt{result: board.Result{Outcome: board.Lost, Detail: why}})
}

// HandOver stops every run at no cost to its ticket, and returns when they are dead.
func (r *Runner) HandOver(ctx context.Context) error {
	return r.haltAll(ctx, gently("handed over as "+r.Node.Name+" stopped"))
}

func (r *Runner) haltAll(ctx context.Context, h halt) error {
	if err := r.call(ctx, func() { r.halt = h }); err != nil {
		return err
	}
	return r.await(ctx, (*run).live)
}

// Settled returns once the ledger has given its verdict on every run that has ended.
func (r *Runner) Settled(ctx context.Context) error {
	return r.await(ctx, func(each *run) bool { return !each.live() && !each.settled })
}

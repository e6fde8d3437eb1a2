package runner

import (
	"context"
	"slices"
	"time"

	"muster/internal/board"
	"muster/internal/runner/keeper"
	"muster/store"
)

func gently(why string) halt {
	return halt{result: board.Result{Outcome: board.Stopped, Detail: why}, gently: true}
}

// reconcile is the only place that starts or stops a run. It looks at the state
// and not at what changed, so no missed event can strand one.
func (r *Runner) reconcile(ctx context.Context) {
	held := map[string]*board.Ticket{}
	var unstarted []*board.Ticket
	for _, t := range r.Store.Running(r.Node.Name) {
		if name := RunName(t, t.Fence.Generation); t.Fence.Boot == r.boot {
			if held[name] = t; r.runs[name] == nil {
				unstarted = append(unstarted, t)
			}
		}
	}
	live := 0
	for name, each := range r.runs {
		if each.live() {
			live++
			r.stop(each, r.haltFor(held[name]))
		} else if each.settled && held[name] == nil {
			delete(r.runs, name)
		}
	}
	for _, t := range unstarted {
		if h := r.haltFor(t); h.set() {
			r.end(ctx, r.record(t), h.result)
		} else if live++; live <= r.Settings.Slots { // a claim that was given up on can land late
			r.Log.Debug("starting a run", "ticket", t.Key, "generation", t.Fence.Generation)
			r.record(t)
			r.keeper.Launch(r.launch(t))
		}
	}
	r.waiters = slices.DeleteFunc(r.waiters, func(done func() bool) bool { return done() })
}

// haltFor returns why the run of a ticket must end, if it must. The ticket is
// nil if this boot no longer holds its fence.
func (r *Runner) haltFor(t *board.Ticket) halt {
	switch self := r.Store.Host(r.Node.Name); {
	case r.halt.set() && (t != nil || !r.halt.gently):
		return r.halt
	case t == nil:
		return halt{result: board.Result{Outcome: board.Lost, Detail: r.Node.Name + " lost the fence"}}
	case t.Stop != nil && r.overstays(t):
		return gently("stopped by " + string(t.Stop.By))
	case self != nil && self.Removing:
		return gently("handed over as " + r.Node.Name + " was removed")
	}
	return halt{}
}

// parting is how long a run that has moved its own ticket may take to end by itself.
const parting = 15 * time.Second

// overstays reports whether a run that has been asked to stop must now be made to.
// It is timed on this host's clock, and each renewal of the lease asks again.
func (r *Runner) overstays(t *board.Ticket) bool {
	each := r.runs[RunName(t, t.Fence.Generation)]
	if each == nil || t.Stop.By != t.Holder {
		return true
	} else if each.parted.IsZero() {
		each.parted = time.Now()
	}
	return time.Since(each.parted) >= parting
}

func (r *Runner) record(t *board.Ticket) *run {
	launched := &run{Run: store.Run{Name: RunName(t, t.Fence.Generation), Ticket: t.Key, Fence: t.Fence}, timeout: t.Timeout}
	r.runs[launched.Name] = launched
	r.Store.PutRun(launched.Run)
	return launched
}

func (r *Runner) stop(each *run, h halt) {
	switch {
	case !h.set(), each.halt.set() && (h.gently || !each.halt.gently):
		return
	case h.gently:
		r.keeper.Stop(each.Name)
	default:
		r.keeper.Kill(each.Name)
	}
	each.halt = h
}

func (r *Runner) exited(ctx context.Context, exit keeper.Exit) {
	each := r.runs[exit.Name]
	result := board.Result{Outcome: board.Failed, Detail: exit.Detail}
	switch exit.Ending {
	case keeper.Exited:
		if exit.Success {
			result.Outcome, each.Result.Output = board.Succeeded, exit.Output
		}
	case keeper.TimedOut:
		result.Detail = "timed out after " + each.timeout.String()
	case keeper.Stopped:
		result = each.halt.result
	case keeper.Faulted:
		result = board.Result{Outcome: board.Faulted, Detail: r.Node.Name + " could not run it: " + exit.Detail}
	case keeper.BadDir:
	}
	r.end(ctx, each, result)
}

func (r *Runner) end(ctx context.Context, each *run, result board.Result) {
	r.Log.Debug("a run ended", "ticket", each.Ticket, "outcome", result.Outcome, "detail", result.Detail)
	each.Result.Result = result
	r.Ended(result)
	r.settle(ctx, each)
}

package runner

import (
	"context"
	"slices"
	"time"

	"muster/internal/board"
	"muster/internal/runner/driver"
	"muster/internal/runner/keeper"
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
			if t := held[name]; t == nil || t.Landing == nil { // which takes no slot
				live++
			}
			r.stop(each, r.haltFor(held[name]))
		} else if each.settled && held[name] == nil {
			delete(r.runs, name)
		}
	}
	for _, t := range unstarted {
		if h := r.haltFor(t); h.set() {
			r.end(ctx, r.record(t), board.Ending{Result: h.result})
			continue
		} else if t.Landing == nil {
			if live++; live > r.Settings.Slots { // a claim that was given up on can land late
				continue
			}
		}
		r.Log.Debug("starting a run", "ticket", t.Key, "generation", t.Fence.Generation)
		started := r.record(t)
		if l, err := r.launch(ctx, t); err != nil {
			r.end(ctx, started, r.fault(err.Error()))
		} else {
			r.keeper.Launch(l)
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

// overstays reports whether a run that has been asked to stop must now be made to.
// It is timed on this host's clock, and each renewal of the lease asks again.
func (r *Runner) overstays(t *board.Ticket) bool {
	each := r.runs[RunName(t, t.Fence.Generation)]
	switch {
	case t.Landing != nil: // only its end shows whether it has landed
		return false
	case each == nil || t.Stop.By != t.Holder:
		return true
	case each.driven: // its driver gives its agent time, and then has work to save
		return false
	case each.parted.IsZero():
		each.parted = time.Now()
	}
	return time.Since(each.parted) >= driver.Parting
}

func (r *Runner) record(t *board.Ticket) *run {
	launched := &run{Name: RunName(t, t.Fence.Generation), Ticket: t.Key, Fence: t.Fence, Home: r.Home, timeout: t.Timeout, driven: t.Project != ""}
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

func (r *Runner) fault(detail string) board.Ending {
	return board.Ending{Outcome: board.Faulted, Detail: r.Node.Name + " could not run it: " + detail}
}

func (r *Runner) exited(ctx context.Context, exit keeper.Exit) {
	each := r.runs[exit.Name]
	end := board.Ending{Outcome: board.Failed, Detail: exit.Detail}
	switch exit.Ending {
	case keeper.Exited:
		if each.driven {
			if end = driven(exit); end.Outcome == board.Failed && FreeSpace(r.Settings.DataDir) < r.Settings.FreeSpace {
				end.Result = r.fault("its disk ran short: " + end.Detail).Result // it had room when the run began
			}
		} else if exit.Success {
			end.Outcome, end.Output = board.Succeeded, driver.Verdict(exit.Output)
		}
	case keeper.TimedOut:
		end.Detail = "timed out after " + each.timeout.String()
	case keeper.Stopped:
		end.Result = each.halt.result
	case keeper.Faulted:
		end = r.fault(exit.Detail)
	case keeper.BadDir:
	}
	if exit.OutOfMemory && exit.Ending == keeper.Exited && (end.Outcome == board.Failed || end.Outcome == board.Lost) {
		end.Detail += " (a process on " + r.Node.Name + " was killed for want of memory during this run)"
	}
	r.end(ctx, each, end)
}

func (r *Runner) end(ctx context.Context, each *run, end board.Ending) {
	r.Log.Debug("a run ended", "ticket", each.Ticket, "outcome", end.Outcome, "detail", end.Detail)
	each.Result = end
	r.Ended(end)
	r.settle(ctx, each)
}

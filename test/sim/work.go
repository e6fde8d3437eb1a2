package sim

import (
	"fmt"
	"slices"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
	"muster/test/history"
)

// run is a process under the keeper, and then its result.
type run struct {
	ticket  board.Key
	fence   ownership.Fence
	command string
	project *board.Ticket // as it was claimed, if it is a project's
	frozen  bool
	steps   int // left
	end     board.Ending
}

const step = 500 * time.Millisecond

func (r *run) live() bool { return r.end.Outcome == "" }

// reconcile starts a run for each fence that this boot holds, and ends those that it does not.
func (d *daemon) reconcile() {
	held := d.replica.Running(d.name)
	d.runs = slices.DeleteFunc(d.runs, func(r *run) bool {
		holds := slices.ContainsFunc(held, func(t *board.Ticket) bool { return t.Key == r.ticket && t.Fence == r.fence })
		if !holds && r.live() {
			d.end(r, board.Lost, d.name+" lost the fence")
		} else if r.live() && d.replica.host(d.name).Removing {
			d.end(r, board.Stopped, "handed over")
		}
		return !holds
	})
	for _, t := range held {
		if t.Fence.Boot != d.boot || slices.ContainsFunc(d.runs, func(r *run) bool { return r.ticket == t.Key && r.fence == t.Fence }) {
			continue
		}
		r := &run{ticket: t.Key, fence: t.Fence, command: t.Run, steps: int(d.w.upTo(d.w.Work) / step)}
		if t.Project != "" {
			r.project, r.command = t, partOf(t)
		}
		if d.runs = append(d.runs, r); d.w.now < d.broken {
			d.end(r, board.Faulted, d.name+" could not run it")
		} else {
			d.w.after(0, func() { d.work(r) })
		}
	}
}

// work is one step of a run. It needs no daemon, only a machine that is awake and a keeper with leave.
func (d *daemon) work(r *run) {
	if !r.live() {
		return
	}
	d.w.after(step, func() { d.work(r) })
	if d.w.now < d.asleep {
		return
	} else if lapsed := d.clock().After(d.leave); lapsed != r.frozen {
		r.frozen = lapsed
		d.w.say(d.label, fmt.Sprintf("%s/%d is %s", r.ticket, r.fence.Generation, map[bool]string{true: "frozen", false: "thawed"}[lapsed]))
	}
	if r.frozen {
		return
	}
	tick := history.Tick{Ticket: r.ticket, Generation: r.fence.Generation, Host: d.name, Did: history.Works}
	if r.steps--; r.steps < 0 {
		switch lucky := d.w.oneIn(2); {
		case r.project != nil && r.steps < -1: // it waits for its daemon
		case r.command == lands:
			d.land(r)
		case r.command == hangs && r.steps > -int(d.w.Work/step):
		case r.command == hangs, r.command == fails, r.command == falters && !lucky:
			tick.Did = history.Fails
			d.end(r, board.Failed, "it "+r.command)
		case r.command == approves, r.command == wavers && lucky:
			tick.Did, r.end.Output = history.Approves, board.ApproveLine
		case r.command == rejects, r.command == wavers:
			tick.Did, r.end.Output = history.Succeeds, board.RejectLine+"\n1. Do it again"
		default:
			tick.Did = history.Succeeds
		}
	}
	switch {
	case !r.live() || tick.Did == history.Works:
	case r.project != nil:
		tick.To = d.publish(r)
	default:
		d.end(r, board.Succeeded, "")
	}
	d.w.Ticks = append(d.w.Ticks, tick)
}

func (d *daemon) killAll(why string) {
	for _, r := range d.runs {
		if r.live() {
			d.end(r, board.Lost, why)
		}
	}
}

func (d *daemon) end(r *run, outcome board.Outcome, detail string) {
	r.end.Result, d.results = board.Result{Outcome: outcome, Detail: detail}, append(d.results, r)
	if r.command == lands && outcome == board.Lost {
		d.w.Interrupted++
	}
	if d.w.Trace != nil {
		d.w.say(d.label, fmt.Sprintf("%s/%d %s: %s", r.ticket, r.fence.Generation, outcome, detail))
	}
	d.after(0, func() {
		d.breaker.Observe(r.end, d.clock())
		d.settle(r)
	})
}

// settle offers a result to the ledger until it has a verdict.
func (d *daemon) settle(r *run) {
	d.update(func(c *ledger.Change) error {
		_, err := d.rules().Settle(c, r.ticket, r.fence, r.end)
		return err
	}, func(err error) {
		if err != nil {
			d.after(250*time.Millisecond, func() { d.settle(r) })
			return
		}
		d.results = slices.DeleteFunc(d.results, func(other *run) bool { return other == r })
	})
}

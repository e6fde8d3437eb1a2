package sim

import (
	"fmt"
	"time"

	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
	"muster/internal/tickets"
	"muster/test/history"
)

// shop is the one project. Its driver and its remote are modelled, and what the fleet does with their results is not.
var shop = &project.Project{
	Name: "shop", Base: "main", Land: project.Merge, Worker: "worker", Reviewer: "reviewer",
	Agents: map[string]project.Agent{"worker": {Kind: project.Command}, "reviewer": {Kind: project.Command}},
}

// partOf returns what a run of a project's ticket does.
func partOf(t *board.Ticket) string {
	switch {
	case t.Landing != nil:
		return lands
	case t.Audit != nil:
		return wavers
	}
	return falters
}

// publish pushes a worker's commit, or takes the one that a reviewer judged, and has the run's daemon record it.
func (d *daemon) publish(r *run) (commit string) {
	t := r.project
	p := board.Progress{Round: t.Round, Inferred: true, Report: &board.Report{Conclusion: "It is done.", Evidence: []board.Anchor{{Kind: "command", Cmd: r.command, ExitCode: new(0)}}}}
	if t.Audit != nil {
		p.Commit, p.Report.Conclusion = t.Audit.Commit, r.end.Output
	} else {
		p.Commit, d.w.Pushes = fmt.Sprintf("%040x", d.w.dice.Uint64()), append(d.w.Pushes, history.Run{Ticket: t.Key, Generation: r.fence.Generation})
	}
	var record func()
	record = func() {
		d.update(func(c *ledger.Change) error {
			_, err := d.rules().Record(c, tickets.Caller{Ticket: t.Key, Fence: r.fence}, tickets.Update{Progress: &p})
			return err
		}, func(err error) {
			if r.live() && err == nil {
				d.end(r, board.Succeeded, "")
			} else if r.live() {
				d.after(250*time.Millisecond, record)
			}
		})
	}
	d.after(0, record)
	return p.Commit
}

// land ends a landing. It may meet a conflict, and its push or the answer to that may be lost.
func (d *daemon) land(r *run) {
	commit := r.project.Delivery.Commit
	if !d.w.Landed[commit] && d.w.oneIn(5) {
		r.end.Findings = "It conflicts with main."
		d.end(r, board.Succeeded, "it did not land")
		return
	}
	if !d.w.Landed[commit] && !d.w.oneIn(5) {
		d.w.Landed[commit] = true
		d.w.Landings++
	}
	if r.end.Shared = !d.w.Landed[commit] || d.w.oneIn(5); r.end.Shared {
		d.end(r, board.Faulted, "the remote did not answer")
		return
	}
	r.end.Landed = commit
	d.end(r, board.Succeeded, "landed")
}

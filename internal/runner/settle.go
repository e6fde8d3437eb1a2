package runner

import (
	"context"
	"time"

	"muster/ownership"
	"muster/store"
)

// settle keeps a result in the store until the ledger has given a verdict on it.
func (r *Runner) settle(ctx context.Context, ended *run) {
	record := ended.Run
	r.Store.PutRun(record)
	r.settling.Go(func() {
		if r.deliver(ctx, record) {
			r.Store.DropRun(record.Name)
			_ = r.call(ctx, func() { ended.settled = true })
		}
	})
}

// deliver tries until there is a verdict. An outage of any length costs the ticket nothing.
func (r *Runner) deliver(ctx context.Context, record store.Run) bool {
	log := r.Log.With("ticket", record.Ticket, "generation", record.Fence.Generation)
	for raised := false; ; {
		verdict, err := r.Tickets.Settle(ctx, record.Ticket, record.Fence, record.Result)
		if verdict == ownership.Unverifiable && ctx.Err() != nil {
			return false
		}
		r.Checked(verdict)
		if verdict != ownership.Unverifiable {
			if verdict != ownership.Held {
				log.Info("the ticket has moved on, so this run's result is dropped", "verdict", verdict, "outcome", record.Result.Outcome)
			}
			return true
		}
		record.Standoff = record.Standoff.Observe(verdict, time.Now())
		r.Store.PutRun(record)
		if record.Standoff.Count == 1 {
			log.Warn("cannot check a run's fence; its result is kept until that is possible", "cause", err)
		} else if !raised && record.Standoff.Raised(time.Now()) {
			raised = true
			log.Error("standoff: a run's fence still cannot be checked", "since", record.Standoff.Since, "cause", err)
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(250 * time.Millisecond):
		}
	}
}

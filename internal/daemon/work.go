package daemon

import (
	"context"
	"errors"
	"time"

	"muster/cluster"
	"muster/internal/api"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/health/alerts"
	"muster/internal/runner"
	"muster/internal/runner/keeper"
	"muster/ownership"
	"muster/recovery"
	"muster/scheduler"
)

// crew is the parts that work under a worker's lease.
type crew struct {
	scheduler *scheduler.Scheduler
	runner    *runner.Runner
	grace     time.Duration
}

func (c crew) Ping(ctx context.Context) error { return c.runner.Ping(ctx) }

func (c crew) Renew(ctx context.Context, boot ownership.BootID, deadline keeper.Instant) error {
	err := c.runner.Renew(ctx, boot, deadline)
	if err == nil {
		c.scheduler.Permit(boot, time.Now().Add(time.Duration(deadline-keeper.Now())))
	}
	return err
}

func (c crew) End(ctx context.Context, why string) error {
	if err := c.runner.KillAll(ctx, why); err != nil {
		return err
	}
	_ = c.briefly(ctx, c.runner.Settled) // one that is late is kept, and may lose to a takeover
	return nil
}

// briefly is how a start or a stop waits for the ledger at each step.
func (c crew) briefly(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, min(max(2*time.Second, c.grace/3), 15*time.Second))
	defer cancel()
	return step(ctx)
}

// work runs the parts that only a worker has.
func (d *daemon) work(ctx context.Context, server *api.Server, url string) error {
	metrics, breaker := server.Metrics, &recovery.Breaker{Cooldown: max(d.Settings.RestoreHold, time.Second)}
	d.lease.Fault = func() string {
		if err := d.store.Fault(); err != nil {
			return err.Error()
		}
		return breaker.Open(time.Now())
	}
	runs := runner.Options{
		Settings: d.Settings, Node: d.node, Store: d.store, Tickets: server.Tickets, Tag: server.Tag, Home: d.lease.Home, URL: url, Socket: wire.Socket,
		Vault: server.Desk.Vault, Log: d.Log, Checked: metrics.Checked,
		Ended: func(end board.Ending) {
			metrics.Ended(end.Result)
			breaker.Observe(end, time.Now())
		},
	}
	c := crew{
		scheduler: scheduler.New(scheduler.Options{
			Node: d.node, Store: d.store, Tickets: server.Tickets, Log: d.Log,
			Barred: func() bool { return ctx.Err() != nil || d.lease.Fault() != "" }, Claimed: metrics.Claimed,
		}),
		runner: runner.New(runs), grace: d.Settings.Grace,
	}
	if !d.node.Ledger.Kind().Traits().Paced { // or else a commit gathers for seconds, and may hold a ticket that should come first
		server.Tickets.DispatchBy(c.scheduler)
	}
	d.lease.Work, d.lease.Agents = c, runner.Offer(d.Settings, d.Log)
	watch := &recovery.Watch{Node: d.node, Store: d.store, Tickets: server.Tickets, Log: d.Log, TookOver: metrics.TookOver}

	janitor := &runner.Janitor{Options: runs, Shelf: &server.Desk.Checkpoints.Shelf}
	workflow := scheduler.NewWorkflow(d.node, d.store, server.Tickets, d.Log)
	d.watchdog.Watch("the runner", func(ctx context.Context) { _ = c.runner.Ping(ctx) })
	d.watchdog.Watch("the scheduler", c.scheduler.Ping)
	d.watchdog.Watch("the workflow", workflow.Ping)

	defer d.start(c.runner.Run)()
	defer d.start(c.scheduler.Run)()
	defer d.start(watch.Run)()
	defer d.start(func(ctx context.Context) error { return runner.WarmClones(ctx, runs) })()
	defer d.start(janitor.Run)()
	defer d.start(janitor.Retain)()
	defer d.start(server.Archivist.Run)()
	defer d.start(workflow.Run)()
	defer d.start((&alerts.Watcher{Node: d.node, Store: d.store, Waits: d.Settings.Waits, Log: d.Log}).Run)()
	defer d.start(server.Trackers.Run)()
	defer d.start(d.stayAwake)()
	stopLease := d.start(d.lease.Run)
	defer stopLease()
	stopWatchdog := d.start(d.watchdog.Run)
	err := d.wait(ctx)
	stopWatchdog()
	if err != nil {
		return err
	}
	d.handOver(c, stopLease, errors.Is(context.Cause(ctx), cluster.ErrMoved))
	return nil
}

// handOver gives this host's tickets back with no wait for anyone to notice.
// Without the ledger it still stops the runs, and tells the ledger at the next start.
func (d *daemon) handOver(c crew, stopLease func(), moved bool) {
	d.lease.MarkCleanStop()
	d.store.Hurry()
	d.authority.Abdicate() // first, so that the claims that follow go to a leader that stays
	var err error
	tell := func(step func(context.Context) error) {
		if err == nil && !moved && d.store.Contact().InTouch {
			err = c.briefly(d.trouble, step)
		}
	}
	tell(func(ctx context.Context) error { return d.lease.Announce(ctx, ownership.Stopping) })
	if c.runner.HandOver(d.trouble) != nil {
		return
	}
	tell(c.runner.Settled)
	stopLease()
	tell(func(ctx context.Context) error { return d.lease.Announce(ctx, ownership.Stopped) })
	if err != nil {
		d.Log.Warn("the ledger could not be told of this stop; it will be at the next start")
	}
	d.authority.Abdicate()
}

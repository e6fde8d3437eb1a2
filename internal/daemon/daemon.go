// Package daemon wires a host together, and starts and stops it in the right order.
package daemon

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/api"
	"muster/internal/archive"
	"muster/internal/board"
	"muster/internal/health"
	"muster/internal/health/alerts"
	"muster/internal/health/otlp"
	"muster/internal/health/watchdog"
	"muster/internal/ledger"
	"muster/internal/runner"
	"muster/internal/runner/checkpoint"
	"muster/internal/runner/driver"
	"muster/internal/runner/proctree"
	"muster/internal/runner/secret"
	"muster/internal/tickets"
	"muster/internal/tracker"
	"muster/internal/tracker/github"
	"muster/internal/tracker/linear"
	"muster/ownership"
	"muster/recovery"
	"muster/scheduler"
	"muster/store"
)

// Options say which host to run.
type Options struct {
	Settings *config.Settings
	Join     string // an invitation, or ""
	Log      *slog.Logger
	// Fatal reports a failure that cannot be unwound, and ends the process.
	Fatal func(error)
}

type daemon struct {
	Options
	store     *store.Store
	node      *cluster.Node
	authority *cluster.Authority
	lease     *recovery.Lease
	watchdog  *watchdog.Watchdog
	origin    origin

	trouble  context.Context // ends, with its cause, when a part of the daemon cannot go on
	fail     context.CancelCauseFunc
	leave    context.CancelCauseFunc // stops it cleanly
	wasReady atomic.Bool
}

// Run runs a host until ctx ends, and then hands its work over. It changes the working directory.
func Run(ctx context.Context, o Options) error {
	limitMemory(o.Log)
	var from origin
	from.binary, _ = os.Executable() // without these the watchdog can only end the process
	from.dir, _ = os.Getwd()
	for {
		d := &daemon{Options: o, origin: from}
		d.Settings = new(*o.Settings) // some of its defaults depend on the ledger
		d.trouble, d.fail = context.WithCancelCause(context.WithoutCancel(ctx))
		life, leave := context.WithCancelCause(ctx)
		d.leave = leave
		err := d.explain(d.open(life))
		d.fail(nil)
		leave(nil)
		d.lastWord(err)
		if err != nil || ctx.Err() != nil || !errors.Is(context.Cause(life), cluster.ErrMoved) {
			return err
		}
	}
}

// open takes everything that can be refused, and then serves.
func (d *daemon) open(ctx context.Context) error {
	s := d.Settings
	invitation, err := parseJoin(d.Join)
	if err != nil {
		return err
	}
	lock, err := lockDirectory(s.DataDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := cluster.AwaitPorts(ctx, s.Listen, d.Log); err != nil {
		return err
	}
	doors, err := openDoors(ctx, s)
	if err != nil {
		return err
	}
	defer doors.close()
	identity, err := d.identify(ctx, invitation)
	if err != nil {
		return err
	}
	if err := identity.Locate(s.Ledger); err != nil {
		return err
	}
	s.Grace = cmp.Or(s.Grace, identity.Ledger.Kind().Traits().Grace)
	if d.store, err = store.Open(store.Options{Path: filepath.Join(s.DataDir, store.File), Silence: s.Grace / 2, Log: d.Log}); err != nil {
		return err
	}
	defer func() { _ = d.store.Close() }() // a failure to write has been logged
	if self := d.store.Host(identity.Name); self != nil && self.Phase == ownership.Removed && self.ID() == identity.ID() {
		return ledger.ErrDenied
	}
	if err := s.Remember(); err != nil {
		return err
	}
	d.node = cluster.NewNode(ctx, identity, s, d.store, d.Log)
	// A copy is best stopped before it gossips or votes. The lease stops one that gets past this.
	if self := d.store.Host(identity.Name); self != nil && self.Home != "" && self.Home != d.home() && d.node.Answers(ctx, self.Addr) {
		return fmt.Errorf("%w, at %s", recovery.ErrTwin, self.Addr)
	}
	if d.authority, err = cluster.OpenAuthority(ctx, d.node, d.die); err != nil {
		return err
	}
	defer d.authority.Close()
	d.store.Connect(d.authority, identity.Ledger.Kind())
	return d.serve(ctx, doors)
}

func (d *daemon) die(err error) {
	_ = d.store.Flush() // results in hand are worth the try
	d.lastWord(err)
	d.Fatal(err)
}

// serve runs the host's parts. They stop in the reverse of the order in which they start.
func (d *daemon) serve(ctx context.Context, doors *doors) error {
	s := d.Settings
	d.lease = &recovery.Lease{Settings: s, Node: d.node, Store: d.store, Home: d.home(), Log: d.Log}
	d.watchdog = d.newWatchdog()
	server := &api.Server{
		Settings: s, Node: d.node, Authority: d.authority, Store: d.store, Tickets: tickets.New(d.store, d.node.Name, s.RetryBackoff),
		Tag: d.tag(), URL: doors.url, Ready: func() bool { return d.watchdog.Stuck() == "" && d.lease.Ready() },
	}
	server.Trackers = &tracker.Manager{
		Node: d.node, Store: d.store, Tickets: server.Tickets, Vault: &secret.Vault{Registry: d.store.Secrets, Key: d.node.CAKey}, Log: d.Log,
		Adapters: map[string]tracker.Adapter{"github": github.Adapter, "linear": linear.Adapter},
	}
	server.Archivist = &archive.Archivist{Settings: s, Node: d.node, Store: d.store, Log: d.Log}
	server.Health = &health.Observer{
		Settings: s, Node: d.node, Store: d.store, Tickets: server.Tickets, Trackers: server.Trackers, Archivist: server.Archivist, Log: d.Log,
		Deal: func() map[board.Key]string { return scheduler.Deal(d.node, d.store) }, Stuck: d.watchdog.Stuck,
		Cert: doors.cert.state, Exporter: &otlp.Exporter{Settings: s, Node: d.node, Store: d.store, Log: d.Log},
	}
	server.Metrics = api.NewMetrics(server.Health)
	server.Desk = &runner.Desk{
		Store: d.store, Tickets: server.Tickets, Vault: server.Trackers.Vault, Merge: server.Trackers.Merge,
		Checkpoints: &checkpoint.Exchange{
			Dir: filepath.Join(s.DataDir, driver.Checkpoints), Salvage: filepath.Join(s.DataDir, driver.Salvage),
			Node: d.node, Store: d.store,
		},
	}
	defer d.start(d.node.Run)()
	defer d.start(d.authority.Run)()
	defer d.start(d.store.Run)()
	defer d.start(d.node.TendKeys)()
	defer d.start(d.node.Supersede)()
	defer d.start(server.Archivist.Copy)()
	defer d.start(func(ctx context.Context) error {
		err := d.authority.FollowFleet(ctx)
		if errors.Is(err, cluster.ErrMoved) {
			d.leave(err)
			return nil
		}
		return err
	})()
	defer d.start(d.tendMemory)()
	defer d.start(func(ctx context.Context) error { return doors.serve(ctx, server, d.Log) })()
	defer d.start(func(ctx context.Context) error { return d.announce(ctx, server) })()
	defer d.start(d.notify)()
	defer d.start((&alerts.Sender{Settings: s, Node: d.node, Store: d.store, Log: d.Log}).Run)()
	defer d.start(func(ctx context.Context) error {
		return server.Health.Run(ctx, (&alerts.Checks{Settings: s, Node: d.node, Store: d.store}).Judged)
	})()
	defer d.start(server.Health.Exporter.Run)()
	if d.node.Class == ownership.Worker {
		return d.work(ctx, server, doors.innerURL)
	}
	defer d.start(d.lease.Run)()
	defer d.start(d.watchdog.Run)()
	return d.wait(ctx)
}

// tag depends on the directory too, whatever its path, so that a copy of it on
// the same machine never reaps this one's runs.
func (d *daemon) tag() proctree.Tag {
	var dir syscall.Stat_t
	_ = syscall.Stat(d.Settings.DataDir, &dir) // it has just been locked
	return proctree.HostTag(d.node.Fleet(), fmt.Sprint(d.node.ID(), dir.Dev, dir.Ino))
}

func (d *daemon) home() ownership.Home {
	return ownership.Home(fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, proctree.MachineBoot(), d.tag()))))
}

// start runs one part of the daemon, and returns a function that stops it and waits.
func (d *daemon) start(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(d.trouble)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := run(ctx); err != nil && ctx.Err() == nil {
			d.fail(err)
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// wait returns nil when the daemon is asked to stop, or why it must.
func (d *daemon) wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		d.Log.Info("stopping")
		return nil
	case by := <-d.node.Superseded():
		return cluster.Replaced(by)
	case <-d.trouble.Done():
		return context.Cause(d.trouble)
	}
}

// announce says when the host is first ready, and what it owns.
func (d *daemon) announce(ctx context.Context, server *api.Server) error {
	d.Log.Info("starting", "host", d.node.Name, "class", d.node.Class, "fleet", d.node.Fleet(), "address", d.node.Address(), "data_dir", d.Settings.DataDir)
	for !d.lease.Ready() {
		if !ledger.Sleep(ctx, 20*time.Millisecond) {
			return nil
		}
	}
	d.wasReady.Store(true)
	facts := server.Health.Facts()
	d.Log.Info("ready", "api", server.URL, "owns_raw", d.node.Owned(facts.Fleet.Raw), "owns_dispatch", d.node.Owned(facts.Fleet.Dispatch),
		"raw_roster", facts.Fleet.Raw.Len(), "dispatch_roster", facts.Fleet.Dispatch.Len())
	for _, notice := range facts.Notices() {
		d.Log.Info(notice.Message, "try", notice.Hint)
	}
	return nil
}

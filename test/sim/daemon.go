package sim

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"muster/cluster"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
	"muster/internal/tickets"
	"muster/ownership"
	"muster/recovery"
	"muster/scheduler"
	"muster/store"
)

// daemon is one life of a host's process: the loops around the product's decisions.
type daemon struct {
	*machine
	w         *world
	replica   view
	contact   store.Contact
	following bool

	tenure  recovery.Tenure
	breaker recovery.Breaker
	boot    ownership.BootID // that has had leave
	leave   time.Time        // the keeper freezes its runs from then on
	beatAt  time.Duration    // of its last heartbeat
	runs    []*run

	heard   map[string]time.Duration
	sights  map[string]ownership.Sight
	rosters ownership.Rosters
	answers recovery.Answers
	timers  recovery.Timers
	steps   map[recovery.Step]bool // under way

	dealer *scheduler.Dealer
	agenda scheduler.Agenda
	acting map[board.Key]bool
	alarm  time.Duration // when it plans next, or 0
}

func (w *world) start(m *machine) {
	w.say(m.label, "starts")
	w.calmFrom = max(w.calmFrom, w.now+2*grace)
	d := &daemon{
		machine: m, w: w, replica: view{w.origin, map[string]int{}}, breaker: recovery.Breaker{Cooldown: 5 * time.Second},
		tenure: recovery.Tenure{Home: m.home, RestoreHold: 2 * time.Second, Offer: ownership.Offer{Slots: w.Slots, Grace: grace, Agents: []string{project.Command.Label()}}},
		heard:  map[string]time.Duration{}, answers: recovery.Answers{}, steps: map[recovery.Step]bool{},
		dealer: scheduler.NewDealer(m.name), agenda: scheduler.Agenda{}, acting: map[board.Key]bool{},
	}
	m.daemon = d
	d.after(w.upTo(time.Second), func() {
		for _, r := range m.results {
			d.settle(r)
		}
		d.beat()
		d.watch()
	})
}

// exit ends the daemon. Its keeper kills its runs, and the next daemon in this home finds them lost.
func (d *daemon) exit(why string) {
	d.w.say(d.label, "ends: "+why)
	d.daemon = nil
	d.killAll("its daemon died")
}

func (d *daemon) rules() tickets.Rules {
	return tickets.Rules{Host: d.name, Backoff: time.Second, Replica: d.replica, Now: d.clock, NewID: d.w.newID}
}

// advance brings the replica up to a commit.
func (d *daemon) advance(to *replica) {
	from := d.replica.replica
	if to.revision <= from.revision {
		return
	}
	d.replica.replica = to
	for r := from; r != to; r = r.next {
		for _, name := range r.next.edited {
			d.replica.count(name)
		}
		for _, key := range r.next.changed {
			d.dealer.Queue.Refresh(key, to)
			d.agenda.Refresh(key, to, d.clock())
			d.replica.count(r.next.Lookup(key).LastRun().Host)
		}
	}
	if len(from.hosts) == 0 || &from.hosts[0] != &to.hosts[0] {
		d.regroup()
	}
	d.wake(0)
}

func (d *daemon) editHost(name string, edit func(*ownership.Host, cluster.Tell), done func(error)) {
	d.try(func(c *ledger.Change) error {
		return cluster.EditHost(c, name, board.HostActor(d.name), func(h *ownership.Host, tell cluster.Tell) error {
			if h.Phase != ownership.Removed {
				edit(h, tell)
			}
			return nil
		})
	}, func(err error, _ bool) { done(err) })
}

func (d *daemon) condition() recovery.Condition {
	return recovery.Condition{Now: d.clock(), Addr: d.name, Fault: d.breaker.Open(d.clock())}
}

func (d *daemon) beat() {
	sent := d.clock()
	next := func(error) { d.after(d.tenure.Beat()-d.clock().Sub(sent), d.beat) }
	d.sync(func(err error) {
		self := d.replica.host(d.name)
		if err != nil {
			next(err)
			return
		}
		duty, err := d.tenure.Judge(self)
		var due []recovery.Action
		if duty == recovery.Outwait {
			due, err = d.tenure.Outwait(self, d.contact.Since, d.clock())
		}
		switch {
		case err != nil:
			d.exit(err.Error())
		case self.Phase == ownership.Removed:
			d.exit("it has been removed")
		case duty == recovery.Outwait:
			d.editHost(d.name, func(h *ownership.Host, tell cluster.Tell) {
				for _, a := range due {
					a.Apply(h, tell)
				}
			}, next)
		case duty == recovery.Keep:
			d.editHost(d.name, func(h *ownership.Host, tell cluster.Tell) { d.tenure.Update(h, d.condition(), tell) }, func(err error) {
				if lasts, granted := d.tenure.Leave(d.replica.host(d.name)); granted && err == nil {
					d.boot, d.leave, d.beatAt = d.tenure.Boot(), sent.Add(lasts), d.w.now
					d.wake(0)
				}
				next(err)
			})
		default:
			if duty == recovery.Renounce {
				d.killAll(d.name + " expired")
				d.boot = ""
				d.tenure.Reboot(ownership.BootID(fmt.Sprint(d.w.dice.Uint32())))
			}
			d.editHost(d.name, func(h *ownership.Host, tell cluster.Tell) { d.tenure.Start(h, d.condition(), tell) }, next)
		}
	})
}

// listen is gossip: a peer is dead after three silent seconds, and stalled while it answers with no heartbeat.
func (d *daemon) listen() {
	now, sights, hears := d.w.now, make(map[string]ownership.Sight, len(d.w.machines)), d.w.gossips(d.machine)
	for _, m := range d.w.machines {
		if hears && d.w.gossips(m) {
			d.heard[m.name] = now
		}
		switch at, ever := d.heard[m.name]; {
		case !ever || sights[m.name] == ownership.Alive:
		case now-at > 3*time.Second:
			sights[m.name] = ownership.Dead
		case m.daemon != nil && now-m.daemon.beatAt > grace/2:
			sights[m.name] = ownership.Stalled
		default:
			sights[m.name] = ownership.Alive
		}
	}
	if !maps.Equal(sights, d.sights) {
		d.sights = sights
		d.regroup()
		d.wake(0)
	}
}

func (d *daemon) regroup() {
	l := ownership.Liveness{Self: d.name, Sights: d.sights, DeafFor: d.w.now}
	for name, at := range d.heard {
		if name != d.name && d.sights[name] == ownership.Dead {
			l.DeafFor = min(l.DeafFor, d.w.now-at)
		} else if name != d.name {
			l.DeafFor = 0
			break
		}
	}
	d.rosters = ownership.NewRosters(d.replica.hosts, l)
}

// watch applies the plans of recovery.
func (d *daemon) watch() {
	d.listen()
	contact := d.contact.At(d.clock(), grace/2)
	due, next := d.timers.Due(recovery.Plan(recovery.View{
		Self: d.name, Rosters: d.rosters, Hosts: d.replica.hosts, Sights: d.sights, Answered: d.answers.Since(d.replica.hosts, d.sights),
		Running: d.replica.Running,
	}), contact.Since, d.clock())
	d.after(next, d.watch)
	for _, a := range due {
		if !contact.InTouch || d.steps[a.Step] {
			continue
		}
		d.steps[a.Step] = true
		if a.Kind != recovery.TakeOver {
			d.editHost(a.Host, func(h *ownership.Host, tell cluster.Tell) { a.Apply(h, tell) }, func(error) { delete(d.steps, a.Step) })
			continue
		}
		d.update(func(c *ledger.Change) error { return d.rules().TakeOver(c, a.Ticket, a.Fence, a.Reason) }, func(err error) {
			if delete(d.steps, a.Step); err == nil {
				d.w.Takeovers++
			}
		})
	}
}

// wake has the daemon plan after a wait, unless it will sooner.
func (d *daemon) wake(wait time.Duration) {
	at := d.w.now + wait + 1
	if d.alarm != 0 && d.alarm <= at {
		return
	}
	d.alarm = at
	d.after(wait, func() {
		if d.alarm == at {
			d.alarm = 0
			d.reconcile()
			d.wake(min(d.dispatch(), d.workflow()))
		}
	})
}

func (d *daemon) permitted() bool {
	return d.boot != "" && !d.clock().After(d.leave) && d.condition().Fault == ""
}

// Reserve implements [tickets.Dispatcher].
func (d *daemon) Reserve(t *board.Ticket) (ownership.BootID, bool) {
	return d.boot, d.permitted() && d.dealer.Reserve(t, d.replica, d.rosters, d.clock())
}

// Release implements [tickets.Dispatcher].
func (d *daemon) Release(won bool) {
	if d.dealer.Release(); won {
		d.w.Won++
	}
	d.wake(0)
}

func (d *daemon) dispatch() (holds time.Duration) {
	if !d.permitted() {
		d.dealer.Rest()
		return time.Minute
	}
	starts, holds := d.dealer.Pass(d.replica, d.rosters, d.clock())
	for _, start := range starts {
		boot := d.boot
		d.update(func(c *ledger.Change) error { return d.rules().Claim(c, start.Ticket, boot) }, func(err error) {
			if err == nil {
				d.w.Won++
			} else if errors.Is(err, tickets.ErrOvertaken) {
				d.w.Lost++
			}
			d.dealer.Answered(start.Ticket, d.replica)
			d.wake(0)
		})
	}
	return holds
}

func (d *daemon) workflow() (holds time.Duration) {
	due, holds := d.agenda.Due(d.rosters, d.name, d.clock())
	for _, item := range due {
		if d.acting[item.Ticket] {
			continue
		}
		d.acting[item.Ticket] = true
		d.update(func(c *ledger.Change) error {
			_, err := d.rules().Advance(c, item.Ticket)
			return err
		}, func(error) {
			delete(d.acting, item.Ticket)
			item.From = d.clock().Add(500 * time.Millisecond)
			d.wake(0)
		})
	}
	return holds
}

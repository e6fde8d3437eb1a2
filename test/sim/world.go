// Package sim runs a fleet in one goroutine, from a seed, and records its history.
//
// The decisions are the product's own: the board's rules and guards, every change to a ticket, rosters,
// the scheduler's plans, the workflow, the lease's tenure and recovery. What is modelled is all
// that does I/O: the ledger, the network, gossip, the keeper, and the loops that call those decisions.
package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/google/btree"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/scheduler"
	"muster/test/history"
)

const (
	grace = 6 * time.Second
	// patience is how long a fleet has to finish, after its last ticket was filed or finished.
	patience = 30 * time.Minute
)

// Scenario is the size of a run. The seed decides the rest.
type Scenario struct {
	Seed                  uint64
	Hosts, Slots, Tickets int
	Faults                int           // at any host and time
	Ambushes              int           // more faults, each at a host that has just claimed or begun to land
	Drift                 float64       // how much faster or slower than the truth a clock may run
	Over                  time.Duration // the time in which tickets are filed and faults begin
	Work                  time.Duration // the longest that a run takes
	Lag                   time.Duration // the longest that news of a commit waits to be sent
	Trace                 io.Writer     // or nil

	kinds []fault
	file  func(w *world, i int)
}

// Small returns a seed's scenario of a few hosts under many faults.
func Small(seed uint64) Scenario {
	dice := rand.New(rand.NewPCG(seed, 1))
	return Scenario{
		Seed: seed, Hosts: 2 + dice.IntN(5), Slots: 1 + dice.IntN(3), Tickets: 8, Faults: 6, Ambushes: 6, Drift: 0.075,
		Over: 20 * time.Second, Work: 10 * time.Second, Lag: time.Duration(dice.IntN(3)) * 150 * time.Millisecond,
		kinds: faults, file: (*world).fileThroughAHost,
	}
}

// Large returns a scenario that gives each host the same load at any size: 100 tickets, and a one in ten chance of a crash or a sleep.
func Large(seed uint64, hosts int) Scenario {
	return Scenario{
		Seed: seed, Hosts: hosts, Slots: 4, Tickets: 100 * hosts, Faults: max(1, hosts/10), Drift: 0.03,
		Over: 100 * time.Second, Work: 4 * time.Second, Lag: 400 * time.Millisecond, kinds: outages, file: (*world).fileInBulk,
	}
}

// Outcome is what a run leaves.
type Outcome struct {
	history.History
	Counts
}

// Counts is what a run cost.
type Counts struct {
	Won, Lost, Takeovers, Landings int
	Interrupted                    int // landings whose host was lost
	Moved                          int // tickets that went on elsewhere, once their host had gone
	Commits, Refused, Syncs        int
	Written                        int // bytes, each of which every host is sent
}

type world struct {
	Scenario
	Outcome
	dice     *rand.Rand
	now      time.Duration // the true time, which no host knows
	agenda   *btree.BTreeG[event]
	serial   int
	ledger   *authority
	origin   *replica      // from which a new daemon follows
	awayTill time.Duration // the ledger is down until then
	calmFrom time.Duration // every fault has ended by then, and been noticed
	machines []*machine
	unfiled  int
	moved    time.Duration // when a ticket was last filed or finished
}

// Run plays a scenario out, until everything has finished or nothing has for a long time.
func Run(s Scenario) Outcome {
	w := &world{Scenario: s, dice: rand.New(rand.NewPCG(s.Seed, 0)), agenda: btree.NewG(8, earlier), ledger: newAuthority(), unfiled: s.Tickets}
	w.origin, w.Landed = w.ledger.head, map[string]bool{}
	w.operate(func(c *ledger.Change) {
		ledger.Put(c, ledger.FleetKey, &ledger.Fleet{Epoch: 1})
		ledger.Put(c, ledger.ProjectKey(shop.Name), shop)
	})
	for range s.Hosts {
		w.join()
	}
	for i := range s.Tickets {
		w.after(w.upTo(s.Over), func() { s.file(w, i) })
	}
	for range s.Faults {
		w.after(w.upTo(s.Over), func() { w.strike("") })
	}
	for quiet := time.Duration(0); w.now-quiet < 3*grace && w.now-w.moved < patience+s.Over; {
		next, _ := w.agenda.DeleteMin()
		w.now = next.at
		if next.do(); w.unfiled > 0 || w.ledger.head.open > 0 || w.now < w.calmFrom || w.now < s.Over {
			quiet = w.now
		}
	}
	w.Events, w.History.Tickets = map[string][]board.Event{"the ledger": w.ledger.events}, map[board.Key]history.Ticket{}
	for key := board.Key(1); int(key) < len(w.ledger.tickets); key++ {
		t := w.ledger.head.Lookup(key)
		if w.Written = w.ledger.written; moved(t) {
			w.Moved++
		}
		w.History.Tickets[key] = recorded(t, scheduler.Wait{Reason: board.Holdup(t, w.ledger.head).Message})
	}
	return w.Outcome
}

func recorded(t *board.Ticket, why scheduler.Wait) history.Ticket {
	r := history.Ticket{Key: t.Key, Title: t.Title, Status: t.Status, Mode: t.Mode, Waiting: why.Reason, Review: t.ReviewKey, Landed: t.Landed, Lands: t.Project != "" && t.Audit == nil}
	if t.Delivery != nil && r.Lands {
		r.Commit = t.Delivery.Commit
	}
	if t.Delivery != nil {
		r.Evidence = len(t.Delivery.Evidence)
	}
	return r
}

func moved(t *board.Ticket) bool {
	for i := 1; i < len(t.Runs); i++ {
		if before := t.Runs[i-1]; before.Outcome == board.Lost && before.Host != t.Runs[i].Host {
			return true
		}
	}
	return false
}

// operate makes an operator's change, which meets no fault.
func (w *world) operate(build func(*ledger.Change)) {
	c := ledger.NewChange(ledger.Embedded, w.ledger.head.read)
	build(c)
	_ = w.commit(c) // it was built from the head
}

func (w *world) commit(c *ledger.Change) error {
	events, err := w.ledger.commit(c)
	if w.Commits++; err != nil {
		w.Refused++
		return err
	}
	for _, e := range events {
		if w.Trace != nil {
			w.say("ledger", fmt.Sprintf("%s %s by %s: %s", e.Name, subject(e), e.Actor, e.Message))
		}
		if e.Name == board.TicketCreated || e.Name == board.TicketDone {
			w.moved = w.now
		}
		if w.Ambushes > 0 && (e.Name == board.TicketClaimed && w.oneIn(10) || e.Name == board.TicketLanding && w.oneIn(2)) {
			w.Ambushes--
			w.after(w.upTo(w.Work/4), func() { w.strike(e.Host) })
		}
	}
	for _, m := range w.machines {
		if m.daemon != nil {
			m.daemon.follow()
		}
	}
	return nil
}

func subject(e board.Event) string {
	if e.Ticket == 0 {
		return e.Host
	}
	return fmt.Sprint(e.Ticket, "/", e.Generation)
}

func (w *world) say(who, what string) {
	if w.Trace != nil {
		_, _ = fmt.Fprintf(w.Trace, "%9.3f %-7s %s\n", w.now.Seconds(), who, what)
	}
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.dice.Int64N(int64(d))) }

func (w *world) newID() string { return fmt.Sprint(w.dice.Uint64()) }

func (w *world) oneIn(n int) bool { return w.dice.IntN(n) == 0 }

func (w *world) after(d time.Duration, do func()) {
	w.serial++
	w.agenda.ReplaceOrInsert(event{w.now + max(d, 0), w.serial, do})
}

type event struct {
	at     time.Duration
	serial int
	do     func()
}

func earlier(a, b event) bool { return a.at < b.at || a.at == b.at && a.serial < b.serial }

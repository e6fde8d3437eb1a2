package sim

import (
	"fmt"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/tickets"
	"muster/scheduler"
	"muster/test/history"
)

// A command is named for what it does.
const (
	succeeds = "succeeds"
	falters  = "fails half the time"
	fails    = "fails"
	hangs    = "hangs"
	approves = "approves"
	wavers   = "approves half the time"
	rejects  = "rejects"
	babbles  = "gives no verdict"
	lands    = "lands"
)

var (
	workers   = []string{succeeds, succeeds, succeeds, succeeds, succeeds, falters, fails, hangs}
	reviewers = []string{"", "", "", approves, approves, wavers, rejects, babbles}
)

// draft returns a ticket of any kind.
func (w *world) draft(title string) board.Draft {
	if w.oneIn(4) {
		return board.Draft{Title: title, Project: shop.Name}
	}
	return board.Draft{Title: title, Run: workers[w.dice.IntN(len(workers))], Review: reviewers[w.dice.IntN(len(reviewers))]}
}

// fileInBulk files a ticket at the ledger itself, in an import of which there is one a second. Nine in ten need one run and no review.
func (w *world) fileInBulk(i int) {
	d := board.Draft{Title: fmt.Sprint("Ticket ", i), Run: succeeds}
	if w.oneIn(10) {
		d.Run, d.Review = workers[w.dice.IntN(len(workers))], reviewers[w.dice.IntN(len(reviewers))]
	}
	t, _ := d.Ticket()
	w.after(time.Second-w.now%time.Second, func() {
		w.operate(func(c *ledger.Change) {
			rules := tickets.Rules{Replica: w.ledger.head, Now: func() time.Time { return epoch.Add(w.now) }, NewID: w.newID}
			key, _, _ := rules.File(c, board.Operator, *t) // a refusal shows as a lost ticket
			w.Acks, w.unfiled = append(w.Acks, history.Ack{Ticket: key, Title: d.Title}), w.unfiled-1
		})
	})
}

// fileThroughAHost files a ticket through some host, and through another for as long as it has no answer.
func (w *world) fileThroughAHost(i int) {
	title := fmt.Sprint("Ticket ", i)
	draft := w.draft(title)
	draft.IdempotencyKey = title
	t, _ := draft.Ticket()
	acknowledged := false
	var send func()
	send = func() {
		if acknowledged {
			return
		}
		w.after(grace, send)
		d := w.machines[w.dice.IntN(len(w.machines))].daemon
		if d == nil || w.now < d.paused || d.replica.revision == 0 {
			return
		}
		var key board.Key
		start := tickets.HeadStart{Dispatcher: d}
		d.update(func(c *ledger.Change) (err error) {
			key, _, err = start.File(c, d.rules(), board.Operator, *t)
			return err
		}, func(err error) {
			if start.End(err == nil); err != nil {
				return
			}
			if w.Acks = append(w.Acks, history.Ack{Ticket: key, Title: title}); !acknowledged {
				acknowledged, w.unfiled = true, w.unfiled-1
			}
			d.after(w.upTo(grace), func() { d.explain(key) })
		})
	}
	send()
}

// explain records what the daemon would tell someone who asked why a ticket waits.
func (d *daemon) explain(key board.Key) {
	if t := d.replica.Lookup(key); t != nil && t.Status == board.Todo {
		now := scheduler.Situation{Tickets: d.replica, Rosters: d.rosters, Free: d.replica.FreeSlots(), Contact: d.contact.At(d.clock(), grace/2), Now: d.clock()}
		d.w.Waits = append(d.w.Waits, recorded(t, now.Why(t)))
	}
}

package sim

import (
	"errors"
	"time"

	"muster/internal/ledger"
)

var (
	errSilence = errors.New("the ledger did not answer")
	epoch      = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

// after runs something in the daemon, by its own clock. A pause puts it off, and a crash forgets it.
func (d *daemon) after(wait time.Duration, do func()) {
	d.w.after(time.Duration(float64(wait)/d.rate)+1, func() {
		if d.daemon == d && d.w.now < d.paused {
			d.after(d.paused-d.w.now, do)
		} else if d.daemon == d {
			do()
		}
	})
}

func (d *daemon) clock() time.Time {
	return epoch.Add(d.skew + time.Duration(float64(d.w.now)*d.rate))
}

// call has the ledger serve a request, and calls done once. A request that was given up on may still be served.
func (d *daemon) call(serve func() error, done func(error)) {
	answered := false
	answer := func(err error) {
		if !answered {
			answered = true
			done(err)
		}
	}
	d.after(grace/2, func() { answer(errSilence) })
	if takes, arrives := d.w.travel(d.machine, d.mute); arrives {
		d.w.after(takes, func() {
			before := d.w.ledger.head
			err, head := serve(), d.w.ledger.head
			if takes, arrives := d.w.travel(d.machine, d.deaf); arrives {
				d.after(takes, func() { d.advance(head); answer(err) })
			} else if head != before {
				d.w.say(d.label, "its commit was applied, and the answer is lost")
			}
		})
	}
}

// follow sends the daemon the commits that it lacks. What is lost comes with the next, or with a sync.
func (d *daemon) follow() {
	if d.following {
		return
	}
	if takes, arrives := d.w.travel(d.machine, d.deaf); arrives {
		d.following = true
		d.after(takes+d.w.upTo(d.w.Lag+1), func() {
			d.following = false
			d.advance(d.w.ledger.head)
		})
	}
}

func (d *daemon) sync(done func(error)) {
	d.w.Syncs++
	d.call(func() error { return nil }, func(err error) {
		if err == nil {
			d.contact.Confirm(d.clock(), grace/2)
		}
		done(err)
	})
}

// try builds a change from the replica, and commits it.
func (d *daemon) try(build func(*ledger.Change) error, done func(err error, sent bool)) {
	c := ledger.NewChange(ledger.Embedded, d.replica.read)
	if err := build(c); err != nil || c.Empty() {
		done(err, false)
		return
	}
	d.call(func() error { return d.w.commit(c) }, func(err error) { done(err, true) })
}

// update tries for as long as others get there first. A refusal stands only once a sync has confirmed it.
func (d *daemon) update(build func(*ledger.Change) error, done func(error)) {
	var attempt func(confirmed bool)
	attempt = func(confirmed bool) {
		d.try(build, func(err error, sent bool) {
			switch {
			case errors.Is(err, ledger.ErrStale):
				d.after(d.w.upTo(20*time.Millisecond), func() { attempt(true) })
			case sent || confirmed:
				done(err)
			default:
				d.sync(func(err error) {
					if err != nil {
						done(err)
					} else {
						attempt(true)
					}
				})
			}
		})
	}
	attempt(false)
}

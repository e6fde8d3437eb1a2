package git

import (
	"cmp"
	"time"

	"muster/internal/ledger"
)

// courtesy is how long the host that had the last turn leaves the next to others, since a race wastes a push. It covers a push and the news of it.
const courtesy = 3 * time.Second

// starved is how long a host is kept from a turn before it stops leaving a gap after each of the others'.
const starved = 10 * time.Second

// pace shares a remote's pushes among the hosts, each of which counts the frames that it sees. Two may go at
// once, and then one in each interval, so that no minute has more than it should.
type pace struct {
	interval time.Duration
	drained  time.Time // when the turns so far will have been paid for
	looked   time.Time // a frame that is new was pushed after this, whatever its host's clock said
	own      time.Time // when the last turn ended, if it was this host's

	// Whoever pushed last is up to date, and wins the next race. So after each turn the ref is left alone for
	// long enough that a host with an urgent change can fetch and push, however many turns a minute may have.
	gap     time.Duration
	counted time.Time
	// Each host's gap is from its own last push. After a slow one, the rest could always go before it had ended.
	kept time.Time // when it was first told to wait, since its last push

	pause       time.Duration // the last that the remote asked for, until a push goes through
	pausedUntil time.Time
	rest        time.Duration // the last after a refusal, which holds back even what is urgent
	restedBy    time.Time
}

func newPace(perMinute int) pace {
	if perMinute == 0 {
		return pace{}
	}
	return pace{interval: 61 * time.Second / time.Duration(perMinute-1)}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// count takes note of a turn.
func (p *pace) count(at time.Time, own bool, now time.Time) {
	ago := max(0, min(now.Sub(at), now.Sub(p.looked)))
	p.drained = now.Add(min(later(p.drained, now.Add(-ago)).Sub(now)+p.interval, 2*p.interval))
	p.own, p.counted = time.Time{}, now.Add(-ago)
	if own {
		p.own, p.counted = now, now
	}
}

// pushed takes note of a push that went through.
func (p *pace) pushed(took time.Duration) {
	p.pause, p.rest, p.gap, p.kept = 0, 0, min(3*took, courtesy), time.Time{}
}

// slowDown obeys a remote that has asked for it: for as long as it says, or else for a minute and then longer.
func (p *pace) slowDown(asked time.Duration, now time.Time) {
	p.refused(now)
	p.pause = min(max(time.Minute, 2*p.pause), 15*time.Minute)
	if asked > 0 {
		p.pause = min(asked, time.Hour)
	}
	p.pausedUntil = now.Add(p.pause)
}

// refused takes note of a push that failed for certain, with no rival to explain it.
func (p *pace) refused(now time.Time) {
	p.rest = min(max(time.Second/2, 2*p.rest), 15*time.Second)
	p.restedBy = now.Add(p.rest)
}

// early returns why a change must wait, or nil.
func (p *pace) early(now time.Time, urgent bool) *ledger.Early {
	turn := p.drained.Add(-p.interval)
	if !p.own.IsZero() {
		turn = later(turn, p.own).Add(min(courtesy, p.interval/4))
	}
	if p.kept.IsZero() || now.Sub(p.kept) < starved {
		turn = later(turn, p.counted.Add(p.gap))
	}
	if turn = later(turn, p.pausedUntil); urgent {
		turn = now
	}
	if wait := later(turn, p.restedBy).Sub(now); wait > 0 {
		p.kept = cmp.Or(p.kept, now)
		return &ledger.Early{Wait: wait, Told: !urgent && p.pausedUntil.After(now)}
	}
	return nil
}

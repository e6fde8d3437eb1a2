package recovery

import (
	"fmt"
	"time"

	"muster/cluster"
	"muster/internal/board"
	"muster/ownership"
)

// beats is how many times a host syncs in one grace period. One beat is also
// the margin between the end of its lease and the earliest expiry.
const beats = 6

// Tenure holds the decisions of a worker's [Lease]. It does no I/O and reads no clock.
type Tenure struct {
	Home        ownership.Home
	Offer       ownership.Offer
	RestoreHold time.Duration

	boot  ownership.BootID
	began bool // the ledger has shown boot

	outwaited ownership.BootID // from another home
	inherited int              // the challenges that it had when this daemon first saw it
	timers    Timers
}

// Duty is what a beat must do.
type Duty int

// The duties.
const (
	Keep     Duty = iota // update the record, and renew the lease
	Outwait              // the last boot began in another home
	Renounce             // kill every run, and only then take a new boot
	Begin                // write that boot into the record
)

// Condition is how a host stands at one moment.
type Condition struct {
	Now       time.Time
	Addr      string
	Fault     string           // why it should take no work, or ""
	CleanStop ownership.BootID // the last boot that ended on purpose
}

// Beat returns the time between beats.
func (t *Tenure) Beat() time.Duration { return t.Offer.Grace / beats }

// Boot returns the boot that this daemon has, or is about to.
func (t *Tenure) Boot() ownership.BootID { return t.boot }

// Reboot takes a new boot. The runs of the last must be dead.
func (t *Tenure) Reboot(boot ownership.BootID) { t.boot, t.began = boot, false }

// Judge returns what the host's record, as of a sync, calls for.
func (t *Tenure) Judge(self *ownership.Host) (Duty, error) {
	switch {
	case self.Boot != t.boot && t.began:
		return Keep, ErrTwin
	case self.MayRunBeyond(t.Home):
		return Outwait, nil
	case t.boot == "" || self.Boot == t.boot && !self.Booted():
		return Renounce, nil
	case self.Boot != t.boot:
		return Begin, nil
	}
	t.began = true
	return Keep, nil
}

// Leave returns how long the work may run, from the sending of the sync that the record is no older than.
//
// A challenge that a sync does not show was committed after that sync was sent, and nobody
// may expire it sooner than a grace period later. So no clock has to be shared.
func (t *Tenure) Leave(self *ownership.Host) (lasts time.Duration, granted bool) {
	return t.Offer.Grace - t.Beat(), self.In(t.boot) && !self.Challenged()
}

// Start writes a new boot into the host's record. A host whose last boot did
// not end on purpose is back from the dead, and holds itself out of dispatch.
func (t *Tenure) Start(h *ownership.Host, c Condition, tell cluster.Tell) {
	if h.Boot == t.boot || h.MayRunBeyond(t.Home) {
		return // an earlier try has landed after all, or a twin's has
	}
	flapped := (h.Booted() || h.Phase == ownership.Expired) && h.Boot != c.CleanStop
	h.Begin(t.boot)
	h.Offer, h.Addr, h.Home = t.Offer, c.Addr, t.Home
	tell(board.HostStarted, fmt.Sprintf("is up at %s, slots: %d", h.Addr, h.Slots))
	if flapped && t.RestoreHold > 0 {
		tell(board.HostHeld, fmt.Sprintf("is back from the dead, and is held for %v", h.Flap(t.RestoreHold, c.Now)))
	}
}

// Update brings the record of the present boot up to date.
func (t *Tenure) Update(h *ownership.Host, c Condition, tell cluster.Tell) {
	if !h.In(t.boot) {
		return
	}
	if h.Challenged() {
		h.Answers = h.Challenges
		tell(board.HostAnswered, "is alive, and keeps its work")
	}
	if h.Addr != c.Addr {
		h.Addr = c.Addr
		tell(board.HostMoved, "is at "+c.Addr+" now")
	}
	if h.Held() && c.Now.After(h.HeldUntil) {
		h.HeldUntil = time.Time{}
		tell(board.HostRestored, "has served its hold")
	}
	if (c.Fault == "") != (h.Sidelined == "") {
		h.Sidelined = c.Fault
		if c.Fault == "" {
			tell(board.HostRestored, "is no longer sidelined")
		} else {
			tell(board.HostSidelined, c.Fault)
		}
	}
}

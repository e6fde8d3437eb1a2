package ownership

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"time"
)

// HostID identifies a host by its key, whatever its name and address.
type HostID uint64

// IDOf returns the id of the host that holds key.
func IDOf(key ed25519.PublicKey) HostID {
	sum := sha256.Sum256(key)
	return HostID(binary.BigEndian.Uint64(sum[:]))
}

func (id HostID) String() string { return strconv.FormatUint(uint64(id), 10) }

// BootID names one life of a worker, from joining in to stopping or expiring.
type BootID string

// Home names a data directory in one life of a machine. A daemon can find and
// kill the runs that an earlier one left in its own home, and in no other.
type Home string

// Class says what a host is for.
type Class string

// The host classes.
const (
	Worker    Class = "worker"    // runs tickets, and may vote
	Developer Class = "developer" // runs nothing, but may change the board
	Monitor   Class = "monitor"   // only observes
)

// Covers reports whether a host of class c may do all that one of class other may.
func (c Class) Covers(other Class) bool {
	order := []Class{Monitor, Developer, Worker}
	needed := slices.Index(order, other)
	return needed >= 0 && slices.Index(order, c) >= needed
}

// Phase is where a host stands in its life. Only workers go past Enrolled,
// other than to Removed.
type Phase string

// The phases.
const (
	Enrolled Phase = "enrolled" // admitted, and yet to boot
	Up       Phase = "up"
	Stopping Phase = "stopping" // handing its work over
	Stopped  Phase = "stopped"
	Expired  Phase = "expired" // left a challenge unanswered
	Removed  Phase = "removed"
)

// Seat is a host's part in the embedded ledger.
type Seat string

// The seats.
const (
	NoSeat  Seat = ""
	Learner Seat = "learner"
	Voter   Seat = "voter"
)

// Protocol numbers what a fleet's hosts say to each other, and write in its ledger.
type Protocol int

// Protocols are those that a binary can work at.
type Protocols struct {
	Oldest Protocol `json:"oldest"`
	Newest Protocol `json:"newest"`
}

// Retention is how much of the archive a worker wants kept.
type Retention struct {
	For   time.Duration `json:"for"`
	Space int64         `json:"space"`
}

// Or returns the retention that keeps all that either does.
func (r Retention) Or(other Retention) Retention {
	return Retention{max(r.For, other.For), max(r.Space, other.Space)}
}

// Offer is what a worker's own settings say of it.
type Offer struct {
	Version   string        `json:"version,omitempty"`
	Speaks    Protocols     `json:"speaks,omitzero"`
	Slots     int           `json:"slots,omitempty"`
	Labels    []string      `json:"labels,omitempty"`
	Agents    []string      `json:"agents,omitempty"` // labels too, for the kinds of agent that work on it
	CanVote   bool          `json:"can_vote,omitempty"`
	Grace     time.Duration `json:"grace,omitempty"` // how long it has to answer a challenge
	Retention Retention     `json:"retention,omitzero"`
}

// Host is a host's record in the ledger. Whatever keeps a host from work is in
// here, so that every host agrees on it, that host included.
type Host struct {
	Name  string            `json:"name"`
	Key   ed25519.PublicKey `json:"key"`
	Class Class             `json:"class"`
	Addr  string            `json:"addr"`
	Seat  Seat              `json:"seat,omitempty"`
	Offer

	Phase      Phase  `json:"phase"`
	Boot       BootID `json:"boot,omitempty"`
	Home       Home   `json:"home,omitempty"`       // of that boot
	Challenges int    `json:"challenges,omitempty"` // raised against this boot
	Answers    int    `json:"answers,omitempty"`

	Draining  bool        `json:"draining,omitempty"`
	Removing  bool        `json:"removing,omitempty"`
	Sidelined string      `json:"sidelined,omitempty"` // the fault that keeps it from work
	HeldUntil time.Time   `json:"held_until,omitzero"` // by its own clock; it lifts the hold itself
	Flaps     []time.Time `json:"flaps,omitempty"`
}

// ID returns the host's id.
func (h *Host) ID() HostID { return IDOf(h.Key) }

// Booted reports whether the host's latest boot has yet to end.
func (h *Host) Booted() bool { return h.Phase == Up || h.Phase == Stopping }

// In reports whether boot is the host's current one, and has yet to end.
func (h *Host) In(boot BootID) bool { return h.Booted() && h.Boot == boot }

// MayRunBeyond reports whether the host may have runs that are out of reach from a home.
func (h *Host) MayRunBeyond(here Home) bool { return h.Booted() && h.Home != here }

// Challenged reports whether a challenge awaits the host's answer.
func (h *Host) Challenged() bool { return h.Booted() && h.Challenges > h.Answers }

// Held reports whether the host is serving a restore hold.
func (h *Host) Held() bool { return !h.HeldUntil.IsZero() }

// Withdrawn says why the host takes no new work at all, or is "".
func (h *Host) Withdrawn() string {
	switch {
	case h.Phase == Enrolled:
		return "never started"
	case h.Phase != Up:
		return string(h.Phase)
	case h.Removing:
		return "being removed"
	case h.Draining:
		return "draining"
	case h.Sidelined != "":
		return "sidelined: " + h.Sidelined
	}
	return ""
}

// Lacks returns the first of labels that the host does not have, or "".
func (h *Host) Lacks(labels []string) string {
	for _, label := range labels {
		if !slices.Contains(h.Labels, label) && !slices.Contains(h.Agents, label) {
			return label
		}
	}
	return ""
}

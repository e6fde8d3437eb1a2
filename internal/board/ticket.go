// Package board holds the ticket and the rules of its life. It does no I/O and
// reads no clock.
//
// A change is a list of steps, and [Overlay.Take] puts each through one table
// of guards. An [Edit] does so as it makes them, and the ledger does so again
// at its door. [Next] says what the fleet should do for a ticket, and [Concerns]
// what a person should know.
package board

import (
	"strconv"
	"strings"
	"time"

	"muster/internal/board/project"
	"muster/ownership"
)

// Key is a ticket's number. People know it as T-12.
type Key uint64

// ParseKey reads a key in either letter case.
func ParseKey(s string) (Key, error) {
	digits, ok := strings.CutPrefix(strings.ToUpper(strings.TrimSpace(s)), "T-")
	n, err := strconv.ParseUint(digits, 10, 40)
	if !ok || err != nil || n == 0 {
		return 0, Errorf(ValidationFailed, "%.40q is not a ticket key; a key looks like T-12", s).Try("muster ls --all")
	}
	return Key(n), nil
}

func (k Key) String() string { return "T-" + strconv.FormatUint(uint64(k), 10) }

// MarshalText writes a key as people know it.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText undoes MarshalText.
func (k *Key) UnmarshalText(text []byte) (err error) {
	*k, err = ParseKey(string(text))
	return err
}

// Round counts a ticket's deliveries. Evidence belongs to one round.
type Round uint32

func (r Round) String() string { return strconv.Itoa(int(r)) }

// Kind tells work from a container of work.
type Kind string

// The kinds.
const (
	Task Kind = "task"
	Epic Kind = "epic"
)

// Mode says what it takes to close a ticket.
type Mode string

// The modes.
const (
	Off   Mode = "off"
	Auto  Mode = "auto"
	Human Mode = "human"
)

// Modes lists the modes, from the loosest to the tightest.
var Modes = []Mode{Off, Auto, Human}

// Priority orders the queue.
type Priority string

// Priorities lists the priorities, most pressing first.
var Priorities = []Priority{"urgent", "high", "medium", "low"}

// BlockedReason says what kind of thing a blocked ticket waits for.
type BlockedReason string

// The reasons that the fleet itself gives.
const (
	ForDecision BlockedReason = "decision"
	External    BlockedReason = "external"
	Resource    BlockedReason = "resource"
)

// BlockedReasons lists every reason.
var BlockedReasons = []BlockedReason{"clarify", ForDecision, "dependency", "out_of_bounds", "defect", External, Resource, "unknown"}

// Ticket is one piece of work, as the ledger stores it. It is shared, so an
// edit replaces what it points to and never changes that.
type Ticket struct {
	ID      string    `json:"id"` // unique even where a restore reuses a key
	Key     Key       `json:"key"`
	Kind    Kind      `json:"kind"`
	Created time.Time `json:"created"`
	Author  Actor     `json:"author"`
	Spec
	Children   []Key    `json:"children,omitempty"`    // sorted
	Audit      *Audit   `json:"audit,omitempty"`       // set on a review
	Consult    *Consult `json:"consult,omitempty"`     // set on a try of a director's
	ConsultKey Key      `json:"consult_key,omitempty"` // the latest such try at this ticket, until what it said is applied
	Fix        bool     `json:"fix,omitempty"`         // it was filed for its epic's rejection
	Reopened   []Rolled `json:"reopened,omitempty"`    // an epic's children as they stood when it last closed

	Status  Status    `json:"status"`
	Since   time.Time `json:"since"` // when it entered that status
	Updated time.Time `json:"updated"`
	Version Version   `json:"version"`
	Block   *Block    `json:"block,omitempty"`
	Talk

	Round     Round     `json:"round"`
	Delivery  *Delivery `json:"delivery,omitempty"`   // set exactly while it is in review or done
	ReviewKey Key       `json:"review_key,omitempty"` // its latest review, of this round or an earlier one
	Findings  string    `json:"findings,omitempty"`   // why it last came back

	Origin   *Origin   `json:"origin,omitempty"`
	Pull     *Pull     `json:"pull,omitempty"`
	Progress *Progress `json:"progress,omitempty"`
	Landing  *Landing  `json:"landing,omitempty"`
	Landed   string    `json:"landed,omitempty"` // the commit on the base that holds this round's work
	Usage    Usage     `json:"usage,omitzero"`   // in all, with its reviews'

	Holder    Actor           `json:"holder,omitempty"`
	Workers   []Actor         `json:"workers,omitempty"`  // the people and agents who have ever held it, or for an epic its children; sorted
	Heartbeat time.Time       `json:"heartbeat,omitzero"` // of a holder that is not a run
	Fence     ownership.Fence `json:"fence,omitzero"`
	Stop      *Stop           `json:"stop,omitempty"`
	Runs      []Run           `json:"runs,omitempty"` // the latest few, oldest first
	Spent
}

// Version counts a ticket's changes, but for heartbeats.
type Version uint32

// Block says why a ticket is blocked.
type Block struct {
	Reason BlockedReason `json:"reason,omitempty"`
	Note   string        `json:"note,omitempty"`
	By     Actor         `json:"by,omitempty"`
	Hold   bool          `json:"hold,omitempty"` // the fleet stopped a cycle, and only a person releases it
}

// Bounds on every cycle.
const (
	MaxAttempts  = 3
	MaxTakeovers = 5
	MaxFaults    = 20
	// MaxReturns is the return that holds a ticket instead: the third rejection,
	// or the third unusable verdict, after two were sent back.
	MaxReturns = 3
)

// Spent is how much of those bounds a ticket has used. It travels with the
// ticket, and only a person gives it back.
type Spent struct {
	Attempts  int       `json:"attempts,omitempty"` // failed ones, in this round
	Takeovers int       `json:"takeovers,omitempty"`
	Faults    int       `json:"faults,omitempty"` // of the hosts that have tried it
	Returns   int       `json:"returns,omitempty"`
	Consults  int       `json:"consults,omitempty"`
	AgentRuns int       `json:"agent_runs,omitempty"`
	Cost      float64   `json:"cost,omitempty"`
	Released  bool      `json:"released,omitempty"` // a person has given it this allowance
	Repulled  bool      `json:"repulled,omitempty"` // the fleet has given it its tries a second time
	NotBefore time.Time `json:"not_before,omitzero"`
}

func (s Spent) exhausted() bool {
	return s.Attempts >= MaxAttempts || s.Takeovers >= MaxTakeovers || s.Faults >= MaxFaults || s.Returns >= MaxReturns
}

// Role is what a ticket is for.
type Role string

// The roles of the tasks that the board files. The others are named as the kinds.
const (
	Review   Role = "review"
	Director Role = "director"
)

// Role returns task, epic, review or director.
func (t *Ticket) Role() Role {
	if t.Audit != nil {
		return Review
	} else if t.Consult != nil {
		return Director
	}
	return Role(t.Kind)
}

// Subject returns the ticket that a review or a director's try is about, or 0.
func (t *Ticket) Subject() Key {
	if t.Audit != nil {
		return t.Audit.Of
	} else if t.Consult != nil {
		return t.Consult.About
	}
	return 0
}

// Automatic reports whether the fleet works the ticket, and not whoever claims it.
func (t *Ticket) Automatic() bool {
	return t.Assignee == "" && (t.Run != "" || t.Project != "" && t.Kind == Task)
}

// Tickets looks tickets up. One that cannot be read counts as missing, and
// every rule takes that the safe way.
type Tickets interface {
	// Lookup returns nil for a missing ticket.
	Lookup(Key) *Ticket
	// Status returns "" for a missing ticket. It may be much the cheaper.
	Status(Key) Status
	// Project returns nil for a missing project.
	Project(name string) *project.Project
}

// NotFound is the error for a key that names no ticket.
func NotFound(key Key) *Error {
	return Errorf(NoSuchThing, "there is no ticket %s", key).Try("muster ls --all")
}

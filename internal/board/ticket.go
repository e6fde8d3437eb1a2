// Package board holds the ticket and the rules of its life. It does no I/O and
// reads no clock.
//
// [Check] is the one table of what may happen to a ticket. An [Edit] asks it
// before each step, and the ledger asks it again at its door.
package board

import (
	"slices"
	"strconv"
	"strings"
	"time"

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

// Round counts a ticket's deliveries. Evidence belongs to one round.
type Round uint32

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

// Priority orders the queue.
type Priority string

// Priorities lists the priorities, most pressing first.
var Priorities = []Priority{"urgent", "high", "medium", "low"}

// BlockedReason says what kind of thing a blocked ticket waits for.
type BlockedReason string

// The reasons that the fleet itself gives.
const (
	External BlockedReason = "external"
	Resource BlockedReason = "resource"
)

// Bounds on every cycle. The counts travel with the ticket.
const (
	MaxAttempts  = 3
	MaxTakeovers = 5
	MaxFaults    = 20
	keptRuns     = 20
)

// Ticket is one piece of work, as the ledger stores it.
type Ticket struct {
	ID      string    `json:"id"` // unique even where a restore reuses a key
	Key     Key       `json:"key"`
	Kind    Kind      `json:"kind"`
	Mode    Mode      `json:"mode"`
	Created time.Time `json:"created"`
	Author  Actor     `json:"author"`
	Spec

	Status  Status    `json:"status"`
	Updated time.Time `json:"updated"`
	Round   Round     `json:"round"`
	Holder  Actor     `json:"holder,omitempty"`
	Reports []Report  `json:"reports,omitempty"`

	BlockedReason BlockedReason `json:"blocked_reason,omitempty"`
	BlockedNote   string        `json:"blocked_note,omitempty"`

	Fence     ownership.Fence `json:"fence,omitzero"`
	Stop      Stop            `json:"stop,omitzero"`
	Attempts  int             `json:"attempts,omitempty"` // failed ones, out of MaxAttempts
	Takeovers int             `json:"takeovers,omitempty"`
	Faults    int             `json:"faults,omitempty"` // of the hosts that have tried it
	NotBefore time.Time       `json:"not_before,omitzero"`
	Runs      []Run           `json:"runs,omitempty"` // the latest few, oldest first
}

// Stop is a request to end a ticket's run. It waits on the ticket until the
// run is known to be dead.
type Stop struct {
	Then Status `json:"then"` // Canceled, or Todo for a retry
	By   Actor  `json:"by"`
}

// Asked reports whether there is such a request.
func (s Stop) Asked() bool { return s.Then != "" }

// Outcome says how a run ended.
type Outcome string

// The outcomes. Only Failed costs an attempt. Lost and Faulted have bounds of their own.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"  // a bad exit or a time-out
	Stopped   Outcome = "stopped" // on request, or to hand it over
	Faulted   Outcome = "faulted" // its host could not run it
	Lost      Outcome = "lost"    // its daemon, keeper or host died under it
)

// Result is the end of a run.
type Result struct {
	Outcome Outcome `json:"outcome,omitempty"`
	Detail  string  `json:"detail,omitempty"`
}

// Run is one execution of a ticket's command.
type Run struct {
	Generation ownership.Generation `json:"generation"`
	Host       string               `json:"host"`
	Started    time.Time            `json:"started"`
	Ended      time.Time            `json:"ended,omitzero"`
	Result
}

// LastRun returns the latest run, or the zero Run.
func (t *Ticket) LastRun() Run {
	if len(t.Runs) == 0 {
		return Run{}
	}
	return t.Runs[len(t.Runs)-1]
}

// Resumed reports whether the ticket was interrupted through no fault of its own.
func (t *Ticket) Resumed() bool {
	outcome := t.LastRun().Outcome
	return outcome == Lost || outcome == Stopped || outcome == Faulted
}

// Demand is what the ticket asks of a host.
func (t *Ticket) Demand() ownership.Demand {
	d := ownership.Demand{Key: t.Key.String(), Labels: t.Needs}
	for _, run := range slices.Backward(t.Runs) {
		if (run.Outcome == Failed || run.Outcome == Faulted) && len(d.Avoid) < t.Attempts+t.Faults {
			d.Avoid = append(d.Avoid, run.Host)
		}
	}
	return d
}

// NotFound is the error for a key that names no ticket.
func NotFound(key Key) *Error {
	return Errorf(NoSuchThing, "there is no ticket %s", key).Try("muster ls --all")
}

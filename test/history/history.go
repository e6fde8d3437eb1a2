// Package history judges a fleet's promises, P1 to P7, by a record of what happened.
// It takes nothing on the fleet's word that a run, a caller or a remote could tell it.
package history

import (
	"errors"
	"fmt"

	"muster/internal/board"
	"muster/ownership"
)

// History is the record of a fleet that has had time to finish, since its last fault.
type History struct {
	// What the fleet says.
	Events  map[string][]board.Event // each host's, in the ledger's order
	Tickets map[board.Key]Ticket     // as they ended
	Waits   []Ticket                 // tickets that were seen waiting along the way

	// What was seen from outside it.
	Acks   []Ack
	Ticks  []Tick          // in the order that they happened
	Pushes []Run           // the author of each new head of a ticket's branch, in the remote's order
	Landed map[string]bool // every commit that the base has in its history
	Kept   map[string]bool // the edits that are on the remote or on some host
	Wiped  map[Run]bool    // the runs whose host's disk was destroyed
}

// Ticket is what a host shows of one.
type Ticket struct {
	Key      board.Key
	Title    string
	Status   board.Status
	Mode     board.Mode
	Waiting  string    // why
	Review   board.Key // its latest
	Evidence int       // the anchors of its latest report
	Lands    bool      // it is a project's work
	Commit   string    // that it delivered
	Landed   string
}

// Ack is a write whose caller was told that it had been made: a new ticket's title, or else a comment.
type Ack struct {
	Ticket         board.Key
	Title, Comment string
}

// Run names one execution of a ticket.
type Run struct {
	Ticket     board.Key
	Generation ownership.Generation
}

func (r Run) String() string { return fmt.Sprintf("run %d of %s", r.Generation, r.Ticket) }

// Tick is something that a run did, by its own account.
type Tick struct {
	Run
	Host string
	Did  Deed
	To   string // the edit's name, or the commit that it approves
}

// Deed is a kind of tick.
type Deed string

// The deeds. The last three are a run's last.
const (
	Works    Deed = "works"
	Edits    Deed = "edits"
	Succeeds Deed = "succeeds"
	Approves Deed = "approves"
	Fails    Deed = "fails"
)

// Violation is one breach of a promise.
type Violation struct{ Promise, What string }

func (v Violation) Error() string { return v.Promise + ": " + v.What }

type report func(format string, args ...any)

var checkers = []func(*History, report){oneWriter, noOverlap, nothingLost, nothingStranded, cyclesStop, doneIsChecked, workIsKept}

// Check returns the first few violations of each promise, joined.
func (h *History) Check() error {
	var all []error
	for i, check := range checkers {
		found := 0
		check(h, func(format string, args ...any) {
			if found++; found <= 5 {
				all = append(all, Violation{fmt.Sprint("P", i+1), fmt.Sprintf(format, args...)})
			}
		})
	}
	return errors.Join(all...)
}

// Ledger returns the longest of the hosts' histories. P3 has it that they are all the same.
func (h *History) Ledger() (events []board.Event) {
	for _, own := range h.Events {
		if len(own) > len(events) {
			events = own
		}
	}
	return events
}

// did indexes the ticks of some kinds by their run.
func (h *History) did(deeds ...Deed) map[Run]Tick {
	ticks := map[Run]Tick{}
	for _, tick := range h.Ticks {
		for _, deed := range deeds {
			if tick.Did == deed {
				ticks[tick.Run] = tick
			}
		}
	}
	return ticks
}

package board

import (
	"maps"
	"slices"
	"time"

	"muster/internal/board/project"
)

// Step is one ticket as it stands after one thing was done to it.
type Step struct {
	Ticket *Ticket
	By     Actor
	Move   bool   // it is meant as a move, even if to the same status
	Reason string // for the steps that must give one
}

// Overlay is a board as some steps would leave it.
type Overlay struct {
	base    Tickets
	Changed map[Key]*Ticket
}

// NewOverlay starts from a board, which it leaves as it is.
func NewOverlay(base Tickets) Overlay { return Overlay{base, map[Key]*Ticket{}} }

// Lookup implements [Tickets].
func (o Overlay) Lookup(key Key) *Ticket {
	if t := o.Changed[key]; t != nil || key == 0 {
		return t
	}
	return o.base.Lookup(key)
}

// Status implements [Tickets].
func (o Overlay) Status(key Key) Status {
	if t := o.Changed[key]; t != nil {
		return t.Status
	}
	return o.base.Status(key)
}

// Project implements [Tickets].
func (o Overlay) Project(name string) *project.Project { return o.base.Project(name) }

// Take applies a step, if the guards allow it.
func (o Overlay) Take(s Step) error {
	if refusal := check(o.Lookup(s.Ticket.Key), s, o); refusal != nil {
		return refusal
	}
	o.Changed[s.Ticket.Key] = s.Ticket
	return nil
}

// Edit gathers the steps of one change to the board, and the events that tell
// of them. All of them are committed together, or none if a method fails. Its
// methods take the keys of tickets that exist.
type Edit struct {
	Overlay
	Steps  []Step
	Events []Event

	mint Mint
	by   Actor
	now  time.Time
}

// Mint returns the key and the id of a new ticket.
type Mint func() (key Key, id string)

// NewEdit starts a change to a board.
func NewEdit(board Tickets, mint Mint, by Actor, now time.Time) *Edit {
	return &Edit{Overlay: NewOverlay(board), mint: mint, by: by, now: now}
}

func (e *Edit) take(s Step) error {
	s.By = e.by
	err := e.Take(s)
	if err == nil {
		e.Steps = append(e.Steps, s)
	}
	return err
}

// next returns a copy of a ticket, to be its next version.
func (e *Edit) next(key Key) *Ticket {
	t := *e.Lookup(key)
	t.Version, t.Updated = t.Version+1, e.now
	return &t
}

// change takes a step that leaves the ticket in its status.
func (e *Edit) change(key Key, change func(*Ticket)) error {
	t := e.next(key)
	change(t)
	return e.take(Step{Ticket: t})
}

// move takes a ticket to a status, with what every move there entails, and whatever else change does.
func (e *Edit) move(key Key, to Status, reason string, change func(*Ticket)) error {
	was, t := e.Lookup(key), e.next(key)
	t.Status, t.Since, t.Round = to, e.now, roundAfter(was.Round, was.Status, to)
	t.Block, t.Landing, t.Reopened = nil, nil, nil
	if t.Round != was.Round {
		t.Delivery, t.Landed, t.Attempts = nil, "", 0
		if !e.by.Person() {
			t.Returns++
		}
	}
	if was.Status == Done && was.Delivery != nil {
		t.Reopened = was.Delivery.Rollup
	} else if !to.delivered() {
		t.Reopened = was.Reopened
	}
	if was.Status.Finished() {
		t.IdempotencyKey = "" // it is no longer the ticket that was asked for
	}
	if e.by.Person() && (to == Todo || was.Status == Blocked) {
		t.Spent = Spent{Released: true}
	}
	if !to.holdsClaim() {
		t.Holder, t.Heartbeat = "", time.Time{}
	} else if to == InProgress && t.Holder != "" && !t.Holder.Run() {
		t.Heartbeat = e.now
	}
	if was.Status == Awaiting && e.by.Person() { // a question that its asker walks away from still stands
		t.settle(func(a Ask) bool { return a == was.awaited() })
	}
	if to == Canceled {
		t.Asks = slices.DeleteFunc(slices.Clone(t.Asks), func(a Ask) bool { return a.Kind != Defect })
	}
	if change != nil {
		change(t)
	}
	if err := e.take(Step{Ticket: t, Move: true, Reason: reason}); err != nil {
		return err
	}
	if t.Round != was.Round {
		e.tell(key, Event{Name: TicketReturned, Message: "round " + t.Round.String() + " begins", Delivery: was.Delivery})
	}
	return nil
}

func (e *Edit) tell(key Key, event Event) {
	event.Time, event.Actor, event.Ticket, event.Generation = e.now, e.by, key, e.Lookup(key).Fence.Generation
	e.Events = append(e.Events, event)
}

// as takes steps on behalf of another actor.
func (e *Edit) as(by Actor, steps func() error) error {
	defer func(was Actor) { e.by = was }(e.by)
	e.by = by
	return steps()
}

// As takes all of some steps on behalf of another actor, or none.
func (e *Edit) As(by Actor, steps func() error) error {
	return e.attempt(func() error { return e.as(by, steps) })
}

// attempt takes all of some steps, or none.
func (e *Edit) attempt(steps func() error) error {
	undo := e.mark()
	err := steps()
	if err != nil {
		undo()
	}
	return err
}

// mark returns a function that takes back everything from now on.
func (e *Edit) mark() (undo func()) {
	changed, steps, events := maps.Clone(e.Changed), len(e.Steps), len(e.Events)
	return func() { e.Changed, e.Steps, e.Events = changed, e.Steps[:steps], e.Events[:events] }
}

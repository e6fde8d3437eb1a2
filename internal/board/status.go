package board

import "slices"

// Status is a ticket's stage.
type Status string

// The statuses.
const (
	Backlog    Status = "backlog"
	Todo       Status = "todo"
	InProgress Status = "in_progress"
	Awaiting   Status = "awaiting"
	InReview   Status = "in_review"
	Blocked    Status = "blocked"
	Done       Status = "done"
	Canceled   Status = "canceled"
)

// Statuses lists every status, in the order of a ticket's life.
var Statuses = []Status{Backlog, Todo, InProgress, Awaiting, InReview, Blocked, Done, Canceled}

// whitelist is the whole state machine, but for the two overlays in allows.
var whitelist = map[Status][]Status{
	Backlog:    {Todo, Canceled},
	Todo:       {Backlog, InProgress, Blocked, Canceled},
	InProgress: {InReview, Blocked, Todo, Canceled, Awaiting},
	Awaiting:   {InProgress, Todo, Canceled},
	InReview:   {Done, InProgress, Blocked},
	Blocked:    {Todo, InProgress, InReview, Canceled},
	Done:       {Todo},
	Canceled:   {Todo},
}

// allows reports whether the ticket may make a move. A verdict is a delivery like any
// other, so a review has no short way to done, though its mode is off.
func (t *Ticket) allows(to Status) bool {
	return slices.Contains(whitelist[t.Status], to) ||
		t.Kind == Epic && t.Status == Todo && to == InReview ||
		t.Mode == Off && t.Audit == nil && t.Status == InProgress && to == Done
}

// Finished reports whether the status is terminal.
func (s Status) Finished() bool { return s == Done || s == Canceled }

// delivered reports whether a ticket in this status has evidence for its round.
func (s Status) delivered() bool { return s == InReview || s == Done }

// holdsClaim reports whether a ticket in this status keeps its holder.
func (s Status) holdsClaim() bool {
	return s == InProgress || s == Awaiting || s == InReview || s == Blocked
}

// roundAfter returns the round that a move leads to. It grows exactly when a
// delivery comes back, which makes the old round's evidence history.
func roundAfter(round Round, from, to Status) Round {
	if from == InReview && (to == InProgress || to == Blocked) || from.Finished() && to == Todo {
		return round + 1
	}
	return round
}

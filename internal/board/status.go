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

// whitelist is the whole state machine, but for the two overlays in Allows.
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

// Allows reports whether a ticket of this kind and mode may make the move.
func Allows(kind Kind, mode Mode, from, to Status) bool {
	return slices.Contains(whitelist[from], to) ||
		kind == Epic && from == Todo && to == InReview ||
		mode == Off && from == InProgress && to == Done
}

// Finished reports whether the status is terminal.
func (s Status) Finished() bool { return s == Done || s == Canceled }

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

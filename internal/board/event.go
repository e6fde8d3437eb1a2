package board

import (
	"time"

	"muster/ownership"
)

// Event is one line of the fleet's history. It is committed with the change
// that it tells of, so every host has the same history.
type Event struct {
	Name       EventName            `json:"name"`
	Time       time.Time            `json:"time"`
	Actor      Actor                `json:"actor"`
	Ticket     Key                  `json:"ticket,omitempty"`
	Through    Key                  `json:"through,omitempty"` // the last ticket, where one event is about a range
	Host       string               `json:"host,omitempty"`
	Generation ownership.Generation `json:"generation,omitempty"`
	Message    string               `json:"message"`
	Comment    CommentKind          `json:"comment,omitempty"`  // set where the message is a comment
	Code       string               `json:"code,omitempty"`     // of a question, a block, an action of the workflow or an alert
	Delivery   *Delivery            `json:"delivery,omitempty"` // the evidence of a round that has ended, which is history from then on
}

// About reports whether the event belongs in a ticket's history.
func (e Event) About(key Key) bool { return e.Ticket <= key && key <= max(e.Ticket, e.Through) }

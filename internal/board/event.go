package board

import (
	"time"

	"muster/ownership"
)

// EventName says what happened.
type EventName string

// The events of tickets.
const (
	TicketCreated   EventName = "ticket.created"
	TicketImported  EventName = "ticket.imported"
	TicketEdited    EventName = "ticket.edited"
	TicketMoved     EventName = "ticket.moved"
	TicketClaimed   EventName = "ticket.claimed"
	TicketFailed    EventName = "ticket.failed"
	TicketReleased  EventName = "ticket.released"
	TicketStopping  EventName = "ticket.stopping"
	TicketAsked     EventName = "ticket.asked"
	TicketAnswered  EventName = "ticket.answered"
	TicketCommented EventName = "ticket.commented"
	TicketDelivered EventName = "ticket.delivered"
	TicketWaived    EventName = "ticket.waived"
	TicketReviewing EventName = "ticket.reviewing"
	TicketApproved  EventName = "ticket.approved"
	TicketRejected  EventName = "ticket.rejected"
	TicketPhase     EventName = "ticket.phase"
	TicketDirected  EventName = "ticket.directed"
	TicketAccepted  EventName = "ticket.accepted"
	TicketLanding   EventName = "ticket.landing"
	TicketRefused   EventName = "ticket.refused"
	TicketReturned  EventName = "ticket.returned"
	TicketBlocked   EventName = "ticket.blocked"
	TicketRetried   EventName = "ticket.retried"
	TicketReopened  EventName = "ticket.reopened"
	TicketCanceled  EventName = "ticket.canceled"
	TicketDone      EventName = "ticket.done"
	TicketTracked   EventName = "ticket.tracked"
	TicketRepulled  EventName = "ticket.repulled"
	AlertRaised     EventName = "alert.raised"
)

// The events of hosts and of the fleet.
const (
	HostInvited      EventName = "host.invited"
	HostJoined       EventName = "host.joined"
	HostStarted      EventName = "host.started"
	HostMoved        EventName = "host.moved"
	HostSeated       EventName = "host.seated"
	HostChallenged   EventName = "host.challenged"
	HostAnswered     EventName = "host.answered"
	HostExpired      EventName = "host.expired"
	HostHeld         EventName = "host.held"
	HostSidelined    EventName = "host.sidelined"
	HostRestored     EventName = "host.restored"
	HostDraining     EventName = "host.draining"
	HostUndrained    EventName = "host.undrained"
	HostStopping     EventName = "host.stopping"
	HostStopped      EventName = "host.stopped"
	HostRemoving     EventName = "host.removing"
	HostRemoved      EventName = "host.removed"
	ProjectApplied   EventName = "project.applied"
	TrackerConnected EventName = "tracker.connected"
	TrackerPolled    EventName = "tracker.polled"
	SecretSet        EventName = "fleet.secret_set"
	CapsSet          EventName = "fleet.caps_set"
	AccountParked    EventName = "fleet.account_parked"
	FleetPaused      EventName = "fleet.paused"
	FleetResumed     EventName = "fleet.resumed"
	LedgerSealed     EventName = "fleet.ledger_sealed"
	LedgerUnsealed   EventName = "fleet.ledger_unsealed"
	LedgerMoved      EventName = "fleet.ledger_moved"
	TokensRevoked    EventName = "fleet.tokens_revoked"
	KeyRotated       EventName = "fleet.key_rotated"
	FleetUpgraded    EventName = "fleet.upgraded"
	FleetRestored    EventName = "fleet.restored"
	ArchiveFilled    EventName = "archive.filled"
	ArchivePruned    EventName = "archive.pruned"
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

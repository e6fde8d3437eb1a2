package board

// EventName says what happened, as a subject and a deed. Scripts match on these, so none is ever renamed or reused.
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

// Meaning is an event's name, explained.
type Meaning struct {
	Name  EventName `json:"name"`
	Means string    `json:"means"`
}

// Namespace lists every event.
var Namespace = []Meaning{
	{TicketCreated, "It was filed"},
	{TicketImported, "An import filed a range of tickets"},
	{TicketEdited, "Its fields, baseline or relations changed"},
	{TicketMoved, "It made a move that has no name of its own"},
	{TicketClaimed, "A host, a person or an agent took it"},
	{TicketFailed, "An attempt failed"},
	{TicketReleased, "Its run ended at no cost to its attempts, as in a failover"},
	{TicketStopping, "A move waits for its run to end"},
	{TicketAsked, "It awaits an answer to a question"},
	{TicketAnswered, "A person answered"},
	{TicketCommented, "Someone commented"},
	{TicketDelivered, "A round was handed in"},
	{TicketWaived, "A round was handed in with no report"},
	{TicketReviewing, "A review was filed for it, or gave a verdict that cannot be used"},
	{TicketApproved, "Its review approved it"},
	{TicketRejected, "Its review or a person rejected it"},
	{TicketPhase, "A phase of its pipeline ended"},
	{TicketDirected, "It was put to its project's director, or that answered"},
	{TicketAccepted, "It was accepted, and lands next"},
	{TicketLanding, "Its landing began, or has news"},
	{TicketRefused, "A delivery, a verdict or a landing was sent back"},
	{TicketReturned, "A new round began"},
	{TicketBlocked, "It was blocked, or held by the fleet"},
	{TicketRetried, "A person gave it a fresh allowance"},
	{TicketRepulled, "The fleet tries it once more"},
	{TicketReopened, "It had finished, and was reopened"},
	{TicketCanceled, "It was canceled"},
	{TicketDone, "It is done"},
	{TicketTracked, "Its issue or pull request has news"},
	{HostInvited, "An invitation was made"},
	{HostJoined, "It was admitted"},
	{HostStarted, "A worker began a boot"},
	{HostMoved, "Its address changed"},
	{HostSeated, "Its seat in the ledger changed"},
	{HostChallenged, "It is suspected, and must answer"},
	{HostAnswered, "It answered a challenge"},
	{HostExpired, "It did not answer, and its tickets move"},
	{HostHeld, "It is back from the dead, and takes no work for a while"},
	{HostSidelined, "A fault keeps it from work"},
	{HostRestored, "Its hold or its fault is over"},
	{HostDraining, "It takes no new tickets"},
	{HostUndrained, "It takes tickets again"},
	{HostStopping, "It is handing its work over"},
	{HostStopped, "It stopped cleanly"},
	{HostRemoving, "It was asked to leave"},
	{HostRemoved, "It has left for good"},
	{SecretSet, "A secret was set or forgotten"},
	{CapsSet, "The caps on spending changed"},
	{AccountParked, "An account was parked, or is no longer"},
	{FleetPaused, "No new ticket starts"},
	{FleetResumed, "Tickets start again"},
	{LedgerSealed, "A move of the ledger began"},
	{LedgerUnsealed, "That move was given up"},
	{LedgerMoved, "That move is done"},
	{TokensRevoked, "Every API token was revoked"},
	{KeyRotated, "Gossip has a new key"},
	{FleetUpgraded, "The fleet went on to a later protocol"},
	{FleetRestored, "A restore or a recovery began a new epoch"},
	{ProjectApplied, "A project was stored or removed"},
	{TrackerConnected, "A connection was made or ended"},
	{TrackerPolled, "A host took a connection up"},
	{AlertRaised, "A wait is overdue, or a health check fails"},
	{ArchiveFilled, "Finished tickets went into a volume"},
	{ArchivePruned, "A volume was deleted"},
}

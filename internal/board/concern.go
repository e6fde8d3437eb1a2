package board

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Finding names a state that somebody should know of.
type Finding string

// Findings that are ordinary waits. Each becomes an alert once it is overdue.
const (
	BlockedOnPerson   Finding = "blocked"
	ConfirmRequested  Finding = "confirmation_requested"
	DefectUnfiled     Finding = "defect_unfiled"
	AwaitsAcceptance  Finding = "acceptance_pending"
	NoHeartbeat       Finding = "no_heartbeat"
	Unanswered        Finding = "question_unanswered"
	ReviewAging       Finding = "review_aging"
	DependencyDropped Finding = "dependency_canceled"
	FixUnclaimed      Finding = "fix_unclaimed"
	ActionPending     Finding = "workflow_action_failed"
	DanglingChild     Finding = "dangling_child_edge"
	Unrunnable        Finding = "not_started"
	EmptyEpic         Finding = "empty_epic"
)

// Findings that the workflow cannot get past. Each is an alert at once.
const (
	Held            Finding = "hold"
	PullWaits       Finding = "pull_request_waits"
	LandingFails    Finding = "landing_failed"
	ReviewExhausted Finding = "review_retries_exhausted"
	ReviewUnusable  Finding = "review_finished"
	NotByReviewer   Finding = "review_report_not_by_reviewer"
	VerdictConflict Finding = "verdict_conflict"
	OriginalUnseen  Finding = "original_unseen"
	StaleRollup     Finding = "rollup_stale"
	NoChildDone     Finding = "no_child_done"
	NoEvidence      Finding = "no_delivery_evidence"
)

// Findings for which the workflow sends a verdict back by itself.
const (
	VerdictUnreadable  Finding = "verdict_unreadable"
	VerdictIncomplete  Finding = "verdict_incomplete"
	VerdictUnsupported Finding = "verdict_unsupported"
)

// Assigned is a finding only for the person whom a ticket waits for.
const Assigned Finding = "assigned"

// Concern is something that a ticket waits for. The same words reach why, the inbox and alerts.
type Concern struct {
	Finding Finding // "" for a wait that is nobody's concern
	Since   time.Time
	Message string
	Hint    string
	Person  bool // it needs a person from the start, and not only once it is overdue
}

// Concerns lists all that is watched about a ticket, whether or not it is overdue.
func Concerns(t *Ticket, board Tickets) (concerns []Concern) {
	add := func(c Concern) {
		if c.Finding != "" {
			concerns = append(concerns, c)
		}
	}
	if !t.onlyQueued() {
		add(Holdup(t, board))
	}
	if t.Audit != nil && t.Status != InReview && t.Status != Blocked && !t.Status.Finished() && len(concerns) == 0 {
		add(Concern{Finding: ReviewAging, Since: t.Created, Message: "its verdict on " + t.Audit.Of.String() + " has not come", Hint: t.try("why KEY")})
	}
	if t.Status == InProgress && !t.Heartbeat.IsZero() {
		add(Concern{Finding: NoHeartbeat, Since: t.Heartbeat, Message: string(t.Holder) + " holds it, but has gone quiet", Hint: t.try("move KEY todo")})
	}
	for _, kind := range []CommentKind{Question, ConfirmRequest, Defect} {
		asks := slices.DeleteFunc(slices.Clone(t.Asks), func(a Ask) bool { return a.Kind != kind || t.Status == Awaiting && kind == Question })
		if len(asks) > 0 {
			c := t.concern(asks[0])
			if len(asks) > 1 {
				c.Message += fmt.Sprintf(" (and %d more)", len(asks)-1)
			}
			add(c)
		}
	}
	return concerns
}

// onlyQueued reports whether the ticket just waits its turn. Most do, and so their [Holdup] need not be worked out.
func (t *Ticket) onlyQueued() bool {
	return t.Status == Todo && t.Kind == Task && len(t.After) == 0 && t.Audit == nil && !t.Fix && t.Faults+t.Consults == 0
}

func (a Ask) quote(verb string) string {
	if a.Text == "" {
		return string(a.By) + " " + verb
	}
	return fmt.Sprintf("%s %s: %s", a.By, verb, shorten(strings.Join(strings.Fields(a.Text), " "), 300))
}

func (t *Ticket) concern(a Ask) Concern {
	finding, verb, command := Unanswered, "asks", "answer KEY TEXT"
	switch {
	case a.Kind == ConfirmRequest:
		finding, verb, command = ConfirmRequested, "asks for confirmation", "comment KEY TEXT --kind confirm"
	case a.Kind == Defect:
		finding, verb, command = DefectUnfiled, "noted a defect", "add TITLE --related KEY"
	case a.Topic != "":
		verb = fmt.Sprintf("asks about %s (%s)", Topics[a.Topic], a.Topic)
	}
	return Concern{Finding: finding, Since: a.At, Message: a.quote(verb), Hint: t.try(command), Person: true}
}

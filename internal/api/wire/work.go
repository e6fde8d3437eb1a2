package wire

import (
	"time"

	"muster/internal/board"
)

// Conditions are what a caller takes to be so. The change is refused if they are not.
type Conditions struct {
	Generation int `json:"generation,omitempty" minimum:"0" maximum:"4294967295" doc:"The generation that your claim returned."`
	Version    int `json:"version,omitempty" minimum:"0" maximum:"4294967295" doc:"The version of the ticket that you read."`
}

// Given returns the conditions of any request that has them.
func (c Conditions) Given() Conditions { return c }

// Change is a request to change one ticket.
type Change interface{ Given() Conditions }

// ClaimRequest takes a ticket.
type ClaimRequest struct {
	Steal bool `json:"steal,omitempty" doc:"Take it though it is assigned to someone else. Only a person may."`
	Conditions
}

// MoveRequest takes a ticket to a status.
type MoveRequest struct {
	Status   string `json:"status" doc:"backlog, todo, in_progress, awaiting, in_review, blocked, done or canceled."`
	Reason   string `json:"reason,omitempty" doc:"Why. For awaiting it is the question. Reopening and waivers need it."`
	Code     string `json:"code,omitempty" doc:"For awaiting: E1 scope, E2 baseline, E3 design, E4 security or data safety, E5 architecture. For blocked: clarify, decision, dependency, out_of_bounds, defect, external, resource or unknown."`
	NoReport bool   `json:"no_report,omitempty" doc:"Waive the report, for a reason of at least 8 characters."`
	ClaimRequest
}

// DeliverRequest hands work in.
type DeliverRequest struct {
	Report board.Report `json:"report"`
	To     string       `json:"to,omitempty" doc:"in_review (the default), or done for a ticket in off mode."`
	Conditions
}

// ReasonRequest approves, rejects or cancels.
type ReasonRequest struct {
	Reason string `json:"reason,omitempty" doc:"Why. A rejection needs it, and its numbered lines join the baseline."`
	Conditions
}

// AnswerRequest gives a person's decision.
type AnswerRequest struct {
	Text string `json:"text"`
	Conditions
}

// CommentRequest adds to a ticket's history.
type CommentRequest struct {
	Kind string `json:"kind,omitempty" doc:"note (the default), discuss, decision, confirm, confirm_request, change, defect or question."`
	AnswerRequest
}

// EditRequest changes what a ticket's author wrote.
type EditRequest struct {
	board.Patch
	Conditions
}

// Template is a report to fill in. It is refused as it stands.
type Template struct {
	Conclusion string           `json:"conclusion"`
	Acceptance []TemplateAnswer `json:"acceptance"`
	Evidence   []TemplateAnchor `json:"evidence"`
	Leftovers  string           `json:"leftovers"`
}

// TemplateAnswer is the place for one item's answer.
type TemplateAnswer struct {
	Item     int    `json:"item"`
	Text     string `json:"text"`
	Status   string `json:"status"`
	Evidence []int  `json:"evidence"`
	Note     string `json:"note"`
}

// TemplateAnchor is the place for a command that was run.
type TemplateAnchor struct {
	Kind     string `json:"kind"`
	Cmd      string `json:"cmd"`
	ExitCode int    `json:"exit_code"`
}

// Need is something that waits for a person.
type Need struct {
	Key     string       `json:"key"`
	Title   string       `json:"title"`
	Code    string       `json:"code"`
	Tier    string       `json:"tier" enum:"waiting,overdue,escalated"`
	Since   time.Time    `json:"since"`
	Message string       `json:"message"`
	Hint    string       `json:"hint" doc:"The command that deals with it."`
	Version int          `json:"version,omitempty" doc:"Of the ticket."`
	Action  *board.Offer `json:"action,omitempty" doc:"The same as one request, where there is one that the caller may make. Only the first 50 have it."`
}

// Action is one step of the workflow's plan.
type Action struct {
	Stage   string  `json:"stage" enum:"reconcile,outcomes,auto-accept,dispatch"`
	Action  string  `json:"action"`
	Key     string  `json:"key"`
	Owner   *string `json:"owner" doc:"The host whose turn is first."`
	Reason  string  `json:"reason"`
	Refusal *string `json:"refusal" doc:"Why the board would refuse it."`
}

package board

import (
	"fmt"
	"slices"
	"strings"

	"muster/internal/board/project"
)

// Origin is the issue of a tracker that a ticket was filed for.
type Origin struct {
	Connection string   `json:"connection"`
	ID         string   `json:"id"`
	Ref        string   `json:"ref" doc:"As people know it, such as ENG-12."`
	URL        string   `json:"url"`
	Blockers   []string `json:"blockers,omitempty" doc:"The open issues that block it, and its open sub-issues."`
}

// Pull is a ticket's pull request.
type Pull struct {
	Number  int    `json:"number,omitempty" doc:"0 while none could be opened."`
	URL     string `json:"url,omitempty"`
	Waits   string `json:"waits,omitempty" doc:"What keeps it from being merged."`
	Person  bool   `json:"person,omitempty" doc:"Only a person can end that wait."`
	Cleared string `json:"cleared,omitempty" doc:"The commit that has passed its checks."`
	Merged  bool   `json:"merged,omitempty"`
	Over    bool   `json:"over,omitempty" doc:"It has been merged or closed, so more work needs another."`
}

// Remark adds what a tracker has done to a ticket's history.
func (e *Edit) Remark(key Key, message string) {
	e.tell(key, Event{Name: TicketTracked, Message: message})
}

const declined = "declined"

// Decline is a [Edit.Remark] on something that a person did in a tracker, and that the board has refused.
func (e *Edit) Decline(key Key, message string) {
	e.tell(key, Event{Name: TicketTracked, Code: declined, Message: message})
}

// Declines reports whether the event comes from [Edit.Decline].
func (e Event) Declines() bool { return e.Name == TicketTracked && e.Code == declined }

// Trace brings a ticket's origin up to date.
func (e *Edit) Trace(key Key, o Origin) error {
	if was := e.Lookup(key).Origin; was.Connection == o.Connection && was.Ref == o.Ref && was.URL == o.URL && slices.Equal(was.Blockers, o.Blockers) {
		return nil
	}
	return e.change(key, func(t *Ticket) { t.Origin = &o })
}

// SetPull records how a ticket's pull request stands.
func (e *Edit) SetPull(key Key, p Pull) error {
	was := e.Lookup(key).Pull
	if was != nil && *was == p {
		return nil
	} else if p.Number != 0 && (was == nil || was.Number != p.Number) {
		e.Remark(key, "its pull request is "+p.URL)
	}
	return e.change(key, func(t *Ticket) { t.Pull = &p })
}

// Bounce gives delivered work another round, for what its pull request has shown.
func (e *Edit) Bounce(key Key, findings string) error {
	findings = shorten(findings, maxComment/4)
	e.tell(key, Event{Name: TicketRefused, Comment: Change, Code: "pull_request", Message: findings})
	return e.giveBack(e.Lookup(key), findings, nil)
}

// Pushed returns the newest commit of this round on the ticket's branch, or "".
func (t *Ticket) Pushed() string {
	switch {
	case t.Project == "" || t.Role() != Role(Task):
	case t.Delivery != nil:
		return t.Delivery.Commit
	case t.Progress != nil && t.Progress.Round == t.Round:
		return t.Progress.Commit
	}
	return ""
}

// Overtaken reports whether a ticket has come back from a review, though its pull request was merged by hand meanwhile. All that is left is to cancel it.
func (t *Ticket) Overtaken() bool {
	return t.Pull != nil && t.Pull.Merged && !t.Pull.Over && t.Status != InReview && !t.Status.Finished()
}

// pullHoldup says why an accepted ticket's pull request cannot be merged yet. It is zero once it can, or if there is to be none.
func (t *Ticket) pullHoldup(board Tickets) Concern {
	p := board.Project(t.Project)
	switch {
	case p == nil || p.Land != project.ByPull || t.Landing.Begun:
	case t.Pull == nil || t.Pull.Over:
		return Concern{Finding: ActionPending, Message: "it is accepted, and waits for its pull request to be opened", Hint: "muster connect github --project " + t.Project + ", if muster connect ls lacks it"}
	case t.Pull.Cleared == t.Delivery.Commit:
	case t.Pull.Person:
		return needsPerson(PullWaits, "its pull request cannot be merged: "+t.Pull.Waits, strings.TrimPrefix(t.Pull.URL+", or ", ", or ")+t.try("reject KEY --reason TEXT"))
	default:
		return wait(strings.TrimSuffix("it is accepted, and its pull request is next: "+t.Pull.Waits, ": "), t.Pull.URL)
	}
	return Concern{}
}

func (o *Origin) holdup() Concern {
	return wait(fmt.Sprintf("it waits for %s to be closed", allOf(o.Blockers)), "close what blocks "+o.URL+", or take that link away")
}

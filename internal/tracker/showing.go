package tracker

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/store"
)

// The labels of disposition, of which an issue has at most one, in order of precedence.
const (
	NeedsHuman = "needs-human"
	NeedsInput = "needs-input"
	Blocked    = "blocked"
	Queued     = "queued"
)

// stageOf returns where a ticket is, or is about to be. A ticket that has stopped has no stage, and leaves its issue where it is.
func stageOf(t *board.Ticket) ledger.Stage {
	status := t.Status
	if t.Stop != nil && t.Stop.By.Person() {
		status = t.Stop.To
	}
	switch {
	case status == board.Canceled && t.Pull != nil && t.Pull.Merged, status == board.Done, t.Overtaken():
		return Done
	case status == board.Canceled:
		return Canceled
	case status == board.InReview:
		return InReview
	case status == board.InProgress, status == board.Awaiting, status == board.Todo && len(t.Runs) > 0 && (!t.Released || t.AgentRuns+t.Attempts > 0):
		return Started
	case status == board.Todo:
		return Todo
	}
	return ""
}

// disposition returns the label for how a ticket is doing, or "".
func disposition(t *board.Ticket, b board.Tickets) string {
	concerns, asks := board.Concerns(t, b), false
	if review := b.Lookup(t.ReviewKey); t.Status == board.InReview && review != nil {
		concerns = append(concerns, board.Concerns(review, b)...)
	}
	for _, c := range concerns {
		if c.Finding == board.Unanswered || c.Finding == board.ConfirmRequested {
			asks = true
		} else if c.Person && c.Finding != board.BlockedOnPerson && c.Finding != board.DefectUnfiled {
			return NeedsHuman
		}
	}
	switch unmet, _ := t.Unmet(b); {
	case t.Status.Finished():
	case asks:
		return NeedsInput
	case t.Status == board.Blocked, t.Status == board.Backlog && len(t.Origin.Blockers) > 0, t.Status == board.Todo && unmet != 0:
		return Blocked
	case t.Status == board.Todo && t.Kind == board.Task:
		return Queued
	}
	return ""
}

// progress is the comment that is edited in place. A ticket that has never started has none.
func progress(t *board.Ticket, b board.Tickets) string {
	holdup := board.Holdup(t, b)
	if len(t.Runs) == 0 && t.Holder == "" && !holdup.Person {
		return ""
	}
	owner, cost := cmp.Or(t.Fence.Host, t.LastRun().Host, string(t.Holder), "none"), fmt.Sprintf("$%.2f", t.Usage.Cost())
	if t.Usage.Estimated > 0 {
		cost += " (estimated)"
	}
	if t.Usage.Unknown > 0 && t.Usage.Unknown == t.Usage.Runs {
		cost = "unknown"
	} else if t.Usage.Unknown > 0 {
		cost += fmt.Sprintf(", and unknown for %d of %d runs", t.Usage.Unknown, t.Usage.Runs)
	}
	phase := "–"
	if t.Phase() != "" {
		phase = fmt.Sprintf("`%.40s`", t.Phase())
	}
	text := fmt.Sprintf("**Muster** has this as %s, which is %s.\n\n| Owner | Generation | Round | Phase | Cost |\n|---|---|---|---|---|\n| `%s` | %d | %d | %s | %s |",
		t.Key, strings.ReplaceAll(string(t.Status), "_", " "), owner, t.Fence.Generation, t.Round, phase, cost)
	if t.Pull != nil && t.Pull.URL != "" {
		text += "\n\nPull request: " + t.Pull.URL
	}
	if holdup.Person && t.Status != board.Awaiting {
		text += "\n\nIt needs a person:\n\n" + quote(holdup.Message)
	}
	if holdup.Person && holdup.Finding == board.AwaitsAcceptance {
		text += "\n\nReply `/approve`, or `/reject` and the reason."
	}
	return text
}

// announcement returns the comment for an event that those who read the issue need to know of, or "".
func announcement(e board.Event, of *board.Origin) string {
	var lead string
	switch asks := e.Comment == board.Question || e.Comment == board.ConfirmRequest; {
	case e.Name == board.TicketBlocked && !e.Actor.Person():
		lead = "has stopped. A reply here sets it going again, with a fresh allowance"
	case asks && !e.Actor.Person():
		lead = "has a question. Reply here to answer it"
	case e.Name == board.TicketApproved:
		lead = "has passed its review"
	case e.Name == board.TicketCanceled && !follows(e, of):
		lead = "is canceled"
	case e.Declines():
		lead = "stays as it is"
	case e.Name == board.TicketRejected && e.Actor.Person():
		lead = "is rejected by a person"
	case e.Name == board.TicketRejected:
		lead = "is rejected by its reviewer"
	case e.Name == board.TicketRefused:
		lead = "goes back for another round"
	default:
		return ""
	}
	return fmt.Sprintf("**Muster**: %s %s.\n\n%s", e.Ticket, lead, quote(e.Message))
}

// outbox is all that an issue should show of its ticket.
type outbox struct {
	ledger.Shown
	progress string
	comments []Comment
	told     ledger.Revision
}

// outstanding works the outbox out from a ticket and its events since the link was last told.
func outstanding(t *board.Ticket, b board.Tickets, link *ledger.Link, events []store.Event) outbox {
	o := outbox{progress: progress(t, b), told: link.Told,
		Stage: cmp.Or(stageOf(t), link.Shown.Stage), Label: disposition(t, b), Progress: link.Shown.Progress, Comment: link.Shown.Comment}
	if o.progress != "" {
		o.Progress = digest(o.progress)
	}
	acted := slices.ContainsFunc(events, func(e store.Event) bool { return e.Actor.Person() })
	if link.Shown.Label == NeedsHuman && !acted && !t.Status.Finished() {
		o.Label = NeedsHuman
	}
	for n, e := range events {
		if text := announcement(e.Event, t.Origin); text != "" {
			first := slices.IndexFunc(events, func(other store.Event) bool { return other.Revision == e.Revision })
			o.comments = append(o.comments, Comment{Text: text, Mark: mark(t.ID, fmt.Sprint(e.Revision, "/", n-first))})
		}
		o.told = e.Revision
	}
	return o
}

package board

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"
)

// Deed is something that the workflow does.
type Deed string

// The deeds.
const (
	StartEpic     Deed = "epic_auto_start"
	RollUp        Deed = "roll_up"
	Approve       Deed = "approve"
	RecordVerdict Deed = "record_verdict"
	RejectTask    Deed = "reject_task"
	RejectEpic    Deed = "reject_epic"
	SendBack      Deed = "acceptance_blocked"
	ReopenReview  Deed = "reopen_review"
	CloseReview   Deed = "close_review"
	CancelReview  Deed = "cancel_review"
	AutoAccept    Deed = "auto_accept"
	AskDirector   Deed = "ask_director"
	Dispatch      Deed = "dispatch"
)

// Stages lists the parts of the workflow pass, in order.
var Stages = []string{"reconcile", "outcomes", "auto-accept", "dispatch"}

func (d Deed) stage() int {
	switch d {
	case StartEpic, RollUp:
		return 0
	case AutoAccept:
		return 2
	case Dispatch, AskDirector:
		return 3
	default:
		return 1
	}
}

// Stage returns the part of the pass that the deed belongs to.
func (d Deed) Stage() string { return Stages[d.stage()] }

// Action is the one thing that the workflow should do next for a ticket.
type Action struct {
	Do        Deed
	Ticket    Key
	Subject   Key // the ticket whose owner acts: for a review, what it audits
	Reason    string
	Since     time.Time // when the ticket entered its status
	NotBefore time.Time
}

// Compare orders actions as the pass applies them.
func (a Action) Compare(b Action) int {
	return cmp.Or(cmp.Compare(a.Do.stage(), b.Do.stage()), a.Since.Compare(b.Since), cmp.Compare(a.Ticket, b.Ticket))
}

// Plan returns the workflow's actions for some tickets, in order.
func Plan(tickets iter.Seq[*Ticket], board Tickets) (plan []Action) {
	for t := range tickets {
		if a := Next(t, board); a.Do != "" {
			plan = append(plan, a)
		}
	}
	slices.SortFunc(plan, Action.Compare)
	return plan
}

// Next returns what the workflow should do for a ticket, or an Action with no deed.
// It depends only on the ticket, its children, its review, and what it audits. Where
// it would have to guess it does nothing, and [Concerns] says so.
func Next(t *Ticket, board Tickets) (a Action) {
	subject := t.Key
	switch {
	case t.Status.Finished(), t.Landing != nil:
	case t.Audit != nil:
		a, subject = nextOfReview(t, board.Lookup(t.Audit.Of)), t.Audit.Of
	case t.Status == InReview:
		a = nextOfDelivery(t, board)
	case t.Kind == Epic && (t.Status == Todo || t.Status == InProgress):
		a = nextOfEpic(t, board)
	}
	if a.Do == "" && !t.Status.Finished() && t.Landing == nil {
		a = nextOfDirector(t, board)
	}
	a.Ticket, a.Subject, a.Since = t.Key, subject, t.Since
	return a
}

// nextOfReview retires a review whose work has moved on without it.
func nextOfReview(review, of *Ticket) Action {
	switch {
	case of == nil || review.Stop != nil: // it is about to move, and is planned again then
	case of.Status == Canceled:
		return Action{Do: CancelReview, Reason: of.Key.String() + " was canceled"}
	case of.Round == review.Audit.Round && of.Status == InReview:
	case review.Status != InReview:
		return Action{Do: CancelReview, Reason: of.Key.String() + " has moved on"}
	case of.Round != review.Audit.Round:
		return Action{Do: CloseReview, Reason: fmt.Sprintf("%s has moved on to round %d, so this verdict is history", of.Key, of.Round)}
	default:
		if v := review.Verdict(); v.Approves && v.Flaw == "" {
			return Action{Do: CloseReview, Reason: of.Key.String() + " is done already"}
		}
	}
	return Action{}
}

func nextOfDelivery(t *Ticket, board Tickets) Action {
	review := t.review(board)
	switch {
	case review != nil:
		return nextOfVerdict(t, review, board)
	case t.ReviewKey != 0 && !board.Status(t.ReviewKey).Finished(): // an earlier round's, which is being retired
		return Action{}
	case t.Mode != Off:
		return Action{Do: Dispatch, Reason: fmt.Sprintf("round %d has no review", t.Round)}
	}
	switch refusal := t.acceptable(board); {
	case refusal == nil:
		return Action{Do: AutoAccept, Reason: "its mode is off, and its baseline is covered"}
	case refusal.Code != ChildrenOpen:
		return Action{Do: SendBack, Reason: refusal.Message}
	}
	return Action{}
}

func nextOfVerdict(t, review *Ticket, board Tickets) Action {
	if review.Delivery == nil {
		return Action{}
	}
	v, open := review.Verdict(), review.Status != Done
	ifOpen := func(do Deed, reason string) Action {
		if !open {
			return Action{}
		}
		return Action{Do: do, Reason: reason}
	}
	switch {
	case v.Flaw == NotByReviewer:
		return Action{}
	case v.Flaw != "":
		return ifOpen(ReopenReview, v.Why)
	case t.Mode == Off:
		return ifOpen(RecordVerdict, "its mode is off, so the verdict does not decide")
	case !v.Approves && t.Kind == Epic:
		return Action{Do: RejectEpic, Reason: review.Key.String() + " rejects it"}
	case !v.Approves:
		return Action{Do: RejectTask, Reason: review.Key.String() + " rejects it"}
	case t.Mode == Human && !open:
		return Action{}
	}
	switch refusal := t.acceptable(board); {
	case refusal != nil && refusal.Code != ChildrenOpen:
		return Action{Do: SendBack, Reason: refusal.Message}
	case refusal != nil || t.Mode == Human:
		return ifOpen(RecordVerdict, review.Key.String()+" approves it, but the fleet cannot close it")
	}
	return Action{Do: Approve, Reason: review.Key.String() + " approves it"}
}

// acceptable returns what would refuse a delivered ticket's acceptance, whatever
// its review says. Only open children can be waited out; the rest bind the round.
func (t *Ticket) acceptable(board Tickets) *Error {
	if t.Kind == Epic {
		if refusal := t.rollupRefusal(board); refusal != nil {
			return refusal
		}
	}
	if refusal := t.coverage(); refusal != nil {
		return refusal
	}
	if t.lands(board) && t.Delivery.Commit == "" {
		return Errorf(DeliveryNeedsCommit, "its report names no commit to land")
	}
	if child := t.OpenChild(board); child != 0 {
		return Errorf(ChildrenOpen, "its child %s is open", child).Try("muster why " + child.String())
	}
	return nil
}

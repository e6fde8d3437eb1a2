package board

import (
	"cmp"
	"fmt"
)

// Holdup says what the board has a ticket waiting for. It is zero for one that is
// finished, being worked, or needs only a host.
func Holdup(t *Ticket, board Tickets) Concern {
	c := t.holdup(board)
	if c.Since.IsZero() && c.Finding != "" {
		c.Since = t.Since
	}
	return c
}

func wait(message, hint string) Concern { return Concern{Message: message, Hint: hint} }

func needsPerson(f Finding, message, hint string) Concern {
	return Concern{Finding: f, Message: message, Hint: hint, Person: true}
}

func (t *Ticket) holdup(board Tickets) Concern {
	switch {
	case t.Status.Finished():
		return Concern{}
	case t.Landing != nil:
		return cmp.Or(t.pullHoldup(board), t.landingHoldup())
	case t.Status != InProgress && t.consulting(board):
		return wait("the project's director is looking at it, as "+t.ConsultKey.String(), "muster logs "+t.ConsultKey.String())
	case t.Status == Blocked && nextOfDirector(t, board).Do != "":
		return Concern{Finding: ActionPending, Message: "it is about to be put to the project's director", Hint: "muster plan"}
	case t.Status == Backlog && t.Origin != nil && len(t.Origin.Blockers) > 0:
		return t.Origin.holdup()
	case t.Status == Backlog:
		return wait("it is in the backlog", t.try("move KEY todo"))
	case t.Status == Blocked:
		return t.blockage()
	case t.Status == Awaiting:
		return t.concern(t.awaited())
	case t.Audit != nil && board.Status(t.Audit.Of) == "":
		return needsPerson(OriginalUnseen, "it audits "+t.Audit.Of.String()+", which cannot be read", "muster status")
	}
	if a := Next(t, board); a.Do != "" {
		return Concern{Finding: ActionPending, Message: fmt.Sprintf("the workflow acts on it next (%s): %s", a.Do, a.Reason), Hint: "muster plan"}
	}
	switch {
	case t.Status == InReview && t.Audit != nil:
		return t.verdictHoldup(board)
	case t.Status == InReview:
		return t.deliveryHoldup(board)
	case t.Status == Todo:
		if c := t.dependencyHoldup(board); c.Message != "" {
			return c
		}
	}
	if t.Kind == Epic {
		return t.epicHoldup(board)
	}
	return t.claimHoldup(board)
}

func (t *Ticket) blockage() Concern {
	b := cmp.Or(t.Block, &Block{})
	message := cmp.Or(b.Note, "it was blocked by hand")
	switch {
	case !b.Hold && b.Reason != "":
		return needsPerson(BlockedOnPerson, message+" ("+string(b.Reason)+")", t.try("retry KEY"))
	case !b.Hold:
		return needsPerson(BlockedOnPerson, message, t.try("retry KEY"))
	case b.Reason != ForDecision:
		return needsPerson(Held, message, t.try("logs KEY")+", then "+t.try("retry KEY"))
	case t.Audit != nil:
		return needsPerson(ReviewExhausted, message, t.try("retry KEY")+", or "+t.try("approve KEY")+" or reject, or muster edit "+t.Audit.Of.String()+" --review CMD")
	}
	return needsPerson(Held, message, t.try("show KEY")+", then "+t.try("answer KEY TEXT")+" or cancel")
}

func (t *Ticket) verdictHoldup(board Tickets) Concern {
	of, v := t.Audit.Of, t.Verdict()
	switch {
	case v.Flaw == NotByReviewer:
		return needsPerson(NotByReviewer, v.Why, t.try("cancel KEY"))
	case board.Status(of) == Done:
		return needsPerson(VerdictConflict, fmt.Sprintf("%s is done, but this review does not approve it", of),
			fmt.Sprintf("muster move %s todo --reason TEXT, or %s", of, t.try("move KEY done")))
	case v.Flaw != "":
		return wait("its verdict cannot be used, and is being sent back: "+v.Why, t.try("show KEY"))
	}
	return wait("its verdict is about to be applied to "+of.String(), "muster plan")
}

func (t *Ticket) deliveryHoldup(board Tickets) Concern {
	review, refusal := t.review(board), t.acceptable(board)
	switch {
	case review == nil && t.ReviewKey != 0 && !board.Status(t.ReviewKey).Finished():
		return Concern{Finding: AwaitsAcceptance, Message: "its earlier review " + t.ReviewKey.String() + " has yet to end", Hint: "muster why " + t.ReviewKey.String()}
	case review != nil && review.Status != Done:
		message := fmt.Sprintf("its review %s is %s", review.Key, review.Status)
		if c := review.holdup(board); c.Message != "" {
			message += ": " + c.Message
		}
		if t.Mode == Off {
			return wait(message, t.try("approve KEY")+", since its mode is off")
		}
		return wait(message, review.try("why KEY"))
	case refusal != nil && refusal.Code == RollupStale:
		return needsPerson(StaleRollup, refusal.Message, refusal.Hint)
	case refusal != nil:
		return Concern{Finding: AwaitsAcceptance, Message: refusal.Message, Hint: refusal.Hint}
	case review == nil:
		return Concern{}
	}
	v := review.Verdict()
	if v.Flaw != "" && t.Mode != Off {
		return needsPerson(ReviewUnusable, fmt.Sprintf("its review %s was closed, but %s", review.Key, v.Why), t.try("reject KEY --reason TEXT"))
	}
	says := "does not approve"
	if v.Approves {
		says = "approves"
	}
	c := needsPerson(AwaitsAcceptance, fmt.Sprintf("%s %s it, and it waits for a person to decide", review.Key, says), t.try("approve KEY")+", or reject it with a --reason")
	c.Since = review.Since
	if t.Progress != nil && len(t.Progress.Protected) > 0 {
		c.Message += ", since it changes " + allOf(t.Progress.Protected)
	}
	if t.Pull != nil && t.Pull.Person {
		c.Message += "; its pull request cannot be merged: " + t.Pull.Waits
	}
	return c
}

func (t *Ticket) dependencyHoldup(board Tickets) Concern {
	unmet, of := t.Unmet(board)
	if unmet == 0 {
		return Concern{}
	}
	subject := "it"
	if of != t {
		subject = "its ancestor " + of.Key.String()
	}
	// A dependency that needs a person matters more than one that only needs time.
	for _, key := range of.After {
		switch after := fmt.Sprintf("%s comes after %s, which ", subject, key); board.Status(key) {
		case "":
			return wait(after+"cannot be read", "muster show "+key.String())
		case Canceled:
			c := wait(after+"was canceled, so a person must decide whether it can start", fmt.Sprintf("muster edit %s --drop-after %s, or %s", of.Key, key, t.try("cancel KEY")))
			if of == t { // an epic is one concern, not one for each child
				c.Finding, c.Person = DependencyDropped, true
			}
			return c
		case Blocked:
			return wait(after+"is blocked", "muster why "+key.String())
		default:
		}
	}
	return wait(fmt.Sprintf("%s comes after %s, which is not done yet", subject, unmet), "muster why "+unmet.String())
}

func (t *Ticket) epicHoldup(board Tickets) Concern {
	n := t.tally(board)
	if n.open > 0 {
		return wait(fmt.Sprintf("it waits for %d of its %d children", n.open, len(t.Children)), t.try("ls --parent KEY"))
	}
	c := needsPerson(t.rollupObstacle(n, board))
	c.Person = c.Finding != DanglingChild // as it is for a moment, during an import
	return c
}

func (t *Ticket) claimHoldup(board Tickets) Concern {
	switch claim := t.try("claim KEY"); {
	case t.Status != Todo:
	case t.Automatic() && t.Faults >= patientTries:
		return needsPerson(Unrunnable, "no host could run it, and it is still being tried: "+t.LastRun().Detail, "mend that, and "+t.try("retry KEY"))
	case t.Automatic():
		if child := t.OpenChild(board); child != 0 {
			return wait("it runs after its children, and "+child.String()+" is open", t.try("ls --parent KEY"))
		}
	case t.Audit != nil && t.Assignee == "":
		c := needsPerson(ReviewAging, "it has no reviewer, and waits for someone other than the worker to claim it", t.try("approve KEY")+" or reject, or "+claim)
		c.Since = t.Created
		return c
	case t.Audit != nil:
		who := string(t.Assignee)
		return Concern{
			Finding: ReviewAging, Since: t.Created, Person: !t.Assignee.is("agent"),
			Message: "it waits for " + who + " to claim it", Hint: claim + " as " + who + ", or with --steal",
		}
	case t.Assignee != "":
		return wait("it waits for "+string(t.Assignee)+" to claim it", claim)
	case t.Consults >= maxConsults:
		return needsPerson(Unrunnable, "its director has given it to nobody", claim+", or "+t.try("edit KEY --assign NAME"))
	case t.Fix:
		return needsPerson(FixUnclaimed, "it fixes "+t.Parent.String()+", and waits for someone to claim it", claim+", or "+t.try("edit KEY --run CMD"))
	default:
		return wait("it has no command, and waits for someone to claim it", claim)
	}
	return Concern{}
}

package board

import (
	"fmt"
	"slices"
	"time"
)

// rollupDelay is how long an epic must be left alone before it rolls up, so
// that a quick first child does not close it while a script files the rest.
const rollupDelay = 2 * time.Second

// Rolled is one child in an epic's roll-up.
type Rolled struct {
	Key    Key    `json:"key"`
	Round  Round  `json:"round"`
	Status string `json:"status" doc:"met if it is done, or not_applicable if it was canceled."`
}

// rollup lists the ticket's children. One that is open or missing has no status.
func (t *Ticket) rollup(board Tickets) []Rolled {
	rollup := make([]Rolled, len(t.Children))
	for i, key := range t.Children {
		rollup[i].Key = key
		if child := board.Lookup(key); child != nil {
			rollup[i] = Rolled{key, child.Round, map[Status]string{Done: met, Canceled: notApplicable}[child.Status]}
		}
	}
	return rollup
}

func (t *Ticket) rollupRefusal(board Tickets) *Error {
	d := t.Delivery
	switch {
	case len(t.Children) == 0:
		return Errorf(RollupRequired, "it has no children to roll up").Try(t.try("add TITLE --parent KEY") + ", or " + t.try("cancel KEY"))
	case d == nil || d.Waived || len(d.Rollup) == 0:
		return Errorf(RollupRequired, "round %d has no roll-up, and a waiver cannot stand in for one", t.Round).Try(t.try("deliver KEY --report FILE"))
	case !slices.Equal(d.Rollup, t.rollup(board)):
		return Errorf(RollupStale, "its children have changed since the roll-up of round %d", t.Round).Try(t.try("move KEY in_progress") + ", and it rolls up again")
	case !slices.ContainsFunc(d.Rollup, func(r Rolled) bool { return r.Status == met }):
		return Errorf(RollupRequired, "none of its children is done").Try(t.try("cancel KEY"))
	}
	return nil
}

// tally is how an epic's children stand.
type tally struct{ started, open, missing, done int }

func (t *Ticket) tally(board Tickets) (n tally) {
	for _, key := range t.Children {
		switch board.Status(key) {
		case "":
			n.missing++
		case Done:
			n.done++
		case Canceled:
		case InProgress, Awaiting, InReview:
			n.open, n.started = n.open+1, n.started+1
		default:
			n.open++
		}
	}
	return n
}

// rollupObstacle says why an epic with no open child cannot roll up, if it cannot.
func (t *Ticket) rollupObstacle(n tally, board Tickets) (finding Finding, message, hint string) {
	hasReport := func(key Key) bool {
		child := board.Lookup(key)
		return child != nil && child.Status == Done && child.Delivery != nil && !child.Delivery.Waived
	}
	switch deliver := t.try("deliver KEY --report FILE"); {
	case len(t.Children) == 0 && t.Origin != nil:
		return EmptyEpic, "none of the sub-issues of " + t.Origin.Ref + " has a ticket", "select one, or close " + t.Origin.URL
	case len(t.Children) == 0:
		return EmptyEpic, "it has no children", t.try("add TITLE --parent KEY") + ", or " + t.try("cancel KEY")
	case n.missing > 0:
		return DanglingChild, "one of its children cannot be read, or is still being imported", "muster status"
	case n.done == 0:
		return NoChildDone, "all of its children were canceled", t.try("cancel KEY")
	case t.Reopened != nil && slices.Equal(t.Reopened, t.rollup(board)):
		return EmptyEpic, "it was reopened, and none of its children has changed", t.try("add TITLE --parent KEY") + ", or " + deliver
	case !slices.ContainsFunc(t.Children, hasReport):
		return NoEvidence, "none of its children has a report to roll up", deliver
	case t.Mode == Off && len(t.Accept) > 0:
		return NoEvidence, "its children have finished, but with no review somebody must answer its own baseline", deliver
	}
	return "", "", ""
}

// nextOfEpic is the one place that starts an epic or rolls it up.
func nextOfEpic(t *Ticket, board Tickets) Action {
	n := t.tally(board)
	if t.Status == Todo && n.started+n.done > 0 {
		return Action{Do: StartEpic, Reason: "one of its children has started"}
	}
	if n.open == 0 {
		if finding, _, _ := t.rollupObstacle(n, board); finding == "" {
			return Action{Do: RollUp, Reason: "all of its children have finished", NotBefore: t.Updated.Add(rollupDelay)}
		}
	}
	return Action{}
}

func (e *Edit) rollUp(t *Ticket) error {
	done := t.tally(e).done
	d := e.delivery(t, Report{Conclusion: fmt.Sprintf("Its children have finished: %d done, %d canceled.", done, len(t.Children)-done)})
	d.Inferred = true
	return e.deliver(t.Key, InReview, d)
}

// fileFix gives a rejected epic an open child, without which it would roll up again at once.
func (e *Edit) fileFix(epic *Ticket, findings, pointer string) error {
	spec := epic.inheritedSpec()
	spec.Title, spec.Body, spec.Accept = shorten(fmt.Sprintf("Fix round %d of %s: %s", epic.Round, epic.Key, epic.Title), maxTitle), findings, mustFix(nil, findings, pointer)
	spec.Mode, spec.Review, spec.Reviewer, spec.Parent, spec.Assignee = epic.Mode, epic.Review, epic.Reviewer, epic.Key, epic.Assignee
	fix := &Ticket{Kind: Task, Status: Todo, Spec: spec, Fix: true}
	err := e.File(fix)
	e.tell(epic.Key, Event{Name: TicketEdited, Message: "filed " + fix.Key.String() + " to fix it"})
	return err
}

package board

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Advance takes the workflow's next action for a ticket, if one is due, and
// returns it. However many hops it records, it is one edit, so it is never half done.
func (e *Edit) Advance(key Key) (Action, error) {
	t := e.Lookup(key)
	a := Next(t, e)
	if a.Do == "" || a.NotBefore.After(e.now) {
		return Action{}, nil
	}
	switch review := t.review(e); a.Do {
	case StartEpic:
		e.tell(key, Event{Name: TicketMoved, Code: string(a.Do), Message: "started: " + a.Reason})
		return a, e.move(key, InProgress, "", nil)
	case RollUp:
		return a, e.rollUp(t)
	case Dispatch:
		return a, e.dispatch(t)
	case AskDirector:
		return a, e.consult(t)
	case AutoAccept:
		return a, e.close(key, a.Do, "accepted: "+a.Reason)
	case CloseReview:
		return a, e.close(key, a.Do, "closed: "+a.Reason)
	case CancelReview:
		return a, e.Cancel(key, a.Reason)
	case ReopenReview:
		return a, e.reopenReview(review)
	default:
		return a, e.applyVerdict(t, review, a)
	}
}

// Rehearse returns why the workflow's next action for a ticket would be refused, or nil.
func Rehearse(t *Ticket, board Tickets) error {
	e := rehearsal(frozen{board, map[Key]*Ticket{}}, HostActor(""), t.Updated.Add(rollupDelay))
	e.Changed[t.Key] = t
	_, err := e.Advance(t.Key)
	return err
}

// rehearsal starts an edit that is never committed.
func rehearsal(board frozen, by Actor, now time.Time) *Edit {
	const unusedKey = 1<<40 - 1
	return NewEdit(board, func() (Key, string) { return unusedKey, "" }, by, now)
}

// frozen gives one answer for each key, however a live board changes under it.
type frozen struct {
	Tickets
	seen map[Key]*Ticket
}

func (f frozen) Lookup(key Key) *Ticket {
	if _, seen := f.seen[key]; !seen {
		f.seen[key] = f.Tickets.Lookup(key)
	}
	return f.seen[key]
}

func (e *Edit) close(key Key, do Deed, message string) error {
	return e.accept(key, Event{Name: TicketDone, Code: string(do), Message: message})
}

// applyVerdict gives a delivery its outcome. The review, if there is one, closes last.
func (e *Edit) applyVerdict(t, review *Ticket, a Action) (err error) {
	var v Verdict
	if review != nil {
		v = review.Verdict()
	}
	open := review != nil && review.Status != Done
	if open || a.Do == RejectTask || a.Do == RejectEpic {
		d := review.Delivery
		event := Event{Name: TicketApproved, Comment: Note, Host: d.Host, Message: cmp.Or(v.Findings, "no findings")}
		if !v.Approves {
			event.Name, event.Comment = TicketRejected, Change
		}
		_ = e.as(d.By, func() error { e.tell(t.Key, event); return nil })
	}
	switch a.Do {
	case Approve:
		err = e.close(t.Key, a.Do, fmt.Sprintf("accepted: %s approves round %d", review.Key, t.Round))
	case RejectTask, RejectEpic:
		err = e.rework(t, v.Findings, fmt.Sprintf("Address the findings of %s on round %d", review.Key, t.Round))
	case SendBack:
		e.tell(t.Key, Event{Name: TicketRefused, Comment: Change, Code: string(a.Do), Message: a.Reason})
		err = e.giveBack(t, a.Reason, nil)
	default:
	}
	if err != nil || !open {
		return err
	}
	return e.close(review.Key, a.Do, "its verdict is recorded on "+t.Key.String())
}

// rework starts a new round for a rejected ticket, with the must-fix items in its baseline.
func (e *Edit) rework(t *Ticket, findings, pointer string) error {
	if t.Kind == Epic {
		if err := e.fileFix(t, findings, pointer); err != nil {
			return err
		}
	}
	return e.giveBack(t, findings, mustFix(t.Accept, findings, pointer))
}

// giveBack returns a delivery for another round, or holds it if it has come back too often.
func (e *Edit) giveBack(was *Ticket, findings string, baseline []string) error {
	key, returns := was.Key, was.Returns+1
	record := func(t *Ticket) { t.Findings = findings }
	held := !e.by.Person() && returns >= MaxReturns
	var err error
	if held {
		last := strings.Join(strings.Fields(findings), " ")
		err = e.hold(key, ForDecision, fmt.Sprintf("it has come back %d times, so a person must decide whether it goes on; the last: %s", returns, shorten(cmp.Or(last, "no findings"), 200)), record)
	} else {
		err = e.move(key, InProgress, "", record)
	}
	if added := len(baseline) - len(was.Accept); err == nil && added > 0 { // the new round has unlocked it
		e.tell(key, Event{Name: TicketEdited, Message: fmt.Sprintf("must-fix items join the baseline, which now has %d", len(baseline))})
		err = e.change(key, func(t *Ticket) { t.Accept = baseline })
	}
	if err != nil || held || was.Kind == Epic {
		return err
	}
	return e.move(key, Todo, "", nil)
}

// reopenReview sends an unusable verdict back to its reviewer.
func (e *Edit) reopenReview(review *Ticket) error {
	v := review.Verdict()
	e.tell(review.Key, Event{Name: TicketRefused, Comment: Change, Code: string(v.Flaw), Message: v.Why})
	e.tell(review.Audit.Of, Event{Name: TicketReviewing, Code: string(v.Flaw), Message: fmt.Sprintf("the verdict of %s cannot be used: %s", review.Key, v.Why)})
	return e.giveBack(review, v.Why, nil)
}

const reviewBrief = `Review round %d of %s, which "muster show %[2]s" prints with its report.
Check each item of the baseline against the work itself, and cite the commands that you ran.

Deliver a report on this ticket. Its first line is ` + ApproveLine + ` or ` + RejectLine + `.
Number each thing that must be fixed: those lines join the baseline.`

// inheritedSpec is what a ticket passes on to those that the board files for it.
func (t *Ticket) inheritedSpec() Spec {
	return Spec{Project: t.Project, Mode: Off, Priority: t.Priority, Needs: t.Needs, Timeout: t.Timeout, Dir: t.Dir, Env: t.Env}
}

func (e *Edit) dispatch(t *Ticket) error {
	audit := &Audit{Of: t.Key, Round: t.Round, Host: t.Delivery.Host, Workers: t.workers(), Commit: t.Delivery.Commit}
	review := &Ticket{Kind: Task, Status: Todo, Spec: t.inheritedSpec(), Audit: audit}
	review.Key, review.ID = e.mint()
	review.Title = shorten(fmt.Sprintf("Review %s, round %d: %s", t.Key, t.Round, t.Title), maxTitle)
	review.Body, review.Accept, review.Run = fmt.Sprintf(reviewBrief, t.Round, t.Key), t.reviewBaseline(), t.Review
	event := Event{Name: TicketReviewing, Message: fmt.Sprintf("%s reviews round %d", review.Key, t.Round)}
	if t.Reviewer != "" && review.Audit.byWorker(t.Reviewer) {
		event.Code, event.Message = "self_review_not_independent", fmt.Sprintf("%s; %s did the work, so anyone else may claim it", event.Message, t.Reviewer)
	} else {
		review.Assignee = t.Reviewer
	}
	if p := e.Project(t.Project); t.Reviewer != "" || t.Review == "" && (p == nil || p.Reviewer == "") {
		review.Project = "" // it is not the fleet's to do
	}
	e.tell(t.Key, event)
	if err := e.change(t.Key, func(t *Ticket) { t.ReviewKey = review.Key }); err != nil {
		return err
	}
	return e.File(review)
}

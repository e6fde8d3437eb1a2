package board

import (
	"fmt"
	"strings"
)

// Approve is a person's yes. It accepts work, or on a review it gives the verdict.
func (e *Edit) Approve(key Key, note string) error {
	t := e.Lookup(key)
	if t.Audit == nil || t.Status == Done {
		return e.Move(key, Move{To: Done, Reason: note})
	} else if !e.by.Person() {
		return forbidden(e.by, "approve with no evidence").Try(t.try("report KEY") + " prints a verdict to fill in and deliver")
	}
	return e.judge(key, ApproveLine, note, func(d *Delivery) {
		d.Evidence = []Anchor{{Kind: coverage, Note: "checked by " + string(e.by)}}
		d.meetAll(t)
	})
}

// Reject is a no, with its findings. It sends work back, or on a review it gives the verdict.
func (e *Edit) Reject(key Key, reason string) error {
	t := e.Lookup(key)
	switch reason = strings.TrimSpace(reason); {
	case reason == "":
		return Invalid([]Problem{{Field: "reason", Message: "is required"}}).Try(t.try("reject KEY --reason TEXT"))
	case t.Audit != nil:
		return e.judge(key, RejectLine, reason, func(*Delivery) {})
	case t.Status != InReview:
		return Errorf(InvalidTransition, "%s cannot be rejected: it is %s, not in_review", key, t.Status).Try(t.try("show KEY"))
	case !e.by.Person():
		return forbidden(e.by, "reject work but through its review").Try(t.try("why KEY"))
	}
	if _, err := (Move{To: Todo, Reason: reason}).regular(); err != nil {
		return err
	} else if t.busy() {
		return e.stop(t, Move{To: Todo, Reason: reason, Reject: true})
	}
	e.tell(key, Event{Name: TicketRejected, Comment: Change, Message: reason})
	first, _, _ := strings.Cut(reason, "\n")
	return e.rework(t, reason, fmt.Sprintf("Address what %s found in round %d: %s", e.by, t.Round, shorten(strings.TrimSpace(first), 200)))
}

// judge claims a review if need be, and delivers a verdict on it.
func (e *Edit) judge(key Key, line, findings string, support func(*Delivery)) error {
	m, err := Move{To: InReview, Reason: findings}.regular()
	if err != nil {
		return err
	}
	t := e.Lookup(key)
	switch {
	case t.Fence.Held() && t.Holder == e.by:
		return e.Move(key, Move{To: InReview, Report: &Report{Conclusion: line + "\n" + m.Reason}})
	case t.Fence.Held():
		return Errorf(ExecutionActive, "%s is being reviewed on %s", key, t.Fence.Host).Try(t.try("logs KEY -f"))
	case t.Status == Blocked && e.by.Person():
		err = e.Retry(key)
	}
	if err == nil && e.Status(key) == Todo {
		err = e.Claim(key, t.Status == Blocked) // its reviewer has had its turn
	}
	if err != nil {
		return err
	}
	d := e.delivery(e.Lookup(key), Report{Conclusion: strings.TrimSpace(line + "\n" + m.Reason)})
	d.Inferred = true
	support(d)
	return e.deliver(key, InReview, d)
}

package board

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Move is a request to take a ticket to a status.
type Move struct {
	To     Status  `json:"to"`
	Reason string  `json:"reason,omitempty"`
	Code   string  `json:"code,omitempty"` // the topic of a question, or the kind of block
	Report *Report `json:"report,omitempty"`
	Waive  bool    `json:"waive,omitempty"`
	Hops   bool    `json:"hops,omitempty"`   // out of review, it may go by way of blocked
	Reject bool    `json:"reject,omitempty"` // the reason is a rejection's findings
	Steal  bool    `json:"-"`
}

// Stop is a move that waits on a ticket until its run is known to be dead.
type Stop struct {
	Move
	By Actor     `json:"by"`
	At time.Time `json:"at"`
}

// regular returns the move in its stored form.
func (m Move) regular() (Move, error) {
	var p problems
	m.To, m.Reason, m.Code = Word(m.To), strings.TrimSpace(m.Reason), Word(m.Code)
	if m.To == Blocked && m.Code == "" && slices.Contains(BlockedReasons, Word(BlockedReason(m.Reason))) {
		m.Code, m.Reason = Word(m.Reason), ""
	}
	p.text("reason", m.Reason, maxComment)
	switch {
	case !slices.Contains(Statuses, m.To):
		p.add("status", fmt.Sprintf("%.40q is not %s", m.To, list(Statuses)))
	case m.Code != "" && m.To != Awaiting && m.To != Blocked:
		p.add("code", "is only for a move to awaiting or blocked")
	case (m.Waive || m.Report != nil) && !m.To.delivered():
		p.add("report", "and its waiver are only for a move to in_review or done")
	case m.Waive && m.Report != nil:
		p.add("report", "cannot be both given and waived")
	}
	if len(p) > 0 {
		return m, Invalid(p).Try("muster move --help")
	}
	return m, nil
}

// Move makes one move. If the ticket is running, the move waits until the run is dead.
func (e *Edit) Move(key Key, m Move) error {
	m, err := m.regular()
	if err != nil {
		return err
	} else if t := e.Lookup(key); t.busy() && (t.Landing == nil || m.To != Done) {
		return e.stop(t, m)
	}
	return e.perform(key, m)
}

// stop records a move that would be allowed if the run had ended.
func (e *Edit) stop(t *Ticket, m Move) error {
	ended, undo := *t, e.mark()
	ended.Fence, ended.Landing = t.Fence.Lowered(), nil
	e.Changed[t.Key] = &ended
	if t.Project != "" && e.by == t.Holder && m.To == Done {
		m.To = InReview // which is where its landing starts from
	}
	err := e.perform(t.Key, m)
	undo()
	switch {
	case err != nil:
		return err
	case m.To.delivered() && e.by != t.Holder:
		return Errorf(ExecutionActive, "%s cannot be delivered: it is running on %s", t.Key, t.Fence.Host).Try(t.try("logs KEY -f"))
	case t.Stop != nil && t.Stop.To == m.To && e.by.Person():
		return nil
	case t.Stop != nil && (t.Stop.To == Canceled || !e.by.Person()):
		return Errorf(InvalidTransition, "%s is on its way to %s already, as %s asked", t.Key, t.Stop.To, t.Stop.By).Try(t.try("show KEY"))
	}
	e.tell(t.Key, Event{Name: TicketStopping, Host: t.Fence.Host, Message: fmt.Sprintf("goes to %s once its run has ended", m.To)})
	return e.change(t.Key, func(t *Ticket) { t.Stop = &Stop{Move: m, By: e.by, At: e.now} })
}

func (e *Edit) perform(key Key, m Move) error {
	was := e.Lookup(key)
	if m.Reject {
		return e.Reject(key, m.Reason)
	}
	if m.Hops && was.Status == InReview {
		if err := e.move(key, Blocked, "", nil); err != nil {
			return err
		}
		e.Events[len(e.Events)-1].Message = "the delivery of round " + was.Round.String() + " is withdrawn"
	} else if m.To == Done && was.Status == InReview && m.Report == nil {
		return e.accept(key, m.event(was.Status, e.by))
	}
	if m.Report != nil {
		return e.deliver(key, m.To, e.delivery(was, m.Report.regular()))
	} else if m.Waive && !was.Status.delivered() {
		return e.deliver(key, m.To, &Delivery{Round: was.Round, By: e.by, At: e.now, Waived: true, Waiver: m.Reason})
	}
	claims := m.To == InProgress && was.Kind == Task && was.Holder == ""
	if err := e.steal(key, m.Steal && claims); err != nil {
		return err
	}
	if !claims {
		e.tell(key, m.event(was.Status, e.by))
	}
	err := e.move(key, m.To, m.Reason, func(t *Ticket) {
		switch {
		case claims:
			e.claim(t)
		case m.To == Awaiting:
			t.ask(Ask{Kind: Question, Topic: Topic(strings.ToUpper(m.Code)), Text: m.Reason, By: e.by, At: e.now})
		case m.To == Blocked:
			t.Block = &Block{Reason: BlockedReason(m.Code), Note: m.Reason, By: e.by}
		}
		if t.Round != was.Round {
			t.Findings = m.Reason
		}
	})
	switch {
	case err != nil:
		return err
	case claims:
		e.tell(key, Event{Name: TicketClaimed, Message: "claimed by " + string(e.by)})
	case m.To == InProgress && was.Holder.Run(): // no process would be working on it
		e.tell(key, Event{Name: TicketReleased, Message: "queued to run again"})
		return e.move(key, Todo, "", nil)
	}
	return nil
}

func (m Move) event(from Status, by Actor) Event {
	event := Event{Name: TicketMoved, Message: fmt.Sprintf("moved from %s to %s by %s", from, m.To, by)}
	switch {
	case m.To == Awaiting:
		return Event{Name: TicketAsked, Comment: Question, Code: strings.ToUpper(m.Code), Message: m.Reason}
	case m.To == Blocked:
		event = Event{Name: TicketBlocked, Code: m.Code, Message: "blocked by " + string(by)}
	case m.To == Canceled:
		event = Event{Name: TicketCanceled, Message: "canceled by " + string(by)}
	case m.To == Done:
		event = Event{Name: TicketDone, Message: "accepted by " + string(by)}
	case from.Finished():
		event = Event{Name: TicketReopened, Message: "reopened by " + string(by)}
	case m.To == Todo && from != Backlog && by.Person():
		event = Event{Name: TicketRetried, Message: "given a fresh allowance by " + string(by)}
	}
	if m.Reason != "" {
		event.Message += ": " + m.Reason
	}
	return event
}

func (e *Edit) delivery(t *Ticket, r Report) *Delivery {
	d := &Delivery{Round: t.Round, By: e.by, At: e.now, Report: r}
	if t.Holder.Run() {
		d.Host = t.LastRun().Host
	}
	for _, a := range r.Evidence { // the last that it names
		if a.Kind == commit && t.Project != "" && t.Audit == nil {
			d.Commit = a.SHA
		}
	}
	if t.Kind == Epic {
		d.Rollup = t.rollup(e)
	}
	return d
}

// deliver writes a round's evidence and makes the move, as one step.
func (e *Edit) deliver(key Key, to Status, d *Delivery) error {
	if err := e.move(key, to, "", func(t *Ticket) {
		t.Delivery = d
		if t.Holder == "" && t.Kind == Task && to == InReview { // as when it was blocked before anyone had it
			e.claim(t)
		}
		for _, child := range d.Rollup {
			if child := e.Lookup(child.Key); child != nil {
				t.Workers = with(t.Workers, child.Workers...)
			}
		}
	}); err != nil {
		return err
	}
	first, _, _ := strings.Cut(d.Conclusion, "\n")
	event := Event{Name: TicketDelivered, Host: d.Host, Message: fmt.Sprintf("round %d: %s", d.Round, shorten(cmp.Or(strings.TrimSpace(first), "no output"), 200))}
	if d.Waived {
		event.Name, event.Message = TicketWaived, fmt.Sprintf("round %d has no report: %s", d.Round, d.Waiver)
	}
	if to != Done || d.Waived {
		e.tell(key, event)
	}
	if to == Done {
		event.Name = TicketDone
		e.tell(key, event)
	}
	return nil
}

// Cancel abandons an open ticket, by legal hops.
func (e *Edit) Cancel(key Key, reason string) error {
	switch t := e.Lookup(key); t.Status {
	case Canceled:
		return nil
	case Done:
		return Errorf(InvalidTransition, "%s cannot be canceled: it is done", key).Try(t.try("show KEY"))
	default:
		return e.Move(key, Move{To: Canceled, Reason: reason, Hops: true})
	}
}

// Retry puts a ticket back in the queue with a fresh allowance, which is a person's to give.
func (e *Edit) Retry(key Key) error {
	switch t := e.Lookup(key); {
	case !e.by.Person():
		return forbidden(e.by, "give a ticket a fresh allowance")
	case t.Status == Blocked || t.Fence.Held() && t.Landing == nil:
		return e.Move(key, Move{To: Todo})
	case t.Status == InReview && t.review(e) != nil && t.review(e).Status == Blocked:
		return e.Retry(t.ReviewKey)
	case t.Status == Todo && t.Attempts+t.Faults > 0, t.Landing != nil && t.Landing.Failures > 0:
		e.tell(key, Move{To: Todo}.event(Todo, e.by))
		return e.change(key, func(t *Ticket) { t.Spent = Spent{} })
	case t.Status == Canceled:
		return Errorf(InvalidTransition, "%s cannot be retried: it is canceled", key).Try(t.try("move KEY todo --reason TEXT"))
	default:
		return Errorf(InvalidTransition, "%s cannot be retried: it is %s, not blocked, failing or running", key, t.Status).Try(t.try("why KEY"))
	}
}

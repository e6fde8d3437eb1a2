package board

import (
	"fmt"
	"slices"
	"time"
)

// An outside claim has one clock, with three readings. A run follows its host's liveness instead.
const (
	ReclaimAfter  = 10 * time.Minute // its own holder may claim it afresh
	StaleAfter    = 30 * time.Minute // it is listed as stale
	TakeOverAfter = 6 * time.Hour    // anyone may take it
)

// Stale reports whether an outside holder has gone quiet.
func (t *Ticket) Stale(now time.Time) bool {
	return t.Status == InProgress && !t.Heartbeat.IsZero() && now.Sub(t.Heartbeat) >= StaleAfter
}

// Claim takes a ticket for a person or an outside agent, under the next
// generation. With steal, a person takes one that is assigned to someone else.
func (e *Edit) Claim(key Key, steal bool) error {
	was := e.Lookup(key)
	switch {
	case was.Kind == Epic:
		return neverClaimed(was)
	case was.Status == Todo:
		return e.Move(key, Move{To: InProgress, Steal: steal})
	case was.Status != InProgress:
		return Errorf(InvalidTransition, "%s cannot be claimed: it is %s, not todo", key, was.Status).Try(was.try("why KEY"))
	}
	if err := e.steal(key, steal); err != nil {
		return err
	}
	err := e.change(key, e.claim)
	e.tell(key, Event{Name: TicketClaimed, Message: fmt.Sprintf("taken over by %s from %s, silent for %v", e.by, was.Holder, e.now.Sub(was.Heartbeat).Round(time.Minute))})
	return err
}

func (e *Edit) claim(t *Ticket) {
	t.Holder, t.Heartbeat, t.NotBefore = e.by, e.now, time.Time{}
	t.Fence.Generation++
	t.Workers = with(t.Workers, e.by)
}

func (e *Edit) steal(key Key, asked bool) error {
	was := e.Lookup(key).Assignee
	if !asked || was == "" || was.Names(e.by) {
		return nil
	} else if !e.by.Person() {
		return forbidden(e.by, "take a ticket that is assigned to "+string(was))
	}
	e.tell(key, Event{Name: TicketEdited, Message: fmt.Sprintf("taken from %s, to whom it was assigned", was)})
	return e.change(key, func(t *Ticket) { t.Assignee = e.by })
}

// Beat says that a ticket's holder is still at work. It changes nothing else, and leaves no event.
func (e *Edit) Beat(key Key) error {
	t := *e.Lookup(key)
	switch {
	case t.Status != InProgress || t.Kind == Epic:
		return Errorf(InvalidTransition, "%s takes no heartbeat: it is %s, and only a task in progress needs one", key, t.Status).Try(t.try("why KEY"))
	case t.Holder != e.by:
		return Errorf(ExecutionActive, "%s is held by %s", key, t.Holder).Try(t.try("show KEY"))
	case e.by.Run():
		return nil
	}
	t.Heartbeat = e.now
	return e.take(Step{Ticket: &t})
}

func neverClaimed(t *Ticket) *Error {
	return Errorf(ValidationFailed, "%s is an epic, which is never claimed; it starts when one of its children does", t.Key).Try(t.try("ls --parent KEY"))
}

// guardClaim is the claim gate: a ticket has one holder, and only that holder works on it.
func guardClaim(t trial) *Error {
	was, is, by := t.was, t.is, t.By
	takeover := by.fleet() && (was.Fence.Held() || was.Landing != nil) // or a landing: neither changes the holder
	rescue := was.Holder.Run() && by.Person()                          // a person may finish what a run could not
	accepts := was.Status == InReview && is.Status == Done
	switch {
	case is.Kind == Epic && (is.Holder != "" || was.Status == Todo && is.Status == InProgress && !by.fleet()):
		return neverClaimed(is)
	case is.Kind == Task && is.Holder == "" && (is.Status == InProgress || is.Status == InReview && is.Delivery != nil):
		return Errorf(ValidationFailed, "a task that is worked needs a holder")
	case is.Holder != "" && !is.Status.holdsClaim(), is.Holder == "" && was.Holder != "" && is.Status.holdsClaim():
		return Errorf(ValidationFailed, "a claim lasts exactly as long as the attempt")
	case !subset(was.Workers, is.Workers) || is.Holder != "" && !is.Holder.Run() && !slices.Contains(is.Workers, is.Holder):
		return Errorf(ValidationFailed, "whoever has held it is never forgotten")
	case is.Holder != "" && (is.Holder != was.Holder || is.Fence.After(was.Fence) && !takeover):
		return guardNewClaim(t)
	case was.Holder == "" || was.Holder == by:
	case t.delivers() && !rescue, t.moves() && !accepts && !by.Person() && !by.fleet():
		return Errorf(ExecutionActive, "%s holds it", was.Holder)
	}
	return nil
}

func guardNewClaim(t trial) *Error {
	was, is := t.was, t.is
	starts := t.By.fleet() && is.Holder == RunActor(is.Key) && is.Fence.Held()
	wait := TakeOverAfter
	if was.Holder == is.Holder {
		wait = ReclaimAfter
	}
	switch silent := is.Heartbeat.Sub(was.Heartbeat); {
	case was.Holder.Run() || was.Holder != "" && was.Status != InProgress:
		return Errorf(ExecutionActive, "%s holds it", was.Holder)
	case was.Holder != "" && silent < wait:
		return Errorf(ExecutionActive, "%s holds it, and was heard from %v ago; it can be claimed again after %v of silence", was.Holder, max(0, silent).Round(time.Second), wait).
			Try("a person can release it with " + was.try("move KEY todo"))
	case is.Status != InProgress && !t.delivers() || !is.Fence.After(was.Fence) || is.Holder != t.By && !starts:
		return Errorf(ValidationFailed, "a claim starts the claimant's own work, under a new generation")
	}
	if refusal := was.MayClaim(is.Holder, t.board); refusal != nil {
		return refusal
	}
	return nil
}

// MayClaim says whether a ticket that is free is also for this actor, and ready.
func (t *Ticket) MayClaim(by Actor, board Tickets) *Error {
	switch {
	case t.Audit != nil && t.Audit.byWorker(by):
		return Errorf(SelfReview, "%s did the work on %s, so someone else must review it", by, t.Audit.Of).Try(t.try("show KEY"))
	case t.Assignee != "" && !t.Assignee.Names(by):
		return Errorf(NotAssigned, "it is assigned to %s", t.Assignee).Try("a person can take it with " + t.try("claim KEY --steal"))
	case t.Automatic() && !by.Run() && !by.Person():
		return Errorf(NotAssigned, "the fleet works it").Try("muster ls --ready")
	}
	if unmet, _ := t.Unmet(board); unmet != 0 {
		return Errorf(DependencyOpen, "it comes after %s, which is not done", unmet).behind(unmet).Try(t.try("why KEY"))
	}
	return nil
}

// workers lists who may not review the ticket's present delivery.
func (t *Ticket) workers() []Actor {
	return slices.DeleteFunc(with(t.Workers, t.Holder, t.Assignee, t.Delivery.By), func(a Actor) bool { return a == "" || a.fleet() })
}

func guardFence(t trial) *Error {
	was, is := t.was.Fence, t.is.Fence
	switch {
	case was.After(is):
		return Errorf(ValidationFailed, "a fence never goes back")
	case is.Held() && t.is.Status != InProgress && t.is.Landing == nil, was.Held() && is != was && (is.Held() || !t.By.fleet()):
		return Errorf(ExecutionActive, "its run on %s has not ended", was.Host)
	case is.Held() && is != was && !is.After(was):
		return Errorf(ValidationFailed, "a claim needs a new generation")
	}
	return nil
}

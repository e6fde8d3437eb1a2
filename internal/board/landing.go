package board

import (
	"fmt"
	"strings"
	"time"

	"muster/internal/board/project"
	"muster/ownership"
)

// Landing is the intent to put an accepted commit on its project's base. Whatever can
// refuse the acceptance has been checked by the time that it is recorded.
type Landing struct {
	By Actor `json:"by"`
	// Begun is set from the first try until one ends for certain. Meanwhile
	// the commit may be on the base, so the ticket can make no move.
	Begun    bool `json:"begun,omitempty"`
	Failures int  `json:"failures,omitempty"` // they cost nothing, so they have no bound but a growing wait
}

// patientTries is how often a landing fails before a person is told, or a cancel stops waiting for it.
const patientTries = 3

// lands reports whether the ticket is done only once its commit is on the base.
func (t *Ticket) lands(board Tickets) bool {
	if t.Project == "" || t.Role() != Role(Task) {
		return false
	}
	p := board.Project(t.Project)
	return p == nil || p.Land != project.NoLand
}

// Recalled reports whether a landing must push nothing more: someone has moved the ticket, or has made it one for a person to close.
func (t *Ticket) Recalled() bool {
	return t.Stop != nil || t.Landing == nil || t.Mode == Human && !t.Landing.By.Person()
}

// busy reports whether a move must wait for a run.
func (t *Ticket) busy() bool { return t.Fence.Held() || t.Landing != nil && t.Landing.Begun }

// accept closes a delivered ticket, or if it must land first, records that it is to.
func (e *Edit) accept(key Key, event Event) error {
	t := e.Lookup(key)
	if !t.lands(e) {
		e.tell(key, event)
		return e.move(key, Done, "", nil)
	} else if t.Landing != nil {
		return nil
	}
	event.Name, event.Message = TicketAccepted, strings.TrimPrefix(event.Message, "accepted: ")+"; it lands next"
	e.tell(key, event)
	return e.change(key, func(t *Ticket) { t.Landing = &Landing{By: e.by} })
}

// guardLanding puts an intent to land through the guards of done, and then lets nothing else reach done.
func guardLanding(t trial) *Error {
	was, is := t.was, t.is
	switch {
	case was.Landing == nil && is.Landing != nil:
		if was.Status != InReview || t.moves() || is.Landing.By != t.By || was.Delivery.Commit == "" {
			return Errorf(DeliveryNeedsCommit, "it has no delivered commit to land").Try(was.try("reject KEY --reason TEXT"))
		}
		done := *is
		done.Status = Done
		t.is = &done
		for _, guard := range []func(trial) *Error{guardAuthority, guardChildren, guardCoverage, guardReview} {
			if refusal := guard(t); refusal != nil {
				return refusal
			}
		}
	case was.Landing != nil && was.Landing.Begun && (t.moves() || is.Landing == nil || !is.Landing.Begun && !t.By.fleet()):
		return Errorf(ExecutionActive, "it is being landed").Try(was.try("why KEY"))
	case is.Landed != was.Landed && is.Landed != "" && (was.Landing == nil || !t.By.fleet()), t.enters(Done) && is.Landed == "" && is.lands(t.board):
		return Errorf(LandingRequired, "its commit is not on the base").Try(was.try("move KEY in_review") + ", and the fleet lands it")
	}
	return nil
}

// landed reports whether the step closes a ticket whose acceptance was checked before it landed.
func (t trial) landed() bool { return t.enters(Done) && t.was.Landing != nil && t.was.Landed != "" }

// StartLanding claims an accepted ticket for a host to land.
func (e *Edit) StartLanding(key Key, epoch ownership.Epoch, host string, boot ownership.BootID) error {
	if t := e.Lookup(key); t.Landing == nil || t.Fence.Held() {
		return Errorf(InvalidTransition, "%s is not waiting to land", key).Try(t.try("why KEY"))
	}
	err := e.change(key, func(t *Ticket) {
		t.Landing = &Landing{By: t.Landing.By, Begun: true, Failures: t.Landing.Failures}
		e.beginRun(t, "", ownership.Fence{Epoch: epoch, Host: host, Boot: boot})
	})
	e.tell(key, Event{Name: TicketLanding, Host: host, Message: host + " lands it"})
	return err
}

// endLanding follows a landing's run. Only one that succeeded knows what is on the base.
func (e *Edit) endLanding(was *Ticket, end Ending, backoff time.Duration) error {
	key, certain := was.Key, end.Outcome == Succeeded
	e.pass(key, end.Passed)
	if !certain {
		e.tell(key, Event{Name: TicketReleased, Host: was.Fence.Host, Message: "its landing will be tried again: " + end.Detail})
		// A remote that is gone for good must not make a ticket impossible to cancel.
		if was.Stop == nil || !end.Shared || was.Landing.Failures+1 < patientTries {
			return e.landAgain(was, end.Outcome, backoff)
		}
		e.tell(key, Event{Name: TicketLanding, Message: "the remote cannot be asked, so whether it has landed is not known"})
	} else if end.Landed != "" && end.Findings != "" {
		e.tell(key, Event{Name: TicketLanding, Host: was.Fence.Host, Message: fmt.Sprintf("landed as %.12s", end.Landed)})
	}
	if err := e.change(key, func(t *Ticket) {
		t.Landing, t.Landed = &Landing{By: t.Landing.By}, end.Landed
		if t.Pull != nil && end.Landed != "" {
			t.Pull = &Pull{Number: t.Pull.Number, URL: t.Pull.URL, Merged: t.Pull.Number != 0, Over: true}
		}
	}); err != nil {
		return err
	}
	if end.Landed != "" && end.Findings == "" {
		e.tell(key, Event{Name: TicketDone, Host: was.Fence.Host, Message: fmt.Sprintf("landed as %.12s", end.Landed)})
		return e.move(key, Done, "", nil)
	}
	// A move that waited for the landing comes first, unless it is refused by now.
	moved := was.Stop != nil && e.As(was.Stop.By, func() error { return e.perform(key, was.Stop.Move) }) == nil
	if moved || !certain {
		return nil
	}
	return e.cannotClose(e.Lookup(key), was.Fence.Host, end)
}

// landAgain keeps a landing begun, along with any move that waits for it.
func (e *Edit) landAgain(was *Ticket, outcome Outcome, backoff time.Duration) error {
	return e.change(was.Key, func(t *Ticket) {
		t.Stop = was.Stop
		if outcome != Stopped {
			failures := was.Landing.Failures
			t.Landing = &Landing{By: was.Landing.By, Begun: true, Failures: failures + 1}
			t.NotBefore = e.now.Add(min(backoff*(1<<min(failures, 12)-1), 10*time.Minute))
		}
	})
}

// cannotClose follows a landing that ran to its end, and found that the ticket cannot close.
func (e *Edit) cannotClose(t *Ticket, host string, end Ending) error {
	switch key := t.Key; {
	case end.Findings == "" && len(end.Protected) == 0 && !t.Recalled() && t.pullHoldup(e).Message != "":
		return nil // its pull request is weighed again
	case len(end.Protected) > 0 || end.Findings == "": // it needs a person after all
		if err := e.change(key, func(t *Ticket) { t.Landing = nil }); err != nil {
			return err
		}
		return e.protect(t, end.Protected)
	default:
		e.tell(key, Event{Name: TicketRefused, Host: host, Comment: Change, Code: "landing", Message: end.Findings})
		return e.giveBack(t, end.Findings, nil)
	}
}

func (t *Ticket) landingHoldup() Concern {
	last := t.LastRun()
	switch {
	case t.Fence.Held():
		return wait("it is being landed by "+t.Fence.Host, t.try("logs KEY -f"))
	case t.Landing.Failures >= patientTries:
		return needsPerson(LandingFails, "it cannot be landed, and is still being tried: "+last.Detail, t.try("logs KEY")+"; once that is mended, "+t.try("retry KEY"))
	case t.Landing.Failures > 0:
		return wait("its landing will be tried again: "+last.Detail, t.try("logs KEY"))
	}
	return wait("it is accepted, and waits its turn to land", "muster hosts")
}

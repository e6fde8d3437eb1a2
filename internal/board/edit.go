package board

import (
	"fmt"
	"slices"
	"time"

	"muster/ownership"
)

// Edit gathers the steps of one change to a ticket, and the events that tell
// of them. All of them are committed together.
type Edit struct {
	Steps  []*Ticket // the ticket after each step
	Events []Event

	ticket *Ticket
	by     Actor
	now    time.Time
}

// NewEdit starts a change to t, which it leaves as it is.
func NewEdit(t *Ticket, by Actor, now time.Time) *Edit {
	return &Edit{ticket: t, by: by, now: now}
}

// Ticket returns the ticket as it stands after the steps so far.
func (e *Edit) Ticket() *Ticket { return e.ticket }

// step moves the ticket to a status, with whatever else change does to it.
func (e *Edit) step(to Status, change func(t *Ticket)) error {
	t := *e.ticket
	t.Runs, t.Reports = slices.Clone(t.Runs), slices.Clone(t.Reports)
	t.Round = roundAfter(t.Round, t.Status, to)
	t.Status, t.Updated = to, e.now
	if !to.holdsClaim() {
		t.Holder = ""
	}
	if to != Blocked {
		t.BlockedReason, t.BlockedNote = "", ""
	}
	change(&t)
	if err := Check(e.ticket, &t); err != nil {
		return err
	}
	e.ticket, e.Steps = &t, append(e.Steps, &t)
	return nil
}

func (e *Edit) tell(name EventName, host, message string) {
	e.Events = append(e.Events, Event{
		Name: name, Time: e.now, Actor: e.by, Ticket: e.ticket.Key,
		Host: host, Generation: e.ticket.Fence.Generation, Message: message,
	})
}

// Claim starts a run on a host, under the next generation.
func (e *Edit) Claim(epoch ownership.Epoch, host string, boot ownership.BootID) error {
	if e.ticket.Status != Todo {
		return Errorf(InvalidTransition, "%s cannot be claimed: it is %s", e.ticket.Key, e.ticket.Status)
	}
	err := e.step(InProgress, func(t *Ticket) {
		t.Holder, t.NotBefore = HostActor(host), time.Time{}
		t.Fence = ownership.Fence{Epoch: epoch, Generation: t.Fence.Generation + 1, Host: host, Boot: boot}
		t.Runs = append(t.Runs[max(0, len(t.Runs)-keptRuns+1):], Run{Generation: t.Fence.Generation, Host: host, Started: e.now})
	})
	e.tell(TicketClaimed, host, "claimed by "+host)
	return err
}

// TakeOver frees a ticket whose holder's boot has ended. The generation
// advances, so that nothing the old holder sends can land.
func (e *Edit) TakeOver(why string) error {
	fence := e.ticket.Fence.Lowered()
	fence.Generation++
	return e.endRun(Result{Outcome: Lost, Detail: why}, fence, 0)
}

// Finish records the end of the current run, whose processes must be dead. The
// first failure waits for backoff before its retry, and each later one twice as long.
func (e *Edit) Finish(r Result, backoff time.Duration) error {
	return e.endRun(r, e.ticket.Fence.Lowered(), backoff)
}

func (e *Edit) endRun(r Result, fence ownership.Fence, backoff time.Duration) error {
	host, stop := e.ticket.Fence.Host, e.ticket.Stop
	if host == "" {
		return Errorf(InvalidTransition, "%s has no run to end", e.ticket.Key)
	}
	err := e.step(InProgress, func(t *Ticket) {
		t.Fence, t.Stop = fence, Stop{}
		run := &t.Runs[len(t.Runs)-1]
		run.Ended, run.Result = e.now, r
	})
	if err != nil {
		return err
	}
	switch {
	case stop.Asked():
		e.by = stop.By
		return e.obey(stop.Then)
	case r.Outcome == Succeeded:
		e.tell(TicketDone, host, r.Detail)
		return e.step(Done, func(t *Ticket) { t.Reports = append(t.Reports, inferReport(t)) })
	case r.Outcome == Failed:
		return e.failed(host, r.Detail, backoff)
	case r.Outcome == Lost:
		return e.lost(host, r.Detail)
	case r.Outcome == Faulted:
		return e.faulted(host, r.Detail, backoff)
	}
	e.tell(TicketReleased, host, r.Detail)
	return e.step(Todo, func(*Ticket) {})
}

func (e *Edit) failed(host, detail string, backoff time.Duration) error {
	attempts := e.ticket.Attempts + 1
	e.tell(TicketFailed, host, fmt.Sprintf("attempt %d of %d: %s", attempts, MaxAttempts, detail))
	if attempts >= MaxAttempts {
		note := fmt.Sprintf("all %d attempts failed; the last, on %s: %s", attempts, host, detail)
		return e.block(External, note, func(t *Ticket) { t.Attempts = attempts })
	}
	return e.step(Todo, func(t *Ticket) { t.Attempts, t.NotBefore = attempts, e.now.Add(backoff<<(attempts-1)) })
}

func (e *Edit) lost(host, detail string) error {
	takeovers := e.ticket.Takeovers + 1
	e.tell(TicketReleased, host, detail)
	if takeovers >= MaxTakeovers {
		note := fmt.Sprintf("its host was lost under it %d times, so the command may be the cause; the last: %s", takeovers, detail)
		return e.block(Resource, note, func(t *Ticket) { t.Takeovers = takeovers })
	}
	return e.step(Todo, func(t *Ticket) { t.Takeovers = takeovers })
}

// faulted lets another host try at once, and backs off if the faults go on.
func (e *Edit) faulted(host, detail string, backoff time.Duration) error {
	faults := e.ticket.Faults + 1
	e.tell(TicketReleased, host, detail)
	if faults >= MaxFaults {
		note := fmt.Sprintf("no host could run it in %d tries; the last: %s", faults, detail)
		return e.block(Resource, note, func(t *Ticket) { t.Faults = faults })
	}
	wait := backoff / 16 * (1<<min(faults-1, 12) - 1)
	return e.step(Todo, func(t *Ticket) { t.Faults, t.NotBefore = faults, e.now.Add(wait) })
}

func (e *Edit) block(reason BlockedReason, note string, change func(*Ticket)) error {
	e.tell(TicketBlocked, "", note)
	return e.step(Blocked, func(t *Ticket) {
		t.BlockedReason, t.BlockedNote = reason, note
		change(t)
	})
}

// Cancel abandons an open ticket, by legal hops. A running one is asked to stop.
func (e *Edit) Cancel() error {
	switch t := e.ticket; t.Status {
	case Canceled:
		return nil
	case Done:
		return Errorf(InvalidTransition, "%s cannot be canceled: it is done", t.Key).Try("muster show " + t.Key.String())
	case InReview:
		if err := e.step(InProgress, func(*Ticket) {}); err != nil {
			return err
		}
	default:
	}
	return e.request(Canceled)
}

// Retry puts a ticket back in the queue with a fresh allowance. A running one is asked to stop.
func (e *Edit) Retry() error {
	t := e.ticket
	if t.Stop.Then == Canceled {
		return Errorf(InvalidTransition, "%s cannot be retried: it is being canceled", t.Key).Try("muster show " + t.Key.String())
	}
	if t.Status == Blocked || t.Fence.Held() || t.Status == Todo && t.Attempts+t.Faults > 0 {
		return e.request(Todo)
	}
	return Errorf(InvalidTransition, "%s cannot be retried: it is %s, not blocked, failing or running", t.Key, t.Status).
		Try("muster why " + t.Key.String())
}

// request has the ticket go to a status: now, or once its run is dead.
func (e *Edit) request(then Status) error {
	t := e.ticket
	switch {
	case !t.Fence.Held():
		return e.obey(then)
	case t.Stop.Then == then:
		return nil
	}
	e.tell(TicketStopping, t.Fence.Host, "asked "+t.Fence.Host+" to stop the run")
	return e.step(InProgress, func(t *Ticket) { t.Stop = Stop{Then: then, By: e.by} })
}

func (e *Edit) obey(then Status) error {
	if then == Canceled {
		e.tell(TicketCanceled, "", "canceled by "+string(e.by))
		return e.step(Canceled, func(*Ticket) {})
	}
	e.tell(TicketRetried, "", "given a fresh allowance by "+string(e.by))
	return e.step(Todo, func(t *Ticket) { t.Attempts, t.Takeovers, t.Faults, t.NotBefore = 0, 0, 0, time.Time{} })
}

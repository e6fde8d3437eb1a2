package board

import (
	"fmt"
	"slices"
	"time"

	"muster/ownership"
)

const keptRuns = 20

// Outcome says how a run ended.
type Outcome string

// The outcomes. Only Failed costs an attempt. Lost and Faulted have bounds of their own.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"  // a bad exit or a time-out
	Stopped   Outcome = "stopped" // on request, or to hand it over
	Faulted   Outcome = "faulted" // its host could not run it
	Lost      Outcome = "lost"    // its daemon, keeper or host died under it
)

// Result is the end of a run.
type Result struct {
	Outcome Outcome `json:"outcome,omitempty"`
	Detail  string  `json:"detail,omitempty"`
}

// Ending is a result, with what a reviewer printed, or what a project's run found.
type Ending struct {
	Result
	Output string `json:"output,omitempty"`

	Hold      string   `json:"hold,omitempty"`      // why a person must decide whether it goes on
	Parked    *Parking `json:"parked,omitempty"`    // the account that is at its limit
	Shared    bool     `json:"shared,omitempty"`    // the fault is the project's remote's, and says nothing of this host
	Sidelines bool     `json:"sidelines,omitempty"` // the fault will recur on this host until someone mends it

	// Of a landing:
	Landed    string    `json:"landed,omitempty"`
	Findings  string    `json:"findings,omitempty"` // why it needs another round
	Protected []string  `json:"protected,omitempty"`
	Passed    []Passage `json:"passed,omitempty"`
}

// Run is one execution of a ticket's command.
type Run struct {
	Generation ownership.Generation `json:"generation"`
	Host       string               `json:"host"`
	Started    time.Time            `json:"started"`
	Ended      time.Time            `json:"ended,omitzero"`
	Agent      string               `json:"agent,omitempty"`
	Model      string               `json:"model,omitempty" doc:"As its agent said, or else as its project names it, or else the kind of agent."`
	Usage      Usage                `json:"usage,omitzero"`
	Result
}

// LastRun returns the latest run, or the zero Run.
func (t *Ticket) LastRun() Run {
	if len(t.Runs) == 0 {
		return Run{}
	}
	return t.Runs[len(t.Runs)-1]
}

// UnderWay reports whether the ticket finishes something that has begun: it is a
// review, or has run before and did not fail. Those go ahead of new work.
func (t *Ticket) UnderWay() bool {
	outcome := t.LastRun().Outcome
	return t.Subject() != 0 || outcome != "" && outcome != Failed
}

// Demand is what the ticket asks of a host.
func (t *Ticket) Demand() ownership.Demand {
	d := ownership.Demand{Key: t.Key.String(), Labels: t.Needs}
	for _, run := range slices.Backward(t.Runs) {
		if (run.Outcome == Failed || run.Outcome == Faulted) && len(d.Avoid) < t.Attempts+t.Faults {
			d.Avoid = append(d.Avoid, run.Host)
		}
	}
	if t.Audit != nil && t.Audit.Host != "" {
		d.Avoid = append(d.Avoid, t.Audit.Host)
	}
	return d
}

// Start claims a ticket for a run on a host, under the next generation.
func (e *Edit) Start(key Key, agent string, epoch ownership.Epoch, host string, boot ownership.BootID) error {
	if t := e.Lookup(key); t.Status != Todo {
		return Errorf(InvalidTransition, "%s cannot be claimed: it is %s", key, t.Status)
	}
	err := e.move(key, InProgress, "", func(t *Ticket) {
		t.Holder = RunActor(key)
		e.beginRun(t, agent, ownership.Fence{Epoch: epoch, Host: host, Boot: boot})
	})
	e.tell(key, Event{Name: TicketClaimed, Host: host, Message: "claimed by " + host})
	return err
}

func (e *Edit) beginRun(t *Ticket, agent string, fence ownership.Fence) {
	fence.Generation = t.Fence.Generation + 1
	t.Fence, t.NotBefore = fence, time.Time{}
	t.Runs = append(slices.Clone(t.Runs[max(0, len(t.Runs)-keptRuns+1):]), Run{Generation: fence.Generation, Host: fence.Host, Started: e.now, Agent: agent})
}

// TakeOver frees a ticket whose holder's boot has ended. The generation
// advances, so that nothing the old holder sends can land.
func (e *Edit) TakeOver(key Key, why string) error {
	fence := e.Lookup(key).Fence.Lowered()
	fence.Generation++
	return e.endRun(key, Ending{Outcome: Lost, Detail: why}, fence, 0)
}

// Finish records the end of the current run, whose processes must be dead. The
// first failure waits for backoff before its retry, and each later one twice as long.
func (e *Edit) Finish(key Key, end Ending, backoff time.Duration) error {
	return e.endRun(key, end, e.Lookup(key).Fence.Lowered(), backoff)
}

func (e *Edit) endRun(key Key, end Ending, fence ownership.Fence, backoff time.Duration) error {
	t := e.Lookup(key)
	if !t.Fence.Held() {
		return Errorf(InvalidTransition, "%s has no run to end", key)
	}
	err := e.change(key, func(t *Ticket) {
		t.Fence, t.Stop, t.Runs = fence, nil, slices.Clone(t.Runs)
		run := &t.Runs[len(t.Runs)-1]
		run.Ended, run.Result = e.now, end.Result
	})
	if err != nil {
		return err
	}
	host := t.Fence.Host
	switch {
	case t.Landing != nil:
		return e.endLanding(t, end, backoff)
	case t.Consult != nil && (t.Stop == nil || t.Stop.By == t.Holder) && (end.Outcome == Succeeded || end.Outcome == Failed || end.Hold != ""):
		return e.conclude(t, e.by, func() error { return e.endConsult(t, end) })
	case t.Stop != nil && !t.Declares():
		return e.conclude(t, t.Stop.By, func() error { return e.perform(key, t.Stop.Move) })
	case end.Hold != "":
		return e.hold(key, Resource, end.Hold, func(*Ticket) {})
	case end.Outcome == Succeeded && t.Project != "":
		return e.conclude(t, t.Holder, func() error { return e.deliverProgress(t) })
	case end.Outcome == Succeeded:
		return e.conclude(t, t.Holder, func() error { return e.deliverInferred(key, host, end) })
	case end.Outcome == Failed:
		return e.failed(key, host, end.Detail, backoff)
	case end.Outcome == Lost:
		return e.lost(key, host, end.Detail)
	case end.Outcome == Faulted:
		return e.faulted(key, host, end.Detail, backoff)
	}
	e.tell(key, Event{Name: TicketReleased, Host: host, Message: end.Detail})
	return e.move(key, Todo, "", nil)
}

// conclude makes the move that a run's end calls for. The board may have changed
// under the run, and its end must be recorded even if that move is refused.
func (e *Edit) conclude(t *Ticket, by Actor, move func() error) error {
	refusal := e.As(by, move)
	if refusal == nil {
		return nil
	}
	return e.failed(t.Key, t.Fence.Host, refusal.Error(), 0)
}

// deliverInferred writes the report for a command that exited 0.
func (e *Edit) deliverInferred(key Key, host string, end Ending) error {
	t, to := e.Lookup(key), InReview
	d := e.delivery(t, Report{Conclusion: "The command exited 0.", Evidence: []Anchor{{Kind: command, Cmd: t.Run, ExitCode: new(0)}}})
	d.Inferred, d.Host = true, host
	switch {
	case t.Audit != nil:
		d.Conclusion = end.Output
		if readVerdict(end.Output).Approves {
			d.meetAll(t)
		}
	case t.Mode == Off:
		to = Done
		d.meetAll(t)
	}
	return e.deliver(key, to, d)
}

func (e *Edit) failed(key Key, host, detail string, backoff time.Duration) error {
	attempts := e.Lookup(key).Attempts + 1
	e.tell(key, Event{Name: TicketFailed, Host: host, Message: fmt.Sprintf("attempt %d of %d: %s", attempts, MaxAttempts, detail)})
	if attempts >= MaxAttempts {
		note := fmt.Sprintf("all %d attempts failed; the last, on %s: %s", attempts, host, detail)
		return e.hold(key, External, note, func(t *Ticket) { t.Attempts = attempts })
	}
	return e.move(key, Todo, "", func(t *Ticket) { t.Attempts, t.NotBefore = attempts, e.now.Add(backoff<<(attempts-1)) })
}

func (e *Edit) lost(key Key, host, detail string) error {
	takeovers := e.Lookup(key).Takeovers + 1
	e.tell(key, Event{Name: TicketReleased, Host: host, Message: detail})
	if takeovers >= MaxTakeovers {
		note := fmt.Sprintf("its host was lost under it %d times, so the command may be the cause; the last: %s", takeovers, detail)
		return e.hold(key, Resource, note, func(t *Ticket) { t.Takeovers = takeovers })
	}
	return e.move(key, Todo, "", func(t *Ticket) { t.Takeovers = takeovers })
}

// faulted lets another host try at once, and backs off if the faults go on.
func (e *Edit) faulted(key Key, host, detail string, backoff time.Duration) error {
	faults := e.Lookup(key).Faults + 1
	e.tell(key, Event{Name: TicketReleased, Host: host, Message: detail})
	if faults >= MaxFaults {
		note := fmt.Sprintf("no host could run it in %d tries; the last: %s", faults, detail)
		return e.hold(key, Resource, note, func(t *Ticket) { t.Faults = faults })
	}
	wait := backoff / 16 * (1<<min(faults-1, 12) - 1)
	return e.move(key, Todo, "", func(t *Ticket) { t.Faults, t.NotBefore = faults, e.now.Add(wait) })
}

// hold stops a cycle, and puts the ticket to a person.
func (e *Edit) hold(key Key, reason BlockedReason, note string, change func(*Ticket)) error {
	err := e.move(key, Blocked, "", func(t *Ticket) {
		t.Block = &Block{Reason: reason, Note: note, Hold: true}
		change(t)
	})
	event := Event{Name: TicketBlocked, Code: string(reason), Message: note}
	if reason == ForDecision {
		event.Comment = Question
	}
	e.tell(key, event)
	return err
}

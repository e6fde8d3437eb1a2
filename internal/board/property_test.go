package board

import (
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// crowd is several actors doing whatever they like to one board.
type crowd struct {
	*world
	t      *rapid.T
	before map[Key]*Ticket
	seen   map[string]int // what the run has exercised
}

func pick[T comparable](c *crowd, values ...T) T {
	return rapid.SampledFrom(values).Draw(c.t, "choice")
}

// some picks a ticket, mostly one in a status where the operation can succeed.
func (c *crowd) some(statuses ...Status) Key {
	keys := slices.DeleteFunc(c.keys(), func(key Key) bool { return !slices.Contains(statuses, c.Status(key)) })
	if len(keys) == 0 || rapid.IntRange(0, 5).Draw(c.t, "stray") == 5 {
		keys = c.keys()
	}
	return pick(c, keys...)
}

func (c *crowd) actor(key Key) Actor {
	if t := c.tickets[key]; t.Holder != "" && (!t.Holder.Run() || t.Fence.Held()) && pick(c, true, true, false) {
		return t.Holder
	}
	return pick(c, bot, judge, ada, bob)
}

func (c *crowd) on(rule func(*Edit, Key) error, statuses ...Status) func(*rapid.T) {
	return func(*rapid.T) {
		key := c.some(statuses...)
		by := c.actor(key)
		c.check(by, c.try(by, func(e *Edit) error {
			if err := rule(e, key); err != nil {
				return err
			} else if cycle := CheckCycles(e, key, key); cycle != nil {
				return cycle
			}
			return nil
		}))
	}
}

func (c *crowd) anyReport(key Key) *Report {
	conclusion := pick(c, ApproveLine, ApproveLine, RejectLine+"\n1. more", "fine")
	if len(c.tickets[key].Accept) > 0 && pick(c, false, false, true) {
		return c.partial(key, conclusion)
	}
	return c.report(key, conclusion)
}

func (c *crowd) file(*rapid.T) {
	d := pick(c, 0, 1, 2, 3, 4, 5)
	draft := []Draft{{Mode: "auto"}, {Run: "make", Review: "check"}, {Reviewer: "judge", Mode: "human"}, {}, {Run: "make"}, {Epic: true, Mode: pick(c, "auto", "off")}}[d]
	if draft.Accept = works[:pick(c, 1, 0)]; len(c.tickets) > 0 && pick(c, false, true) {
		draft.Parent = c.some(Todo).String()
	}
	if len(c.tickets) < 8 {
		by := Operator
		if draft.Run == "" {
			by = pick(c, Operator, bot)
		}
		c.check(by, c.try(by, file(draft)))
	}
}

// run takes one step of a host's: it starts a command, or ends one.
func (c *crowd) run(*rapid.T) {
	t := c.tickets[c.some(Todo, InProgress)]
	switch outcome := pick(c, Succeeded, Succeeded, Succeeded, Failed, Faulted, Stopped, Lost); {
	case t.Fence.Held() && outcome == Lost:
		c.do(fleet, func(e *Edit) error { return e.TakeOver(t.Key, "lost") })
	case t.Fence.Held():
		c.finish(t.Key, outcome, pick(c, ApproveLine, RejectLine, "")) // whatever has happened, the end of a run is never refused
	case t.Automatic():
		_ = c.try(fleet, func(e *Edit) error { return e.Start(t.Key, "", 1, "a", "boot") })
	}
	c.check(fleet, nil)
}

// advance takes any one action of the plan, as a host that then died would have.
func (c *crowd) advance(*rapid.T) {
	c.now = c.now.Add(time.Minute)
	if plan := c.plan(); len(plan) > 0 {
		a := pick(c, plan...)
		c.do(fleet, func(e *Edit) error { _, err := e.Advance(a.Ticket); return err })
		c.seen[string(a.Do)]++
	}
	c.check(fleet, nil)
}

func (c *crowd) check(by Actor, err error) {
	if err != nil && codeOf(err) == Internal {
		c.Fatalf("a refusal has no code: %v", err)
	}
	open := map[Key]int{}
	for key, t := range c.tickets {
		if t.Audit != nil && !t.Status.Finished() {
			if open[t.Audit.Of]++; open[t.Audit.Of] > 1 {
				c.Fatalf("%s has two open reviews", t.Audit.Of)
			}
		}
		if broken := c.invariant(t); broken != "" {
			c.Fatalf("%s: %+v", broken, t)
		}
		if was := c.before[key]; was != nil && was != t {
			if broken := c.step(was, t, by); broken != "" {
				c.Fatalf("%s, by %s:\n%+v\n%+v", broken, by, was, t)
			}
		}
	}
	c.before = maps.Clone(c.tickets)
}

func (c *crowd) invariant(t *Ticket) string {
	switch stopped := t.Status == Blocked || t.Status == Canceled; {
	case t.Kind == Task && t.Status == InProgress && (t.Holder == "" || t.Holder.Run() != t.Fence.Held()):
		return "in progress, with nobody working on it"
	case t.Holder != "" && (t.Kind == Epic || t.Status == Todo || t.Status == Backlog || t.Status.Finished()):
		return "claimed outside an attempt"
	case (t.Delivery != nil) != (t.Status == InReview || t.Status == Done) || t.Delivery != nil && t.Delivery.Round != t.Round:
		return "its evidence does not match its status and round"
	case !stopped && (t.Attempts >= MaxAttempts || t.Takeovers >= MaxTakeovers || t.Returns >= MaxReturns):
		return "past its bounds"
	case t.Parent != 0 && !slices.Contains(c.tickets[t.Parent].Children, t.Key):
		return "its parent does not know it"
	case !t.Status.Finished() && !t.Fence.Held() && t.Heartbeat.IsZero() && (t.Status != Todo || !t.Automatic()) && Holdup(t, c).Message == "":
		return "it waits, and does not say why"
	}
	return ""
}

func (c *crowd) step(was, t *Ticket, by Actor) string {
	switch {
	case was.Fence.After(t.Fence) || t.Round < was.Round:
		return "it went back"
	case was.Delivery != nil && t.Round == was.Round && !reflect.DeepEqual(was.Delivery, t.Delivery):
		return "its evidence changed"
	case !by.Person() && (len(t.Accept) < len(was.Accept) || was.Mode != Off && t.Mode == Off || was.Mode == Human && t.Mode != Human):
		return "it was made easier"
	case !by.Person() && was.Block != nil && was.Block.Hold && t.Status != Blocked && t.Status != Canceled:
		return "its hold was released"
	case was.Stop != nil && was.Stop.To == Canceled && t.Stop == nil && t.Status != Canceled:
		return "a cancel was forgotten"
	case was.Status != Done && t.Status == Done && t.Audit == nil:
		c.seen["done "+string(t.Mode)]++
		return c.unchecked(t, by)
	}
	return ""
}

// unchecked is promise P6, put without the guards' help.
func (c *crowd) unchecked(t *Ticket, by Actor) string {
	covers := func(d *Delivery, checklist int) bool {
		return len(slices.DeleteFunc(slices.Clone(d.Acceptance), func(a Answer) bool { return a.Status != met })) == len(t.Accept)+checklist
	}
	switch {
	case slices.ContainsFunc(t.Children, func(key Key) bool { return c.Status(key) != Done && c.Status(key) != Canceled }):
		return "done over an open child"
	case (t.Mode == Off || len(t.Delivery.Acceptance) > 0) && !covers(t.Delivery, 0):
		return "done with its baseline unmet"
	case t.Mode == Off:
		return ""
	case by.is("agent") || t.Mode == Human && !by.Person():
		return "closed by the wrong actor"
	}
	for _, r := range c.tickets {
		if d := r.Delivery; r.Audit != nil && r.Audit.Of == t.Key && r.Audit.Round == t.Round && d != nil && d.Conclusion == ApproveLine && covers(d, 2) && d.By != t.Delivery.By && !c.worked(d.By, t) {
			return ""
		}
	}
	return "done with no independent approval of this round"
}

// worked reports whether the history shows an actor's claim on a ticket, or on a child that it rolled up.
func (c *crowd) worked(by Actor, t *Ticket) bool {
	return slices.ContainsFunc(c.events, func(e Event) bool {
		return e.Name == TicketClaimed && e.Actor == by && (e.Ticket == t.Key || slices.ContainsFunc(t.Delivery.Rollup, func(r Rolled) bool { return r.Key == e.Ticket }))
	})
}

func TestAnyOperationsByAnyActorsKeepTheInvariants(t *testing.T) {
	seen := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		c := &crowd{world: newWorld(t), t: t, seen: seen}
		c.file(t)
		handIn := c.on(func(e *Edit, key Key) error { return deliver(key, c.anyReport(key))(e) }, InProgress)
		take := c.on(func(e *Edit, key Key) error { return e.Claim(key, pick(c, false, true)) }, Todo)
		t.Repeat(map[string]func(*rapid.T){
			"file": c.file, "run": c.run, "run again": c.run, "advance": c.advance, "advance again": c.advance,
			"claim": take, "claim again": take, "deliver": handIn, "deliver again": handIn,
			"approve": c.on(func(e *Edit, key Key) error { return e.Approve(key, "") }, InReview, Todo),
			"steer": c.on(func(e *Edit, key Key) error {
				return []func() error{
					func() error { return e.Retry(key) }, func() error { return e.Answer(key, "yes") }, func() error { return e.Comment(key, pick(c, CommentKinds...), "text") },
					func() error { return e.Reject(key, "1. again") }, func() error { return e.Cancel(key, "") }, func() error { return e.Beat(key) },
				}[pick(c, 0, 1, 2, 3, 4, 5)]()
			}, Blocked, Awaiting, InReview),
			"move": c.on(func(e *Edit, key Key) error {
				to := pick(c, Statuses...)
				return e.Move(key, Move{To: to, Reason: "for a reason", Code: map[Status]string{Awaiting: "E1"}[to], Waive: to.delivered() && pick(c, true, false)})
			}),
			"edit": c.on(func(e *Edit, key Key) error {
				other := c.some().String()
				return e.Amend(key, []Patch{
					{Mode: new(string(pick(c, Modes...)))}, {Accept: []string{"more"}}, {DropAccept: []int{1}, Reason: "no"}, {Parent: &other}, {After: []string{other}}, {Assign: new("judge")},
				}[pick(c, 0, 1, 2, 3, 4, 5)])
			}),
		})
		c.pass() // it comes to rest, with every review that is still open either wanted or reported
		for _, r := range c.tickets {
			if r.Audit != nil && !r.Status.Finished() && r.Stop == nil && (r.Status == InReview || c.Status(r.Audit.Of) != InReview) && !Holdup(r, c).Person {
				t.Fatalf("a review is left open: %+v", r)
			}
		}
	})
	for _, what := range []Deed{StartEpic, RollUp, Approve, RecordVerdict, RejectTask, RejectEpic, SendBack, ReopenReview, CloseReview, CancelReview, AutoAccept, Dispatch, "done human"} {
		if seen[string(what)] == 0 {
			t.Errorf("no run reached %s: %v", what, seen)
		}
	}
}

package board

import (
	"fmt"
	"reflect"
	"slices"
	"unicode/utf8"
)

// trial is a step put to the guards.
type trial struct {
	Step
	was, is *Ticket
	board   Tickets
}

// guards is the one table of what may happen to a ticket. The first refusal
// wins, so the same state always gets the same answer.
var guards = []func(trial) *Error{
	guardRecord,
	guardEvidenceShape,
	guardVocabulary,
	guardWhitelist,
	guardReopening,
	untilLanded(guardAuthority),
	guardSpec,
	guardLinks,
	untilLanded(guardChildren),
	untilLanded(guardCoverage),
	guardClaim,
	guardFence,
	guardDelivery,
	untilLanded(guardReview),
	guardLanding,
}

// untilLanded is for the guards of acceptance, which come before a landing and cannot undo one.
func untilLanded(guard func(trial) *Error) func(trial) *Error {
	return func(t trial) *Error {
		if t.landed() {
			return nil
		}
		return guard(t)
	}
}

// check puts a step to the guards. With no ticket before it, it is a birth.
func check(was *Ticket, s Step, board Tickets) *Error {
	t := trial{Step: s, was: was, is: s.Ticket, board: board}
	if was == nil {
		return guardBirth(t)
	}
	for _, guard := range guards {
		if refusal := guard(t); refusal != nil {
			step := "change"
			if s.Move || t.moves() {
				step = fmt.Sprintf("move from %s to %s", was.Status, t.is.Status)
			}
			refusal.Message = fmt.Sprintf("%s cannot %s: %s", was.Key, step, refusal.Message)
			if refusal.Hint == "" {
				refusal.Hint = "muster show " + was.Key.String()
			}
			return refusal
		}
	}
	return nil
}

func (t trial) moves() bool          { return t.was.Status != t.is.Status }
func (t trial) enters(s Status) bool { return t.moves() && t.is.Status == s }
func (t trial) delivers() bool       { return t.was.Delivery == nil && t.is.Delivery != nil }

// guardBirth lets a new ticket presuppose no work that it has not done.
func guardBirth(t trial) *Error {
	is := t.is
	if refusal := is.MayStart(); refusal != nil {
		return refusal
	}
	if is.Round != 1 || is.Holder != "" || is.Fence.Held() || is.Delivery != nil || is.ReviewKey != 0 || len(is.Children) > 0 {
		return Errorf(ValidationFailed, "a new ticket starts in round 1, with no claim, report, review or child")
	}
	if filedByBoard := t.By.fleet() || is.Fix && t.By.Person(); !filedByBoard {
		if err := t.By.MayFile(is.Spec); err != nil {
			return AsError(err)
		}
	}
	if is.Project != "" && t.board.Project(is.Project) == nil {
		return Errorf(ValidationFailed, "there is no project %s", is.Project).Try("muster project ls, or muster init in its repository")
	}
	if is.Audit != nil {
		switch of := t.board.Lookup(is.Audit.Of); {
		case of == nil || of.Audit != nil || of.Status != InReview || of.Round != is.Audit.Round || of.ReviewKey != is.Key:
			return Errorf(ValidationFailed, "a review audits the current round of work that is in review, and names it as its one review")
		case is.Kind != Task || is.Mode != Off || !slices.Equal(is.Accept, of.reviewBaseline()) || !slices.Equal(is.Audit.Workers, of.workers()):
			return Errorf(ValidationFailed, "a review is a task in off mode, with the checklist, and the baseline and the workers of what it audits")
		}
	}
	t.was = &Ticket{}
	return guardLinks(t)
}

// MayStart is the creation gate: it says whether a ticket may be born in its status.
func (t *Ticket) MayStart() *Error {
	switch s := t.Status; {
	case s == Backlog || s == Todo || t.Kind == Task && (s == Blocked || s == Canceled):
		return nil
	case t.Kind == Task && s.delivered():
		return Errorf(ReportRequired, "a ticket cannot start in %s: round 1 has no report", s).Try("file it, claim it, and muster deliver KEY --report FILE")
	}
	return Errorf(ValidationFailed, "a new %s cannot start in %s", t.Kind, t.Status).Try("file it in backlog or todo, and move it from there")
}

func guardRecord(t trial) *Error {
	switch was, is := t.was, t.is; {
	case !slices.Contains(Statuses, is.Status):
		return Errorf(ValidationFailed, "there is no such status")
	case is.ID != was.ID || is.Kind != was.Kind || is.Author != was.Author || is.Project != was.Project && !t.directed() || is.Subject() != was.Subject() || !reflect.DeepEqual(is.Audit, was.Audit):
		return Errorf(ValidationFailed, "what it is, its project and what it audits are fixed")
	}
	return nil
}

const minWaiver = 8 // characters

func guardEvidenceShape(t trial) *Error {
	d := t.is.Delivery
	switch {
	case !t.delivers():
	case d.Waived && utf8.RuneCountInString(d.Waiver) < minWaiver:
		return Errorf(ValidationFailed, "a waiver needs a reason of at least %d characters", minWaiver).
			Try(t.is.try("move KEY " + string(t.is.Status) + " --no-report --reason TEXT"))
	case !d.Waived:
		if problems := d.problems(t.is); len(problems) > 0 {
			return Invalid(problems).Try(t.is.try("report KEY") + " prints a report to fill in")
		}
	}
	return nil
}

func guardVocabulary(t trial) *Error {
	var ask Ask
	if n := len(t.is.Asks); n > 0 {
		ask = t.is.Asks[n-1]
	}
	switch block := t.is.Block; {
	case len(t.is.Asks) > maxAsks:
		return Errorf(TooLarge, "%d of its comments wait for a response, which is the limit", maxAsks).Try("muster inbox")
	case t.Move && t.is.Status == Awaiting || t.enters(Awaiting):
		if _, known := Topics[ask.Topic]; !known {
			return Errorf(ValidationFailed, "it needs a code: E1 scope, E2 acceptance baseline, E3 design, E4 security or data safety, or E5 architecture").
				Try(t.is.try("move KEY awaiting --code E1 --reason QUESTION"))
		} else if ask.Text == "" && !t.By.Person() {
			return Errorf(ValidationFailed, "it needs the question").Try(t.is.try("move KEY awaiting --code " + string(ask.Topic) + " --reason QUESTION"))
		}
	case block != nil && block.Reason != "" && !slices.Contains(BlockedReasons, block.Reason):
		return Errorf(ValidationFailed, "%.40q is not one of %s", block.Reason, list(BlockedReasons)).Try(t.is.try("move KEY blocked --code decision --reason TEXT"))
	}
	return nil
}

func guardWhitelist(t trial) *Error {
	was, is := t.was, t.is
	switch want := roundAfter(was.Round, was.Status, is.Status); {
	case t.Move && !t.moves():
		return Errorf(InvalidTransition, "it is there already")
	case t.moves() && !was.allows(is.Status):
		refusal := Errorf(InvalidTransition, "from there it can go to %s", list(slices.DeleteFunc(slices.Clone(Statuses), func(s Status) bool { return !was.allows(s) })))
		switch {
		case is.Status == Canceled && !was.Status.Finished():
			return refusal.Try(was.try("cancel KEY"))
		case was.Status == Todo && was.Kind == Task:
			return refusal.Try(was.try("claim KEY"))
		}
		return refusal.Try(was.try("why KEY"))
	case is.Round != want:
		return Errorf(ValidationFailed, "the round must be %d", want)
	case is.Delivery != nil && (!is.Status.delivered() || is.Delivery.Round != is.Round):
		return Errorf(ValidationFailed, "evidence belongs to the round that it delivers")
	case was.Delivery != nil && is.Status.delivered() && !reflect.DeepEqual(was.Delivery, is.Delivery):
		return Errorf(ValidationFailed, "round %d has its evidence, and that never changes", was.Round)
	}
	return nil
}

func guardReopening(t trial) *Error {
	switch {
	case !t.moves() || !t.was.Status.Finished():
	case t.was.Audit != nil:
		return Errorf(InvalidTransition, "a review is never reopened").Try("muster show " + t.was.Audit.Of.String())
	case t.was.Project != "" && t.board.Project(t.was.Project) == nil: // or it would run in the next project to take that name
		return Errorf(InvalidTransition, "there is no longer a project %s", t.was.Project).Try("muster project apply " + t.was.Project + " FILE")
	case t.Reason == "":
		return Errorf(ValidationFailed, "reopening needs a reason").Try(t.was.try("move KEY todo --reason TEXT"))
	}
	return nil
}

package board

import (
	"maps"
	"slices"
)

func forbidden(by Actor, what string) *Error {
	return Errorf(Forbidden, "%s may not %s", by, what).Try("ask a person, as with muster comment KEY TEXT --kind question")
}

// guardAuthority says who may make a move. A person may make any.
func guardAuthority(t trial) *Error {
	was, to, by := t.was, t.is.Status, t.By
	held := func(t *Ticket) bool { return t.Block != nil && (t.Block.Hold || t.Block.By.Person()) }
	switch is := t.is; {
	case by.Person(), t.directed(), t.repulled():
	case is.Consults < was.Consults || is.ConsultKey != was.ConsultKey && (!by.fleet() || is.Consults != was.Consults+1 || is.Consults > maxConsults):
		return forbidden(by, "give the director another try")
	case held(was) && !held(is) && to != Canceled, is.exhausted() && t.moves() && to != Blocked && to != Canceled:
		return forbidden(by, "go on past a hold, a person's block or the ticket's allowance")
	case is.Returns < was.Returns+int(is.Round-was.Round) || is.Takeovers < was.Takeovers || is.Faults < was.Faults || was.Repulled && !is.Repulled || is.Attempts < was.Attempts && is.Round == was.Round:
		return forbidden(by, "give a ticket a fresh allowance")
	case !t.moves():
	case was.Consult != nil && !by.fleet() && (!by.Run() || to != Done || was.Fence.Held()):
		return forbidden(by, "move a director's ticket")
	case to == Done && was.Mode == Human:
		return forbidden(by, "close a ticket in human mode")
	case by.fleet():
	case to == Done && (was.Mode == Auto || was.Audit != nil):
		return forbidden(by, "close it; the fleet does, once it has the verdict").Try(was.try("why KEY"))
	case by.Run() && (was.Holder != by || to == Todo):
		return forbidden(by, "do more than deliver its ticket, block it or ask a question")
	case to == Canceled && was.Author != by:
		return forbidden(by, "cancel a ticket that it did not file")
	case was.Holder == "" && was.Author != by && (was.Status != Todo || to != InProgress) && to != Done:
		return forbidden(by, "move a ticket that it neither holds nor filed")
	}
	return nil
}

// guardSpec says who may change what an author wrote. An agent can make its
// own work harder to close, and never easier.
func guardSpec(t trial) *Error {
	was, is, by := t.was, t.is, t.By
	appended := len(is.Accept) >= len(was.Accept) && slices.Equal(was.Accept, is.Accept[:len(was.Accept)])
	switch {
	case !was.sameCommands(is.Spec) && by != Operator:
		return AsError(by.May(Command))
	case was.Audit != nil && (is.Mode != Off || !slices.Equal(was.Accept, is.Accept)):
		return Errorf(ValidationFailed, "a review is always in off mode, with the baseline that it audits")
	case !slices.Equal(was.Accept, is.Accept) && (was.Status.delivered() || was.Status.Finished() || is.Status.delivered()):
		return Errorf(BaselineLocked, "its baseline is locked while it is %s", was.Status).Try(was.try("reject KEY --reason TEXT") + ", which starts a new round")
	case is.Reviewer.Names(is.Assignee) || is.Assignee.Names(is.Reviewer):
		return Errorf(SelfReview, "%s is its reviewer, and nobody reviews their own work", is.Reviewer).Try(was.try("edit KEY --reviewer NAME"))
	case is.Audit != nil && is.Assignee != was.Assignee && is.Assignee != "" && is.Audit.byWorker(is.Assignee):
		return Errorf(SelfReview, "%s did the work on %s, so someone else must review it", is.Assignee, is.Audit.Of)
	case !appended && !by.Person():
		return forbidden(by, "remove an item of the baseline")
	case !appended && t.Reason == "":
		return Errorf(ValidationFailed, "removing an item of the baseline needs a reason").Try(was.try("edit KEY --drop-accept N --reason TEXT"))
	case by.Person(), t.directed():
	case slices.Index(Modes, is.Mode) < slices.Index(Modes, was.Mode):
		return forbidden(by, "loosen a mode")
	case was.Status == InReview && (is.Title != was.Title || is.Body != was.Body):
		return forbidden(by, "rewrite what is being reviewed")
	case is.Reviewer != was.Reviewer:
		return forbidden(by, "choose another reviewer")
	case by != was.Author && (is.Title != was.Title || is.Body != was.Body || is.Assignee != was.Assignee || is.Priority != was.Priority ||
		is.Timeout != was.Timeout || is.Parent != was.Parent || !slices.Equal(is.Needs, was.Needs) || !subset(was.After, is.After)):
		return forbidden(by, "rewrite a ticket that it did not file")
	}
	return nil
}

func (s Spec) sameCommands(other Spec) bool {
	return s.Run == other.Run && s.Review == other.Review && s.Dir == other.Dir && maps.Equal(s.Env, other.Env)
}

// MayFile keeps all that decides what a shell does in the operator's hands.
func (a Actor) MayFile(s Spec) error {
	if !s.sameCommands(Spec{}) {
		return a.May(Command)
	}
	return a.May(File)
}

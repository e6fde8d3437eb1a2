package board

// This file holds the guards that make done mean checked.

func guardChildren(t trial) *Error {
	if !t.moves() || !t.is.Status.delivered() {
		return nil
	}
	if open := t.is.openChildren(t.board); len(open) > 0 {
		return Errorf(ChildrenOpen, "it has open children: %s", all(open)).behind(open[:min(len(open), maxList)]...).Try(t.is.try("ls --parent KEY"))
	}
	return nil
}

func guardCoverage(t trial) *Error {
	if !t.enters(Done) {
		return nil
	}
	return t.is.coverage()
}

// coverage says whether the ticket's own evidence could close it. Where nobody
// answered for the work, the review's coverage stands in, as guardReview demands.
func (t *Ticket) coverage() *Error {
	d := t.Delivery
	unanswered := d == nil || d.Waived || d.Inferred && len(d.Acceptance) == 0
	switch {
	case len(t.Accept) == 0, t.Audit != nil, unanswered && t.Mode != Off:
		return nil
	case unanswered:
		return Errorf(AcceptanceUnverified, "no report of round %d answers its baseline", t.Round).Try(t.try("deliver KEY --report FILE"))
	}
	if items := d.uncovered(t.Accept); len(items) > 0 {
		return Errorf(AcceptanceIncomplete, "the report of round %d does not meet its baseline, in item %s", t.Round, all(items)).items(items).
			Try(t.try("reject KEY --reason TEXT") + ", which starts a new round")
	}
	return nil
}

func guardDelivery(t trial) *Error {
	is, d := t.is, t.is.Delivery
	switch {
	case !t.moves() || !is.Status.delivered():
		return nil
	case is.Kind == Epic:
		return is.rollupRefusal(t.board)
	case d == nil:
		return Errorf(ReportRequired, "round %d has no report", is.Round).Try(is.try("deliver KEY --report FILE"))
	case !t.delivers():
		return nil
	case d.By != t.By:
		return Errorf(ValidationFailed, "a report is signed by whoever delivers it")
	case is.Audit == nil && d.has(filePath) && !d.has(commit) && (is.Project == "" || !is.Holder.Run()): // Muster adds it
		return Errorf(DeliveryNeedsCommit, "its report names a path but no commit, and a working tree can change before it is reviewed").
			Try(`add {"kind": "commit", "sha": "..."} to its evidence`)
	case is.Audit == nil || is.Holder.Run() && (d.Inferred || d.Commit != "") || !readVerdict(d.Conclusion).Approves:
		return nil
	}
	// A reviewer who can be told is told now, and can reject instead.
	if of := t.board.Lookup(is.Audit.Of); of != nil && of.Status == InReview && of.Round == is.Audit.Round && of.Mode != Off {
		if refusal := of.coverage(); refusal != nil {
			refusal.Message = of.Key.String() + " cannot be approved, since " + refusal.Message
			return refusal.Try(is.try("reject KEY --reason TEXT"))
		}
	}
	return nil
}

func guardReview(t trial) *Error {
	was, is := t.was, t.is
	if is.ReviewKey != was.ReviewKey {
		if old := t.board.Lookup(was.ReviewKey); old != nil && (!old.Status.Finished() || old == was.review(t.board)) {
			return Errorf(Conflict, "it has the review %s", old.Key)
		} else if t.moves() || is.Status != InReview || t.board.Lookup(is.ReviewKey) != nil {
			return Errorf(ValidationFailed, "a review is a new ticket, filed while its work is in review")
		}
	}
	if !t.enters(Done) || was.Mode == Off && is.Mode == Off {
		return nil
	}
	review := was.review(t.board)
	if review == nil {
		return Errorf(ReviewRequired, "round %d has no review", was.Round).Try(was.try("why KEY"))
	}
	refuse := func(code Code, why string) *Error {
		return Errorf(code, "its review %s %s", review.Key, why).behind(review.Key).Try(review.try("why KEY"))
	}
	switch v := review.Verdict(); {
	case was.Mode == Human && review.Status != Done:
		return refuse(ReviewPending, "is still open")
	case review.Delivery == nil:
		return refuse(ReviewRequired, "has given no verdict")
	case v.Flaw == VerdictIncomplete || v.Flaw == VerdictUnsupported:
		return refuse(AcceptanceIncomplete, "cannot be used: "+v.Why)
	case v.Flaw != "":
		return refuse(ReviewRequired, "cannot be used: "+v.Why)
	case !v.Approves:
		return refuse(ReviewRequired, "rejects it")
	}
	return nil
}

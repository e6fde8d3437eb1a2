package board

import (
	"fmt"
	"reflect"
	"slices"
)

// CheckBirth reports whether a ticket may be created as it stands. A new
// ticket presupposes no work that it has not done.
func CheckBirth(t *Ticket) error {
	switch {
	case t.Status == InReview || t.Status == Done:
		return Errorf(ReportRequired, "a ticket cannot start in %s: there is no evidence yet", t.Status)
	case t.Status != Backlog && t.Status != Todo && (t.Kind == Epic || t.Status != Blocked && t.Status != Canceled):
		return Errorf(ValidationFailed, "a new %s cannot start in %q", t.Kind, t.Status)
	case t.Round != 1 || t.Holder != "" || t.Fence.Held() || len(t.Reports) > 0:
		return Errorf(ValidationFailed, "a new ticket starts in round 1, with no claim and no report")
	}
	return nil
}

// Check reports whether one step may take a ticket from before to after. The
// guards run in a fixed order, so the same state always gets the same refusal.
func Check(before, after *Ticket) error {
	for _, guard := range guards {
		if code, why := guard(before, after); code != "" {
			step := "change"
			if before.Status != after.Status {
				step = fmt.Sprintf("move from %s to %s", before.Status, after.Status)
			}
			return Errorf(code, "%s cannot %s: %s", before.Key, step, why).Try("muster show " + before.Key.String())
		}
	}
	return nil
}

// Each guard returns a code and a reason if it refuses the step.
var guards = []func(before, after *Ticket) (Code, string){
	guardRecord, guardMove, guardCoverage, guardClaim, guardFence, guardDelivery, guardReview,
}

func guardRecord(before, after *Ticket) (Code, string) {
	kept := len(before.Reports)
	switch {
	case !slices.Contains(Statuses, after.Status):
		return ValidationFailed, "there is no such status"
	case after.ID != before.ID || after.Key != before.Key:
		return ValidationFailed, "its identity is fixed"
	case len(after.Reports) < kept || kept > 0 && !reflect.DeepEqual(before.Reports, after.Reports[:kept]):
		return ValidationFailed, "a report never changes"
	case len(after.Reports) > kept && (len(after.Reports) > kept+1 || before.report() != nil || after.Reports[kept].Round != before.Round):
		return ValidationFailed, "a round takes one report"
	}
	return "", ""
}

func guardMove(before, after *Ticket) (Code, string) {
	if before.Status != after.Status && !Allows(before.Kind, before.Mode, before.Status, after.Status) {
		return InvalidTransition, "the lifecycle has no such move"
	}
	if want := roundAfter(before.Round, before.Status, after.Status); after.Round != want {
		return ValidationFailed, fmt.Sprintf("the round must be %d", want)
	}
	return "", ""
}

func guardCoverage(before, after *Ticket) (Code, string) {
	if !enters(before, after, Done) || len(after.Accept) == 0 {
		return "", ""
	}
	report := after.report()
	if report == nil {
		return AcceptanceUnverified, fmt.Sprintf("no report of round %d answers its baseline", after.Round)
	}
	if item := report.firstUncovered(len(after.Accept)); item != 0 {
		return AcceptanceIncomplete, fmt.Sprintf("item %d of its baseline is not met", item)
	}
	return "", ""
}

func guardClaim(before, after *Ticket) (Code, string) {
	switch {
	case after.Holder == "" && after.Status == InProgress && after.Kind == Task:
		return ValidationFailed, "a task in progress needs a holder"
	case after.Holder != "" && (after.Kind == Epic || !after.Status.holdsClaim()):
		return ValidationFailed, "it cannot be claimed there"
	case before.Holder != "" && after.Status.holdsClaim() && after.Holder != before.Holder:
		return ExecutionActive, fmt.Sprintf("%s holds it", before.Holder)
	}
	return "", ""
}

func guardFence(before, after *Ticket) (Code, string) {
	was, is := before.Fence, after.Fence
	switch {
	case was.After(is):
		return ValidationFailed, "a fence never goes back"
	case is.Held() && after.Status != InProgress, is.Held() && was.Held() && is != was:
		return ExecutionActive, fmt.Sprintf("its run on %s has not ended", was.Host)
	case is.Held() && is != was && !is.After(was):
		return ValidationFailed, "a claim needs a new generation"
	}
	return "", ""
}

func guardDelivery(before, after *Ticket) (Code, string) {
	if (enters(before, after, InReview) || enters(before, after, Done)) && after.report() == nil {
		return ReportRequired, fmt.Sprintf("round %d has no report", after.Round)
	}
	return "", ""
}

func guardReview(before, after *Ticket) (Code, string) {
	if enters(before, after, Done) && before.Mode != Off {
		return ReviewRequired, fmt.Sprintf("round %d has no approving review", after.Round)
	}
	return "", ""
}

func enters(before, after *Ticket, s Status) bool { return before.Status != s && after.Status == s }

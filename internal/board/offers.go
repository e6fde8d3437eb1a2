package board

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// Offer is something that an actor could do to a ticket now, as a request that lacks only its text.
type Offer struct {
	Label    string   `json:"label"`
	Verb     string   `json:"verb" doc:"The last part of the route to post to."`
	Status   Status   `json:"status,omitempty" doc:"A field of the request, as are the next two."`
	NoReport bool     `json:"no_report,omitempty"`
	Kind     string   `json:"kind,omitempty"`
	Text     string   `json:"text_field,omitempty" doc:"The field that takes some text, if one does."`
	Required bool     `json:"text_required,omitempty"`
	Remedy   bool     `json:"remedy,omitempty" doc:"It deals with what the ticket waits for."`
	Codes    []string `json:"codes,omitempty" doc:"The request's code is the first word of one of these."`
}

// do makes the change that an offer stands for.
func (o Offer) do(e *Edit, key Key, text string) error {
	switch o.Verb {
	case "answer":
		return e.Answer(key, text)
	case "approve":
		return e.Approve(key, text)
	case "reject":
		return e.Reject(key, text)
	case "retry":
		return e.Retry(key)
	case "claim":
		return e.Claim(key, false)
	case "cancel":
		return e.Cancel(key, text)
	case "comment":
		return e.Comment(key, CommentKind(o.Kind), text)
	}
	m := Move{To: o.Status, Reason: text, Waive: o.NoReport}
	if len(o.Codes) > 0 {
		m.Code, _, _ = strings.Cut(o.Codes[0], " ")
	}
	return e.Move(key, m)
}

// candidates lists what is worth trying on a ticket. It leaves out a move that another offer words better.
func (t *Ticket) candidates() (all []Offer) {
	add := func(worth bool, o Offer) {
		if worth {
			all = append(all, o)
		}
	}
	s := t.Status
	confirms := slices.ContainsFunc(t.Asks, func(a Ask) bool { return a.Kind == ConfirmRequest })
	add(true, Offer{Label: "Answer", Verb: "answer", Text: "text"})
	add(confirms, Offer{Label: "Confirm", Verb: "comment", Kind: string(Confirm), Text: "text"})
	add(t.Landing == nil && (s == InReview || t.Audit != nil), Offer{Label: "Approve", Verb: "approve", Text: "reason"})
	add(true, Offer{Label: "Reject", Verb: "reject", Text: "reason"})
	add(true, Offer{Label: "Retry", Verb: "retry"})
	add(true, Offer{Label: "Claim", Verb: "claim"})
	add(s != Blocked && !t.Fence.Held(), Offer{Label: cmp.Or(map[Status]string{Backlog: "Release", Done: "Reopen", Canceled: "Reopen"}[s], "Put back"), Verb: "move", Status: Todo, Text: "reason"})
	add(true, Offer{Label: "To backlog", Verb: "move", Status: Backlog})
	add(s != Todo && s != InReview || t.Kind == Epic, Offer{Label: "Resume", Verb: "move", Status: InProgress, Text: "reason"})
	add(!t.Fence.Held(), Offer{Label: "Deliver with no report", Verb: "move", Status: InReview, NoReport: true, Text: "reason"})
	add(!t.Fence.Held(), Offer{Label: "Ask", Verb: "move", Status: Awaiting, Text: "reason", Codes: topics()})
	add(true, Offer{Label: "Block", Verb: "move", Status: Blocked, Text: "reason"})
	add(!s.Finished(), Offer{Label: "Cancel", Verb: "cancel", Text: "reason"})
	add(true, Offer{Label: "Comment", Verb: "comment", Text: "text"})
	return all
}

func topics() (codes []string) {
	for _, topic := range slices.Sorted(maps.Keys(Topics)) {
		codes = append(codes, string(topic)+" "+Topics[topic])
	}
	return codes
}

// Offers lists what an actor could do to a ticket. It asks the guards, by rehearsing each, so it has no rules of its own.
func Offers(t *Ticket, board Tickets, by Actor, now time.Time) (offers []Offer) {
	seen := frozen{board, map[Key]*Ticket{t.Key: t}}
	works := func(o Offer, text string) bool { return o.do(rehearsal(seen, by, now), t.Key, text) == nil }
	for _, o := range t.candidates() {
		if works(o, "a sufficient reason") {
			o.Required = o.Text != "" && !works(o, "")
			offers = append(offers, o)
		}
	}
	if o := Remedy(Holdup(t, seen).Finding, t, offers); o != nil {
		o.Remedy = true
	}
	return offers
}

// remedies has the labels of the offers that deal with each finding, the best first.
var remedies = map[Finding][]string{
	Unanswered: {"Answer"}, ConfirmRequested: {"Confirm"}, AwaitsAcceptance: {"Approve", "Reject"}, ReviewAging: {"Approve"}, NoHeartbeat: {"Put back"},
	BlockedOnPerson: {"Retry"}, Held: {"Retry"}, ReviewExhausted: {"Retry"}, LandingFails: {"Retry"}, Unrunnable: {"Retry", "Claim"}, FixUnclaimed: {"Claim"}, Assigned: {"Claim"},
	ReviewUnusable: {"Reject"}, NotByReviewer: {"Cancel"}, NoChildDone: {"Cancel"}, DependencyDropped: {"Cancel"}, StaleRollup: {"Resume"},
}

// Remedy returns the one offer that deals with a finding, or nil if that takes more than one.
func Remedy(f Finding, t *Ticket, offers []Offer) *Offer {
	labels := remedies[f]
	if f == Held && t.Block != nil && t.Block.Reason == ForDecision {
		labels = []string{"Answer"}
	}
	for _, label := range labels {
		if i := slices.IndexFunc(offers, func(o Offer) bool { return o.Label == label }); i >= 0 {
			return &offers[i]
		}
	}
	return nil
}

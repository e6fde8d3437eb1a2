// Package alerts watches waits and health checks. It only tells: once for each state
// and tier, however many hosts see it, and it never moves a ticket.
//
// A ticket's owner raises an alert by committing it. Any host with somewhere to
// send alerts then sends it, and the ledger picks which.
package alerts

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"muster/config"
	"muster/internal/board"
	"muster/internal/ledger"
)

// Wait is a concern of one ticket, and how long it has gone on.
type Wait struct {
	Ticket *board.Ticket
	board.Concern
	Tier ledger.Tier
}

const day = 24 * time.Hour

func limitsOf(f board.Finding, w config.Waits) config.Limits {
	switch f {
	case board.BlockedOnPerson, board.DependencyDropped, board.FixUnclaimed, board.EmptyEpic:
		return w.Blocked
	case board.ConfirmRequested:
		return w.Confirmation
	case board.DefectUnfiled:
		return w.Defect
	case board.AwaitsAcceptance:
		return w.Acceptance
	case board.NoHeartbeat:
		return w.Heartbeat
	case board.Unanswered:
		return w.Question
	case board.ReviewAging:
		return w.Review
	default:
		return config.Limits{Escalated: day}
	}
}

// persistence is how long a finding must have been seen before it is believed.
// These two hold for a moment in the ordinary course of things.
func persistence(f board.Finding) time.Duration {
	if f == board.ActionPending || f == board.DanglingChild {
		return time.Minute
	}
	return 0
}

// Waits lists the concerns of some tickets, and says when the next will reach a tier, or zero.
func Waits(tickets iter.Seq[*board.Ticket], b board.Tickets, waits config.Waits, now time.Time) (all []Wait, next time.Time) {
	for t := range tickets {
		for _, c := range board.Concerns(t, b) {
			w, limits := Wait{Ticket: t, Concern: c}, limitsOf(c.Finding, waits)
			for _, limit := range []time.Duration{limits.Overdue, limits.Escalated} {
				if at := c.Since.Add(limit); !at.After(now) {
					w.Tier++
				} else if next.IsZero() || at.Before(next) {
					next = at
				}
			}
			all = append(all, w)
		}
	}
	return all, next
}

func (w Wait) alert() ledger.Alert {
	return ledger.Alert{Code: string(w.Finding), Ticket: w.Ticket.Key, Since: w.Since, Tier: w.Tier, Title: w.Ticket.Title, Message: w.Message, Hint: w.Hint}
}

// Inbox keeps the waits that need a person, the most pressing first.
func Inbox(waits []Wait, standing map[string]ledger.Alert) []Wait {
	waits = slices.DeleteFunc(waits, func(w Wait) bool {
		if persistence(w.Finding) > 0 {
			return standing[string(w.alert().Key())].Code == ""
		}
		return !w.Person && w.Tier == ledger.InTime
	})
	slices.SortStableFunc(waits, func(a, b Wait) int { return cmp.Or(cmp.Compare(b.Tier, a.Tier), a.Since.Compare(b.Since)) })
	return waits
}

// Step raises an alert, or with no wait clears one.
type Step struct {
	ledger.Alert
	Wait *Wait
}

// Plan returns the steps that make the standing alerts match the waits. An alert
// stands for as long as its state does, whatever this host's limits are.
func Plan(waits []Wait, standing map[string]ledger.Alert) (steps []Step) {
	lasting := map[string]bool{}
	for _, w := range waits {
		if w.Tier == ledger.InTime && len(standing) == 0 {
			continue
		}
		a := w.alert()
		old, stands := standing[string(a.Key())]
		same := stands && old.Since.Equal(a.Since)
		if lasting[string(a.Key())] = same || a.Tier > ledger.InTime; a.Tier > ledger.InTime && (!same || old.Tier < a.Tier) {
			steps = append(steps, Step{a, &w})
		}
	}
	for key, old := range standing {
		if !lasting[key] && old.Ticket != 0 { // whoever raises one for the fleet clears it
			steps = append(steps, Step{Alert: old})
		}
	}
	return steps
}

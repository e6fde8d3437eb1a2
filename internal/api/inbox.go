package api

import (
	"cmp"
	"time"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/health"
	"muster/internal/health/alerts"
	"muster/internal/ledger"
)

// maxNeeds is how many needs have their actions, and are in an overview.
const maxNeeds = 50

func (s *Server) inbox(g cluster.Grant) []wire.Need {
	f := s.Health.Facts()
	return s.needs(g, f, f.Notices(), nil)
}

// needs lists what needs a person, and then those of the caller's own tickets that are not among that.
func (s *Server) needs(g cluster.Grant, f health.Facts, notices []health.Notice, assigned []*board.Ticket) []wire.Need {
	needs, listed := []wire.Need{}, map[board.Key]bool{}
	for _, n := range notices {
		if n.NeedsPerson() {
			needs = append(needs, wire.Need{Title: cmp.Or(n.Host, "the fleet"), Code: n.Code, Tier: ledger.InTime.String(), Since: f.Now.Truncate(time.Minute), Message: n.Message, Hint: n.Hint})
		}
	}
	add := func(t *board.Ticket, c board.Concern, tier ledger.Tier) {
		need := wire.Need{Key: t.Key.String(), Title: t.Title, Code: string(c.Finding), Tier: tier.String(), Since: c.Since, Message: c.Message, Hint: c.Hint, Version: int(t.Version)}
		if len(needs) < maxNeeds {
			need.Action = board.Remedy(c.Finding, t, s.offers(g, t))
		}
		needs, listed[t.Key] = append(needs, need), true
	}
	waits, _ := alerts.Waits(s.Store.Watched(), s.Store, s.Settings.Waits, f.Now)
	for _, w := range alerts.Inbox(waits, f.Alerts) {
		add(w.Ticket, w.Concern, w.Tier)
	}
	for _, t := range assigned {
		if !listed[t.Key] {
			add(t, board.Concern{Finding: board.Assigned, Since: t.Since, Message: "it is assigned to you", Hint: "muster claim " + t.Key.String()}, ledger.InTime)
		}
	}
	return needs
}

// offers lists what a caller could do to a ticket, if that is a person.
func (s *Server) offers(g cluster.Grant, t *board.Ticket) []board.Offer {
	if s.readOnly(g) || !g.Actor.Person() {
		return nil
	}
	return board.Offers(t, s.Store, g.Actor, time.Now())
}

func (s *Server) plan(cluster.Grant) []wire.Action {
	actions, rosters := []wire.Action{}, s.Node.View().Rosters
	for _, a := range board.Plan(s.Store.OpenTickets(0), s.Store) {
		out := wire.Action{Stage: a.Do.Stage(), Action: string(a.Do), Key: a.Ticket.String(), Reason: a.Reason, Owner: orNull(rosters.Chores().Owner(a.Subject.String()))}
		if t := s.Store.OpenTicket(a.Ticket); t != nil {
			if refusal := board.Rehearse(t, s.Store); refusal != nil {
				out.Refusal = new(refusal.Error())
			}
		}
		actions = append(actions, out)
	}
	return actions
}

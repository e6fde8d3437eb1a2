package api

import (
	"cmp"
	"context"
	"time"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/health"
	"muster/internal/health/alerts"
	"muster/internal/ledger"
)

func (s *Server) inbox(_ context.Context, g cluster.Grant, _ *struct{}) (*reply[[]wire.Need], error) {
	return ok(s.needs(g, s.Health.Facts(), maxNeeds)), nil
}

// needs lists what needs a person. The first so many have their actions.
func (s *Server) needs(g cluster.Grant, f health.Facts, withActions int) []wire.Need {
	waits, _ := alerts.Waits(s.Store.Watched(), s.Store, s.Settings.Waits, f.Now)
	needs := []wire.Need{}
	for _, n := range f.Notices() {
		if n.NeedsPerson() {
			needs = append(needs, wire.Need{Title: cmp.Or(n.Host, "the fleet"), Code: n.Code, Tier: ledger.InTime.String(), Since: f.Now.Truncate(time.Minute), Message: n.Message, Hint: n.Hint})
		}
	}
	for _, w := range alerts.Inbox(waits, f.Alerts) {
		need := wire.Need{Key: w.Ticket.Key.String(), Title: w.Ticket.Title, Code: string(w.Finding), Tier: w.Tier.String(), Since: w.Since, Message: w.Message, Hint: w.Hint, Version: int(w.Ticket.Version)}
		if len(needs) < withActions {
			need.Action = board.Remedy(w.Finding, w.Ticket, s.offers(g, w.Ticket))
		}
		needs = append(needs, need)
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

func (s *Server) plan(context.Context, cluster.Grant, *struct{}) (*reply[[]wire.Action], error) {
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
	return ok(actions), nil
}

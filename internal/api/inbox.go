package api

import (
	"context"
	"time"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/health/alerts"
	"muster/internal/ledger"
)

func (s *Server) inbox(context.Context, cluster.Grant, *struct{}) (*reply[[]wire.Need], error) {
	waits, _ := alerts.Waits(s.Store.Watched(), s.Store, s.Settings.Waits, time.Now())
	needs := []wire.Need{}
	for _, n := range s.Health.Facts().Notices() {
		if n.NeedsPerson() {
			needs = append(needs, wire.Need{Title: "the fleet", Code: n.Code, Tier: ledger.InTime.String(), Since: time.Now(), Message: n.Message, Hint: n.Hint})
		}
	}
	for _, w := range alerts.Inbox(waits, s.Store.Alerts()) {
		needs = append(needs, wire.Need{
			Key: w.Ticket.Key.String(), Title: w.Ticket.Title, Code: string(w.Finding), Tier: w.Tier.String(), Since: w.Since, Message: w.Message, Hint: w.Hint,
		})
	}
	return ok(needs), nil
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

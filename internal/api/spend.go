package api

import (
	"context"
	"net/http"
	"time"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/ledger"
)

func (r router) spendRoutes() {
	view(r, board.Read, operation(http.MethodGet, "/spend", "getSpend", "Get what agents have spent, the caps, and the parked accounts"), r.spend)
	route(r, board.Operate, operation(http.MethodPatch, "/spend", "setCaps", "Change the caps that are given"),
		func(ctx context.Context, g cluster.Grant, in *struct{ Body board.Caps }) (*reply[wire.Spend], error) {
			err := r.Node.SetCaps(ctx, g.Actor, in.Body)
			return ok(r.spend(g)), err
		})
	route(r, board.Operate, operation(http.MethodDelete, "/parked/{name}", "unparkAccount", "Let a parked account be used again"),
		func(ctx context.Context, g cluster.Grant, in *namePath) (*reply[wire.Spend], error) {
			err := set(ctx, r.Server, ledger.ParkingKey(in.Name), nil, board.Event{Name: board.AccountParked, Actor: g.Actor, Message: in.Name + " is no longer parked"})
			return ok(r.spend(g)), err
		})
}

func (s *Server) spend(cluster.Grant) wire.Spend {
	now := time.Now()
	out := wire.Spend{Purse: s.Store.Purse(now), Days: []wire.Day{}}
	for back := range 30 {
		if day := board.Day(now.UTC().AddDate(0, 0, -back)); s.Store.Spend(day) != (board.Usage{}) {
			out.Days = append(out.Days, wire.Day{Day: day, Usage: s.Store.Spend(day)})
		}
	}
	return out
}

package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/health/doctor"
	"muster/internal/ledger"
	"muster/ownership"
)

// removalWait covers the expiry of a host that is down, and a change of voters.
const removalWait = time.Minute

func (r router) fleetRoutes() {
	view(r, board.Read, tool("status", operation(http.MethodGet, "/status", "getStatus", "Get the fleet at a glance")), r.status)
	view(r, board.Read, operation(http.MethodGet, "/hosts", "listHosts", "List the hosts"),
		func(cluster.Grant) []wire.Host { return r.presentHosts(r.Node.View()) })
	route(r, board.Read, operation(http.MethodGet, "/owner", "rankHosts", "Rank the workers for any key"), r.owner)
	route(r, board.Operate, operation(http.MethodPost, "/hosts/{name}/drain", "drainHost", "Stop a worker from taking tickets"), r.drain(true))
	route(r, board.Operate, operation(http.MethodPost, "/hosts/{name}/undrain", "undrainHost", "Let a worker take tickets again"), r.drain(false))
	route(r, board.Operate, operation(http.MethodDelete, "/hosts/{name}", "removeHost", "Remove a host for good"), r.remove)
	route(r, board.Operate, operation(http.MethodPost, "/pause", "pauseFleet", "Stop every host from starting tickets"), r.pause(true))
	route(r, board.Operate, operation(http.MethodPost, "/resume", "resumeFleet", "Let tickets start again"), r.pause(false))
	route(r, board.Operate, operation(http.MethodPut, "/ledger", "moveLedger", "Move the fleet to another ledger"), r.moveLedger)
}

func (s *Server) status(g cluster.Grant) wire.Status {
	f := s.Health.Facts()
	out := wire.Status{
		Fleet: s.Node.Fleet(), Host: s.Node.Name, Class: string(s.Node.Class), URL: s.URL, Ready: s.Ready(), Paused: f.Paused,
		Actor: string(g.Actor), ReadOnly: s.readOnly(g),
		Ledger: wire.Ledger{Place: f.Ledger, Kind: f.Ledger.Kind(), Survival: f.Survival(), InTouch: f.Contact.InTouch, Synced: f.Contact.Last, Revision: int64(s.Store.Revision())},
		Hosts:  s.presentHosts(f.Fleet), Rosters: map[string][]string{}, Outage: f.Fleet.Outage,
		Tickets: map[board.Status]int{}, Notices: f.Notices(), Archive: presentArchive(s.Store.Volumes()),
		Version: config.Version(), Mode: cmp.Or(s.Settings.Mode, doctor.Infer(f.Ledger.Kind(), f.Fleet.Raw.Len())), Epoch: int64(s.Store.Fleet().Epoch),
	}
	for name, roster := range rostersOf(f.Fleet) {
		out.Rosters[name] = append([]string{}, roster.Names()...)
	}
	counts := s.Store.Counts()
	for _, status := range board.Statuses {
		out.Tickets[status] = counts[status]
	}
	return out
}

func rostersOf(v cluster.View) map[string]ownership.Roster {
	return map[string]ownership.Roster{"raw": v.Raw, "dispatch": v.Dispatch, "recovery": v.Recovery}
}

type ownerInput struct {
	Key string `query:"key" maxLength:"1024" doc:"A ticket's key, or any text."`
}

func (s *Server) owner(_ context.Context, _ cluster.Grant, in *ownerInput) (*reply[wire.Owner], error) {
	if in.Key == "" {
		return nil, invalid("key", "is empty", "muster owner T-12")
	}
	demand, runningOn := ownership.Demand{Key: in.Key}, ""
	if key, err := board.ParseKey(in.Key); err == nil {
		demand.Key = key.String()
		if t, err := s.Store.Ticket(key); err == nil {
			demand, runningOn = t.Demand(), t.Fence.Host
		}
	}
	return ok(presentOwner(demand, runningOn, s.survey())), nil
}

func (s *Server) drain(draining bool) func(context.Context, cluster.Grant, *namePath) (*reply[wire.Host], error) {
	return func(ctx context.Context, g cluster.Grant, in *namePath) (*reply[wire.Host], error) {
		if err := s.Node.Drain(ctx, g.Actor, in.Name, draining); err != nil {
			return nil, err
		}
		return ok(s.presentHost(s.Store.Host(in.Name), s.Node.View())), nil
	}
}

func (s *Server) pause(paused bool) func(context.Context, cluster.Grant, *struct{}) (*reply[wire.Status], error) {
	return func(ctx context.Context, g cluster.Grant, _ *struct{}) (*reply[wire.Status], error) {
		err := s.Node.Pause(ctx, g.Actor, paused)
		return ok(s.status(g)), err
	}
}

func (s *Server) remove(ctx context.Context, g cluster.Grant, in *namePath) (*reply[wire.Host], error) {
	err := s.Node.Remove(ctx, g.Actor, in.Name)
	if err == nil {
		s.await(ctx, removalWait, func() bool { return !s.Store.Host(in.Name).Removing })
	}
	// A host that removes itself may be shut out before it hears the outcome.
	shutOut := in.Name == s.Node.Name && errors.Is(context.Cause(ctx), ledger.ErrDenied)
	if err != nil && !shutOut {
		return nil, err
	}
	h := *s.Store.Host(in.Name)
	if shutOut {
		h.Phase = ownership.Removed
	}
	return ok(s.presentHost(&h, s.Node.View())), nil
}

func (s *Server) moveLedger(ctx context.Context, g cluster.Grant, in *struct{ Body wire.LedgerRequest }) (*reply[ledger.Place], error) {
	url, err := config.LedgerURL(strings.TrimSpace(in.Body.URL))
	if err != nil {
		return nil, board.Errorf(board.ValidationFailed, "the new ledger %v", err).Try("muster ledger move --help")
	}
	to, err := s.Authority.Move(ctx, g.Actor, url)
	return ok(to), err
}

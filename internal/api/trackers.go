package api

import (
	"context"
	"net/http"
	"strings"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/tracker"
)

func (r router) trackerRoutes() {
	view(r, board.Read, operation(http.MethodGet, "/connections", "listConnections", "List the connections to trackers"), r.connections)
	route(r, board.Operate, operation(http.MethodPost, "/connections", "connect", "Connect a tracker to a project, or only see what that would start"), r.connect)
	route(r, board.Operate, operation(http.MethodDelete, "/connections/{name}", "disconnect", "End a connection"),
		func(ctx context.Context, g cluster.Grant, in *namePath) (*reply[[]wire.Connection], error) {
			err := r.Trackers.Disconnect(ctx, g.Actor, in.Name)
			return ok(r.connections(g)), err
		})
}

func (s *Server) connections(cluster.Grant) []wire.Connection {
	all := []wire.Connection{}
	for _, c := range s.Store.Connections() {
		poller := s.Store.Poller(c.Name)
		all = append(all, wire.Connection{Connection: *c, Poller: poller.Host, Trouble: poller.Trouble})
	}
	return all
}

func (s *Server) connect(ctx context.Context, g cluster.Grant, in *struct{ Body wire.ConnectRequest }) (*reply[wire.Connected], error) {
	r, tidy := in.Body, strings.TrimSpace
	every, err := duration("every", r.Every, 0)
	if err != nil {
		return nil, err
	}
	given := tracker.Credentials{Token: tidy(r.Token), WebhookKey: tidy(r.WebhookKey)}
	out := wire.Connected{Issues: []tracker.Prospect{},
		Name: strings.ToLower(tidy(r.Name)), Tracker: strings.ToLower(r.Tracker), API: tidy(r.API), Project: strings.ToLower(tidy(r.Project)),
		Repo: tidy(r.Repo), Label: tidy(r.Label), Team: tidy(r.Team), Scope: tidy(r.LinearProject), Secret: r.Secret, Every: every}
	if err := s.Trackers.Settle(ctx, &out.Connection, r.NoIssues, given); err != nil {
		return nil, err
	}
	out.Vacant = s.Trackers.Vacant(ctx, out.Connection, given)
	if !r.DryRun {
		return ok(out), s.Trackers.Connect(ctx, g.Actor, out.Connection, given)
	}
	issues, err := s.Trackers.Preview(ctx, out.Connection, given)
	out.Issues = append(out.Issues, issues...)
	return ok(out), err
}

package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/ownership"
)

// accessRoutes let hosts, programs and browsers in.
func (r router) accessRoutes() {
	route(r, board.Operate, operation(http.MethodPost, "/invitations", "inviteHost", "Make a single-use join token"), r.invite)
	route(r, board.Operate, operation(http.MethodPost, "/tokens", createToken, "Make an API token"), r.token)
	route(r, board.Read, operation(http.MethodPost, "/signin", "signIn", "Make a link that signs a browser in as the caller"), r.link)
	route(r, board.Operate, operation(http.MethodDelete, "/tokens", "revokeTokens", "Revoke every API token"),
		func(ctx context.Context, g cluster.Grant, _ *struct{}) (*reply[wire.Status], error) {
			err := r.Node.RevokeTokens(ctx, g.Actor)
			return ok(r.status(g)), err
		})
}

func (s *Server) invite(ctx context.Context, g cluster.Grant, in *struct{ Body wire.InvitationRequest }) (*reply[wire.Invitation], error) {
	class := cmp.Or(ownership.Class(strings.ToLower(in.Body.Class)), ownership.Worker)
	if !ownership.Worker.Covers(class) {
		return nil, invalid("class", fmt.Sprintf("%.40q is not worker, developer or monitor", in.Body.Class), "muster invite --help")
	}
	ttl, err := duration("ttl", in.Body.TTL, time.Hour)
	if err != nil {
		return nil, err
	}
	expires := time.Now().Add(ttl)
	v, err := s.Node.Invite(ctx, g.Actor, class, expires)
	return ok(wire.Invitation{Token: v.Token(), Class: string(class), Expires: expires, Addresses: v.Addresses}), err
}

func (s *Server) token(ctx context.Context, _ cluster.Grant, in *struct{ Body wire.TokenRequest }) (*reply[wire.Token], error) {
	g, name := cluster.Grant{Actor: board.Operator}, cmp.Or(in.Body.Person, in.Body.Agent)
	switch _, err := config.HostName(name); {
	case in.Body.Person != "" && in.Body.Agent != "":
		return nil, invalid("agent", "a token is a person's or an agent's, not both", "muster token --help")
	case name != "" && err != nil:
		return nil, invalid("name", fmt.Sprintf("%.70q %v", name, err), "muster token --person ada")
	case in.Body.Person != "":
		g.Actor = board.PersonActor(name)
	case in.Body.Agent != "":
		g.Actor = board.AgentActor(name)
	}
	ttl, err := duration("ttl", in.Body.TTL, 0)
	if err != nil {
		return nil, err
	} else if ttl > 0 {
		g.Expires = time.Now().Add(ttl)
	}
	ctx, cancel := context.WithTimeout(ctx, s.Settings.Grace)
	defer cancel()
	if s.Store.Await(ctx, func() bool { return s.Store.Host(s.Node.Name) != nil }) != nil { // a token is checked against that record
		return nil, board.Errorf(board.LedgerUnavailable, "this host has yet to find itself in the ledger").Try("muster status")
	}
	return ok(wire.Token{Token: s.Node.Sign(g), Actor: string(g.Actor), ReadOnly: s.Node.Class == ownership.Monitor, Expires: g.Expires}), nil
}

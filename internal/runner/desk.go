package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"muster/cluster"
	"muster/internal/board"
	"muster/internal/runner/checkpoint"
	"muster/internal/runner/driver"
	"muster/internal/runner/secret"
	"muster/internal/tickets"
	"muster/ownership"
	"muster/store"
)

// Desk answers the drivers of this host's runs.
type Desk struct {
	Store       *store.Store
	Tickets     *tickets.Service
	Vault       *secret.Vault
	Checkpoints *checkpoint.Exchange
	// Merge returns the commit of the base that has a ticket's pull request, or "". With a guard it merges it first.
	Merge func(ctx context.Context, t *board.Ticket, guard func(context.Context) error) (string, error)
}

// Answer answers one request of a driver, whose token has been checked.
func (d *Desk) Answer(ctx context.Context, g cluster.Grant, method, path string, body []byte) ([]byte, error) {
	t := d.Store.OpenTicket(g.Ticket)
	switch route := method + " " + path; {
	case t == nil:
		return nil, board.NotFound(g.Ticket)
	case route == http.MethodGet+" "+driver.CheckpointPath:
		return d.Checkpoints.Newest(ctx, t)
	case route == http.MethodPut+" "+driver.CheckpointPath:
		host, err := d.Checkpoints.Save(ctx, body)
		return []byte(host), err
	case path == driver.MergePath:
		var guard func(context.Context) error
		if method == http.MethodPut {
			guard = func(ctx context.Context) error { return d.mayLand(ctx, g) }
		}
		merged, err := d.Merge(ctx, t, guard)
		if err != nil {
			return nil, board.Errorf(board.Unreachable, "%v", err)
		}
		return []byte(merged), nil
	}
	var request driver.Request
	if err := json.Unmarshal(d.Vault.Known(ctx).Mask(body), &request); err != nil {
		return nil, err
	}
	reply, err := d.update(ctx, g, t, request)
	if err != nil {
		return nil, err
	}
	return json.Marshal(reply)
}

// mayLand is the guard before a write that no fence can refuse.
func (d *Desk) mayLand(ctx context.Context, g cluster.Grant) error {
	if err := d.Store.Sync(ctx); err != nil {
		return err
	} else if t := d.Store.OpenTicket(g.Ticket); t == nil || g.Fence.Judge(t.Fence) != ownership.Held || t.Recalled() {
		return errors.New("its landing has been superseded or recalled")
	}
	return nil
}

func (d *Desk) update(ctx context.Context, g cluster.Grant, t *board.Ticket, r driver.Request) (reply driver.Reply, err error) {
	if reply.Ticket = t; r.Look {
		return reply, nil
	}
	reply.Secrets = map[string]string{}
	for _, name := range slices.Concat(r.Needed, r.Optional) { // first, so that no run is counted that cannot start
		switch value, err := d.Vault.Resolve(ctx, name); {
		case value != "":
			reply.Secrets[name] = value
		case r.Begin && err != nil:
			return reply, board.Errorf(board.HostFault, "this host cannot read %v", err)
		case r.Begin && slices.Contains(r.Needed, name):
			return reply, board.Errorf(board.HostFault, "the secret %s has no value on this host; muster secret set %[1]s", name)
		}
	}
	if reply.Standing, err = d.Tickets.Record(ctx, tickets.Caller{Actor: g.Actor, Ticket: g.Ticket, Fence: g.Fence}, r.Update); err == nil {
		reply.Comments, err = d.comments(t.Key)
	}
	if err == nil && t.Subject() != 0 {
		onWork, failure := d.comments(t.Subject())
		reply.Comments, err = append(onWork, reply.Comments...), failure
	}
	return reply, err
}

// comments returns the latest that others have made on a ticket.
func (d *Desk) comments(key board.Key) (comments []string, err error) {
	const latest = 20
	events, err := d.Store.History(0, key)
	for _, e := range events {
		if (e.Name == board.TicketCommented || e.Name == board.TicketAnswered) && e.Actor != board.RunActor(key) {
			comments = append(comments, fmt.Sprintf("%s (%s): %s", e.Actor, e.Comment, e.Message))
		}
	}
	return comments[max(0, len(comments)-latest):], err
}

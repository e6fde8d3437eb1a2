package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"muster/internal/api/wire"
	"muster/internal/board"
)

func ticketPath(key string) string { return "/tickets/" + segment(key) }

// segment makes any text one segment of a path, even "" or "..".
func segment(text string) string {
	if strings.Trim(text, ".") == "" {
		text += " "
	}
	return url.PathEscape(text)
}

// Add files a ticket, and reports whether it is new or its idempotency key had filed it already.
func (c *Client) Add(ctx context.Context, d board.Draft) (t wire.Ticket, fresh bool, err error) {
	err = c.do(ctx, http.MethodPost, "/tickets", encode(d), func(r *http.Response) error {
		fresh = r.StatusCode == http.StatusCreated
		return decode(c, r, &t)
	})
	return t, fresh, err
}

// Import files every ticket in a file, or none.
func (c *Client) Import(ctx context.Context, file io.Reader) (wire.Imported, error) {
	return call[wire.Imported](ctx, c, http.MethodPost, "/imports", file)
}

// Filter selects tickets.
type Filter struct {
	All      bool
	Statuses []string
	After    string
	Limit    int
}

// Tickets returns one page of tickets.
func (c *Client) Tickets(ctx context.Context, f Filter) (wire.Page, error) {
	query := url.Values{"all": {strconv.FormatBool(f.All)}, "after": {f.After}, "status": {strings.Join(f.Statuses, ",")}}
	if f.Limit > 0 {
		query.Set("limit", strconv.Itoa(f.Limit))
	}
	return get[wire.Page](ctx, c, "/tickets?"+query.Encode())
}

// Ticket returns a ticket with its history.
func (c *Client) Ticket(ctx context.Context, key string) (wire.Ticket, error) {
	return get[wire.Ticket](ctx, c, ticketPath(key))
}

// Why explains where a ticket stands.
func (c *Client) Why(ctx context.Context, key string) (wire.Why, error) {
	return get[wire.Why](ctx, c, ticketPath(key)+"/why")
}

// Cancel abandons a ticket.
func (c *Client) Cancel(ctx context.Context, key string) (wire.Ticket, error) {
	return call[wire.Ticket](ctx, c, http.MethodPost, ticketPath(key)+"/cancel", nil)
}

// Retry queues a ticket again.
func (c *Client) Retry(ctx context.Context, key string) (wire.Ticket, error) {
	return call[wire.Ticket](ctx, c, http.MethodPost, ticketPath(key)+"/retry", nil)
}

// Wait returns once the tickets are done or can go no further.
func (c *Client) Wait(ctx context.Context, r wire.WaitRequest) (wire.Waited, error) {
	return call[wire.Waited](ctx, c, http.MethodPost, "/wait", encode(r))
}

// Logs visits the output of a ticket's runs.
func (c *Client) Logs(ctx context.Context, key string, follow bool, visit func(wire.Output) error) error {
	return each(ctx, c, ticketPath(key)+"/logs?follow="+strconv.FormatBool(follow), visit)
}

// EventFilter selects events.
type EventFilter struct {
	Ticket string
	After  int64
	Follow bool
}

// Events visits events, oldest first.
func (c *Client) Events(ctx context.Context, f EventFilter, visit func(wire.Event) error) error {
	query := url.Values{"ticket": {f.Ticket}, "after": {strconv.FormatInt(f.After, 10)}, "follow": {strconv.FormatBool(f.Follow)}}
	return each(ctx, c, "/events?"+query.Encode(), visit)
}

// Status returns the fleet at a glance.
func (c *Client) Status(ctx context.Context) (wire.Status, error) {
	return get[wire.Status](ctx, c, "/status")
}

// Hosts lists the hosts.
func (c *Client) Hosts(ctx context.Context) ([]wire.Host, error) {
	return get[[]wire.Host](ctx, c, "/hosts")
}

// Owner ranks the workers for a key.
func (c *Client) Owner(ctx context.Context, key string) (wire.Owner, error) {
	return get[wire.Owner](ctx, c, "/owner?key="+url.QueryEscape(key))
}

// Drain stops a worker from taking tickets, or lets it again.
func (c *Client) Drain(ctx context.Context, name string, draining bool) (wire.Host, error) {
	verb := "/undrain"
	if draining {
		verb = "/drain"
	}
	return call[wire.Host](ctx, c, http.MethodPost, "/hosts/"+segment(name)+verb, nil)
}

// Remove removes a host for good.
func (c *Client) Remove(ctx context.Context, name string) (wire.Host, error) {
	return call[wire.Host](ctx, c, http.MethodDelete, "/hosts/"+segment(name), nil)
}

// Pause stops every host from starting tickets, or lets them again.
func (c *Client) Pause(ctx context.Context, paused bool) (wire.Status, error) {
	verb := "/resume"
	if paused {
		verb = "/pause"
	}
	return call[wire.Status](ctx, c, http.MethodPost, verb, nil)
}

// Invite makes a join token.
func (c *Client) Invite(ctx context.Context, r wire.InvitationRequest) (wire.Invitation, error) {
	return call[wire.Invitation](ctx, c, http.MethodPost, "/invitations", encode(r))
}

// Token makes an API token.
func (c *Client) Token(ctx context.Context, r wire.TokenRequest) (wire.Token, error) {
	return call[wire.Token](ctx, c, http.MethodPost, "/tokens", encode(r))
}

// RevokeTokens ends every API token made so far.
func (c *Client) RevokeTokens(ctx context.Context) (wire.Status, error) {
	return call[wire.Status](ctx, c, http.MethodDelete, "/tokens", nil)
}

package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"muster/internal/api/wire"
	"muster/internal/board"
)

func ticketPath(key string) string { return "/tickets/" + Segment(key) }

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
	return call[wire.Imported](ctx, c, http.MethodPost, importPath, file)
}

// Selection picks tickets. A ticket must match all that is given.
type Selection struct {
	Search, Assignee, Parent, Project, Host   string
	Statuses, Priorities, Roles, Modes, Needs []string
	Ready, Stale                              bool
}

func (s Selection) query() url.Values {
	query := url.Values{
		"search": {s.Search}, "assignee": {s.Assignee}, "parent": {s.Parent}, "project": {s.Project}, "host": {s.Host},
		"ready": {strconv.FormatBool(s.Ready)}, "stale": {strconv.FormatBool(s.Stale)},
	}
	for name, list := range map[string][]string{"status": s.Statuses, "priority": s.Priorities, "role": s.Roles, "mode": s.Modes, "needs": s.Needs} {
		query.Set(name, strings.Join(list, ","))
	}
	return query
}

// Filter asks for one page of a selection.
type Filter struct {
	Selection
	All   bool
	After string
	Limit int
}

// Tickets returns one page of tickets.
func (c *Client) Tickets(ctx context.Context, f Filter) (wire.Page, error) {
	return get[wire.Page](ctx, c, "/tickets?all="+strconv.FormatBool(f.All)+"&"+f.paged().Encode())
}

func (f Filter) paged() url.Values {
	query := f.query()
	if query.Set("after", f.After); f.Limit > 0 {
		query.Set("limit", strconv.Itoa(f.Limit))
	}
	return query
}

// Export visits the lines of a file that Import reads back.
func (c *Client) Export(ctx context.Context, s Selection, visit func(json.RawMessage) error) error {
	return each(ctx, c, "/export?"+s.query().Encode(), visit)
}

// Template returns a report to fill in.
func (c *Client) Template(ctx context.Context, key string) (wire.Template, error) {
	return get[wire.Template](ctx, c, ticketPath(key)+"/template")
}

// Inbox lists what needs a person.
func (c *Client) Inbox(ctx context.Context) ([]wire.Need, error) {
	return get[[]wire.Need](ctx, c, "/inbox")
}

// Plan lists what the workflow pass would do now.
func (c *Client) Plan(ctx context.Context) ([]wire.Action, error) {
	return get[[]wire.Action](ctx, c, "/plan")
}

// Ticket returns a ticket with its history.
func (c *Client) Ticket(ctx context.Context, key string) (wire.Ticket, error) {
	return get[wire.Ticket](ctx, c, ticketPath(key))
}

// Why explains where a ticket stands.
func (c *Client) Why(ctx context.Context, key string) (wire.Why, error) {
	return get[wire.Why](ctx, c, ticketPath(key)+"/why")
}

// Verb names a change to one ticket, as its command and its route do.
type Verb string

// The verbs.
const (
	Claim     Verb = "claim"
	Heartbeat Verb = "heartbeat"
	Comment   Verb = "comment"
	Answer    Verb = "answer"
	Move      Verb = "move"
	Deliver   Verb = "deliver"
	Approve   Verb = "approve"
	Reject    Verb = "reject"
	Cancel    Verb = "cancel"
	Retry     Verb = "retry"
	Edit      Verb = "edit"
)

// Change changes a ticket. The request is the one in package wire that goes with the verb.
func (c *Client) Change(ctx context.Context, verb Verb, key string, request wire.Change) (wire.Ticket, error) {
	if verb == Edit {
		return call[wire.Ticket](ctx, c, http.MethodPatch, ticketPath(key), encode(request))
	}
	return call[wire.Ticket](ctx, c, http.MethodPost, ticketPath(key)+"/"+string(verb), encode(request))
}

// Cancel abandons a ticket.
func (c *Client) Cancel(ctx context.Context, key string) (wire.Ticket, error) {
	return c.Change(ctx, Cancel, key, wire.Conditions{})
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
	Ticket, Host, Actor, Since, After string
	Names                             []string
	Limit                             int
	Follow                            bool
}

// Events visits events, oldest first.
func (c *Client) Events(ctx context.Context, f EventFilter, visit func(wire.Event) error) error {
	query := url.Values{
		"ticket": {f.Ticket}, "name": {strings.Join(f.Names, ",")}, "host": {f.Host}, "actor": {f.Actor}, "since": {f.Since},
		"after": {f.After}, "follow": {strconv.FormatBool(f.Follow)}, "limit": {strconv.Itoa(f.Limit)},
	}
	return each(ctx, c, "/events?"+query.Encode(), visit)
}

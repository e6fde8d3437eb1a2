package client

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
)

func ticketPath(key string) string { return "/tickets/" + Segment(key) }

// Segment makes any text one segment of a path, even "" or "..".
func Segment(text string) string {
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

// ApplyProject stores a project, from the text of its file and the directory that its paths are relative to.
func (c *Client) ApplyProject(ctx context.Context, name, dir string, file []byte) (project.Project, error) {
	return call[project.Project](ctx, c, http.MethodPut, "/projects/"+Segment(name)+"?dir="+url.QueryEscape(dir), bytes.NewReader(file))
}

// Projects lists the projects.
func (c *Client) Projects(ctx context.Context) ([]project.Project, error) {
	return get[[]project.Project](ctx, c, "/projects")
}

// SetSecret registers a secret, and lists them all.
func (c *Client) SetSecret(ctx context.Context, name string, r wire.SecretRequest) ([]wire.Secret, error) {
	return call[[]wire.Secret](ctx, c, http.MethodPut, "/secrets/"+Segment(name), encode(r))
}

// RemoveSecret forgets a secret, and lists the rest.
func (c *Client) RemoveSecret(ctx context.Context, name string) ([]wire.Secret, error) {
	return call[[]wire.Secret](ctx, c, http.MethodDelete, "/secrets/"+Segment(name), nil)
}

// Secrets lists the secrets, without their values.
func (c *Client) Secrets(ctx context.Context) ([]wire.Secret, error) {
	return get[[]wire.Secret](ctx, c, "/secrets")
}

// Spend returns what agents have spent, having first set those of some caps that are given.
func (c *Client) Spend(ctx context.Context, caps board.Caps) (wire.Spend, error) {
	if caps == (board.Caps{}) {
		return get[wire.Spend](ctx, c, "/spend")
	}
	return call[wire.Spend](ctx, c, http.MethodPatch, "/spend", encode(caps))
}

// Unpark lets an account be used before its limit is due to reset.
func (c *Client) Unpark(ctx context.Context, account string) (wire.Spend, error) {
	return call[wire.Spend](ctx, c, http.MethodDelete, "/parked/"+Segment(account), nil)
}

// Connect connects a tracker, or in a dry run lists what that would start.
func (c *Client) Connect(ctx context.Context, r wire.ConnectRequest) (wire.Connected, error) {
	return call[wire.Connected](ctx, c, http.MethodPost, "/connections", encode(r))
}

// Connections lists the connections.
func (c *Client) Connections(ctx context.Context) ([]wire.Connection, error) {
	return get[[]wire.Connection](ctx, c, "/connections")
}

// Disconnect ends a connection, and lists the rest.
func (c *Client) Disconnect(ctx context.Context, name string) ([]wire.Connection, error) {
	return call[[]wire.Connection](ctx, c, http.MethodDelete, "/connections/"+Segment(name), nil)
}

// MoveLedger moves the fleet to another ledger. Each daemon then starts again.
func (c *Client) MoveLedger(ctx context.Context, url string) (ledger.Place, error) {
	return call[ledger.Place](ctx, c, http.MethodPut, "/ledger", encode(wire.LedgerRequest{URL: url}))
}

// Raw makes any request whose answer is one JSON value.
func (c *Client) Raw(ctx context.Context, method, path string, body []byte) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, method, path, bytes.NewReader(body))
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
	return call[wire.Host](ctx, c, http.MethodPost, "/hosts/"+Segment(name)+verb, nil)
}

// Remove removes a host for good.
func (c *Client) Remove(ctx context.Context, name string) (wire.Host, error) {
	return call[wire.Host](ctx, c, http.MethodDelete, "/hosts/"+Segment(name), nil)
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

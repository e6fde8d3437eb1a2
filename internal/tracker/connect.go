package tracker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"muster/config"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
)

// DefaultEvery starts a new issue within 15 s, on a tenth of Linear's hourly requests.
const DefaultEvery = 10 * time.Second

// Credentials are the values that a connection is given. Each is sealed for the fleet. Without one, its secret must have a value already.
type Credentials struct{ Token, WebhookKey string }

// Prospect is what a connection would do with one issue.
type Prospect struct {
	Ref    string `json:"ref"`
	Title  string `json:"title"`
	Starts bool   `json:"starts"`
	Reason string `json:"reason,omitempty" doc:"Why it would not."`
}

// inherit fills in what was not given from the connection that is being replaced, so that a new token changes nothing else.
func (m *Manager) inherit(c *ledger.Connection, noIssues bool, given Credentials) {
	var old ledger.Connection
	if c.Team+c.Scope == "" {
		old.Label = "muster"
	}
	for _, other := range m.Store.Connections() {
		if other.Name == c.Name && other.Tracker == c.Tracker {
			old = *other
		}
	}
	c.API, c.Every, c.Repo, c.WebhookSecret = cmp.Or(c.API, old.API), cmp.Or(c.Every, old.Every), cmp.Or(c.Repo, old.Repo), old.WebhookSecret
	if given.Token == "" && c.API == old.API { // a token is sent nowhere new unless it is given again
		c.Secret = cmp.Or(c.Secret, old.Secret)
	}
	if !noIssues || c.Tracker != "github" { // each by itself, since one that was dropped would set more issues going
		c.Label, c.Team, c.Scope = cmp.Or(c.Label, old.Label), cmp.Or(c.Team, old.Team), cmp.Or(c.Scope, old.Scope)
	}
}

// Settle fills in a connection's defaults, and makes sure that it works.
func (m *Manager) Settle(ctx context.Context, c *ledger.Connection, noIssues bool, given Credentials) error {
	adapter, known := m.Adapters[c.Tracker]
	p := m.Store.Project(c.Project)
	c.Name, c.API = cmp.Or(c.Name, c.Tracker+"-"+c.Project), strings.TrimSuffix(c.API, "/")
	m.inherit(c, noIssues, given)
	if !known {
		return refuse("tracker", "must be "+strings.Join(slices.Sorted(maps.Keys(m.Adapters)), " or "))
	} else if p == nil {
		return board.Errorf(board.NoSuchThing, "there is no project %.70q", c.Project).Try("muster project ls, or muster init in its repository")
	} else if c.Secret+given.Token == "" {
		return board.Errorf(board.BadUsage, "it needs a token").Try("set " + adapter.Variable + ", or name a registered one with --secret")
	} else if err := adapter.Settle(c, p.Repo); err != nil {
		return board.Errorf(board.ValidationFailed, "%v", err).Try("muster connect " + c.Tracker + " --help")
	}
	c.API, c.Every = cmp.Or(c.API, adapter.API), cmp.Or(c.Every, DefaultEvery)
	variable := secretStem(c.Name)
	if given.Token != "" {
		c.Secret = cmp.Or(c.Secret, variable+"_TOKEN")
	}
	if given.WebhookKey != "" {
		c.WebhookSecret = variable + "_WEBHOOK"
	}
	if err := m.vet(c); err != nil {
		return err
	}
	t, _, err := m.open(*c, given.Token)
	if err == nil {
		err = t.Check(ctx)
	}
	return unreachable(c, err)
}

// secretStem begins the names of the secrets that are made for a connection.
func secretStem(connection string) string {
	return project.TrackerSecrets + strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToUpper(connection))
}

func refuse(field, message string) error {
	return board.Invalid([]board.Problem{{Field: field, Message: message}}).Try("muster connect --help")
}

// vet says what is wrong with a connection, before any token is sent for it.
func (m *Manager) vet(c *ledger.Connection) error {
	for _, other := range m.Store.Connections() {
		if other.Name != c.Name && secretStem(other.Name) == secretStem(c.Name) { // each would be sent the other's token
			return refuse("name", "must differ from the connection "+other.Name+" in more than its dots, hyphens and underscores")
		}
	}
	api, err := url.Parse(c.API)
	local := err == nil && config.Loopback(net.JoinHostPort(api.Hostname(), "0"))
	switch {
	case !project.ValidName(c.Name) || !project.ValidVariable(c.Secret):
		return refuse("name", "must be up to 63 lower-case letters, digits, dots, hyphens and underscores, and a secret's a variable's")
	case err != nil || api.User != nil || api.Host == "" || api.Scheme != "https" && (api.Scheme != "http" || !local):
		return refuse("api", "must be an https URL with no credential in it")
	case slices.Contains([]string{NeedsHuman, NeedsInput, Blocked, Queued}, strings.ToLower(c.Label)):
		return refuse("label", "must not be one that Muster adds and removes itself")
	case c.Every > time.Hour || c.Every < 2*time.Second && !local:
		return refuse("every", "must be from 2s to 1h")
	}
	return nil
}

func unreachable(c *ledger.Connection, err error) error {
	if fault, ok := errors.AsType[*Fault](err); ok {
		err = fault
	} else if err == nil {
		return nil
	} else if errors.As(err, new(*json.SyntaxError)) {
		err = errors.New("its answer is not JSON")
	}
	return board.Errorf(board.ValidationFailed, "%s cannot be used at %s: %v", c.Tracker, c.API, err).Try("check that address, the token and the selection; muster connect " + c.Tracker + " --help")
}

// Vacant reports whether a connection is known to select no open issue, which is all that shows of a misspelt label.
func (m *Manager) Vacant(ctx context.Context, c ledger.Connection, given Credentials) bool {
	t, _, err := m.open(c, given.Token)
	if err != nil || !c.TakesIssues() {
		return false
	}
	first, err := t.List(ctx, time.Time{}, "")
	return err == nil && first.Next == "" && !slices.ContainsFunc(first.Rows, func(r Row) bool { return r.Selected })
}

// Preview lists what a connection would do with each open issue that it selects, and changes nothing.
func (m *Manager) Preview(ctx context.Context, c ledger.Connection, given Credentials) (all []Prospect, err error) {
	t, _, err := m.open(c, given.Token)
	for page, more := "", err == nil; more; more = page != "" {
		listing, err := t.List(ctx, time.Time{}, page)
		var ids []string
		for _, row := range slices.DeleteFunc(listing.Rows, func(r Row) bool { return !r.Selected }) {
			ids = append(ids, row.ID)
		}
		var issues []Issue
		if page = listing.Next; err == nil {
			issues, err = t.Fetch(ctx, ids)
		}
		if err != nil {
			return nil, unreachable(&c, err)
		}
		for _, i := range issues {
			reason := m.prospect(i, c)
			all = append(all, Prospect{Ref: i.Ref, Title: i.Title, Starts: reason == "", Reason: reason})
		}
	}
	return all, err
}

func (m *Manager) prospect(i Issue, c ledger.Connection) string {
	if link := m.Store.Link(i.ID); link != nil {
		return fmt.Sprintf("it is %s already, through %s", link.Ticket, link.Connection)
	} else if _, reason := i.draft(c.Project); reason != "" || len(i.Blockers) == 0 {
		return reason
	}
	return "it waits for " + strings.Join(i.origin("").Blockers, ", ")
}

// Connect stores a connection that has been settled, in place of any of its name.
func (m *Manager) Connect(ctx context.Context, by board.Actor, c ledger.Connection, given Credentials) error {
	var secrets []*ledger.Secret
	for name, value := range map[string]string{c.Secret: given.Token, c.WebhookSecret: given.WebhookKey} {
		if value == "" {
			continue
		}
		sealed, err := m.Vault.Seal(name, value)
		if err != nil {
			return board.Errorf(board.Forbidden, "%v", err).Try("run this on a worker")
		}
		secrets = append(secrets, &ledger.Secret{Name: name, Sealed: sealed})
	}
	return m.Store.Update(ctx, func(change *ledger.Change) error {
		if old, _ := ledger.Get(change, ledger.ConnectionKey(c.Name)); old != nil && (old.Tracker != c.Tracker || old.Repo != c.Repo) {
			return board.Errorf(board.Conflict, "the connection %s is to another tracker", c.Name).Try("add --name, or muster connect rm " + c.Name)
		} else if old != nil && old.Secret != c.Secret {
			m.forget(change, c.Name, old.Secret)
		}
		for _, s := range secrets {
			ledger.Put(change, ledger.SecretKey(s.Name), s)
		}
		ledger.Put(change, ledger.ConnectionKey(c.Name), &c)
		change.Tell(board.Event{Name: board.TrackerConnected, Time: time.Now(), Actor: by, Message: c.Name + " is connected to " + c.Project})
		return nil
	})
}

// forget deletes a secret that was made for a connection, unless another has come to use it.
func (m *Manager) forget(change *ledger.Change, connection, secret string) {
	shared := slices.ContainsFunc(m.Store.Connections(), func(o *ledger.Connection) bool { return o.Name != connection && o.Secret == secret })
	if strings.HasPrefix(secret, project.TrackerSecrets) && !shared {
		ledger.Delete(change, ledger.SecretKey(secret))
	}
}

// Disconnect ends a connection, and forgets the secrets that were made for it. Its tickets go on, and its links stay for a later one of its name.
func (m *Manager) Disconnect(ctx context.Context, by board.Actor, name string) error {
	return m.Store.Update(ctx, func(change *ledger.Change) error {
		c, _ := ledger.Get(change, ledger.ConnectionKey(name))
		if c == nil {
			return board.Errorf(board.NoSuchThing, "there is no connection %.70q", name).Try("muster connect ls")
		}
		m.forget(change, name, c.Secret)
		m.forget(change, name, c.WebhookSecret)
		ledger.Delete(change, ledger.ConnectionKey(name))
		ledger.Delete(change, alertOf(name).Key())
		ledger.Put(change, ledger.PollerKey(name), &ledger.Poller{Generation: m.Store.Poller(name).Generation + 1})
		change.Tell(board.Event{Name: board.TrackerConnected, Time: time.Now(), Actor: by, Message: name + " is disconnected"})
		return nil
	})
}

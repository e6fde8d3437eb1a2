package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/vektah/gqlparser/v2/ast"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/test/trackers"
)

// OCTOKIT names the directory of npm's @octokit packages, and LINEAR_SCHEMA a copy of Linear's public schema.
var (
	githubSpec = sync.OnceValues(func() (*openapi3.T, error) {
		return trackers.LoadOpenAPI(filepath.Join(os.Getenv("OCTOKIT"), "openapi/generated/api.github.com.json"))
	})
	githubSchema = sync.OnceValues(func() (*ast.Schema, error) {
		return trackers.LoadSchema(filepath.Join(os.Getenv("OCTOKIT"), "graphql-schema/schema.graphql"))
	})
	linearSchema = sync.OnceValues(func() (*ast.Schema, error) {
		return trackers.LoadSchema(os.Getenv("LINEAR_SCHEMA"))
	})
)

// connected is a project with a tracker.
type connected struct {
	*fleet
	*trackers.Server
	shop    shop
	github  *trackers.GitHub // nil on Linear
	request wire.ConnectRequest
}

func (f *fleet) withTracker(kind string, s shop) connected {
	f.Helper()
	c := connected{fleet: f, shop: s, request: wire.ConnectRequest{Tracker: kind, Project: "shop", Every: "100ms"}}
	if kind == "linear" {
		schema, err := linearSchema()
		if f.must(err); schema == nil {
			f.Log("LINEAR_SCHEMA names no copy of Linear's schema, so its operations are not validated")
		}
		c.Server = trackers.Linear(schema)
	} else {
		spec, err := githubSpec()
		f.must(err)
		schema, err := githubSchema()
		if f.must(err); spec == nil || schema == nil {
			unable(f.T, "this test needs OCTOKIT to name npm's @octokit directory, with openapi and graphql-schema in it")
		}
		c.github = trackers.NewGitHub(spec, schema, s.remote)
		c.Server, c.request.Repo = c.github.Server, trackers.Repo
	}
	c.request.API, c.request.Token = c.URL, c.Token
	f.Cleanup(func() {
		if f.Failed() {
			c.Do(func() {
				for _, i := range c.Issues {
					f.Logf("issue %d is %s with %v and %d comments, after %+v", i.Number, i.State, i.Labels, len(i.Comments), i.History)
				}
			})
		}
		if c.Close(); len(c.Violations) > 0 {
			f.Errorf("the service objects: %s", strings.Join(slices.Compact(c.Violations), "\n"))
		}
	})
	return c
}

// onEachTracker runs a test on a fleet of one, whose project's agent is a script.
func onEachTracker(t *testing.T, worker string, test func(c connected, a *host)) {
	t.Helper()
	t.Parallel()
	for _, kind := range []string{"github", "linear"} {
		t.Run(kind, func(t *testing.T) {
			f := newFleet(t, 1)
			c := f.withTracker(kind, f.newShop())
			c.shop.apply(f.host("a"), worker, approves, nil)
			test(c, f.host("a"))
		})
	}
}

func (c connected) connect(h *host) {
	c.Helper()
	_, err := h.API.Connect(c.ctx(), c.request)
	c.must(err)
}

// issue files one that Bob has selected.
func (c connected) issue(title string) *trackers.Issue {
	return c.File(trackers.Issue{Title: title, Author: trackers.Bob, Labels: []string{"muster"}})
}

// shows waits for the service to show something. An hour's quota is not spent meanwhile.
func (c connected) shows(what string, holds func() bool) {
	c.Helper()
	c.eventually(what, func() (ok bool) {
		c.Do(func() {
			clear(c.Used)
			ok = holds()
		})
		return ok
	})
}

// polls waits for so many more requests, which is how a test knows that nothing else is going to happen.
func (c connected) polls(n int) {
	c.Helper()
	c.Do(func() { n += c.Requests })
	c.shows("more polls", func() bool { return c.Requests >= n })
}

func (c connected) labelled(i *trackers.Issue, labels ...string) {
	c.Helper()
	c.shows(fmt.Sprint(i.Title, " to have the labels ", labels), func() bool { return slices.Equal(i.Labels, append([]string{"muster"}, labels...)) })
}

func (c connected) stands(i *trackers.Issue, state string) {
	c.Helper()
	c.shows(i.Title+" to be "+state, func() bool { return i.State == state })
}

func commentsWith(i *trackers.Issue, text string) (found []*trackers.Comment) {
	return slices.DeleteFunc(slices.Clone(i.Comments), func(c *trackers.Comment) bool { return !strings.Contains(c.Text, text) })
}

func (c connected) says(i *trackers.Issue, text string) {
	c.Helper()
	c.shows("a comment with "+text, func() bool { return len(commentsWith(i, text)) > 0 })
}

// ticketOf returns an issue's ticket, which has no key if there is none.
func (h *host) ticketOf(i *trackers.Issue) wire.Ticket {
	page, _ := h.API.Tickets(h.f.Context(), client.Filter{All: true})
	for _, t := range page.Tickets {
		if o := t.Origin; o != nil && (strings.HasSuffix(o.Ref, fmt.Sprint("#", i.Number)) || o.Ref == fmt.Sprint("ENG-", i.Number)) {
			return t
		}
	}
	return wire.Ticket{}
}

func (c connected) becomes(h *host, i *trackers.Issue, status board.Status) (t wire.Ticket) {
	c.Helper()
	c.shows(fmt.Sprint("the ticket of ", i.Title, " to be ", status), func() bool { t = h.ticketOf(i); return t.Status == status })
	return t
}

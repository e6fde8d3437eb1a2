// Package linear translates between Muster and Linear's GraphQL API.
package linear

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"muster/internal/ledger"
	"muster/internal/tracker"
)

// Adapter is Linear.
var Adapter = tracker.Adapter{
	API: "https://api.linear.app/graphql", Variable: "LINEAR_API_KEY", Gap: 100 * time.Millisecond, WritesPerHour: 1200,
	Authorization: authorization, Read: read, Signed: signed, Settle: settle,
	Open: func(c ledger.Connection, client *http.Client) (tracker.Tracker, error) {
		return &workspace{Connection: c, api: tracker.GraphQL{Client: client, URL: c.API}}, nil
	},
}

func authorization(token string) string {
	if strings.HasPrefix(token, "lin_oauth_") {
		return "Bearer " + token
	}
	return token
}

func read(r *http.Response, body []byte) (quotas []tracker.Quota, fault *tracker.Fault) {
	number := func(name string) int { n, _ := strconv.Atoi(r.Header.Get(name)); return n }
	for _, name := range []string{"requests", "complexity"} {
		if prefix := "X-RateLimit-" + name; r.Header.Get(prefix+"-Limit") != "" {
			quotas = append(quotas, tracker.Quota{Name: name, Limit: number(prefix + "-Limit"), Remaining: number(prefix + "-Remaining"), Reset: time.UnixMilli(int64(number(prefix + "-Reset")))})
		}
	}
	var answer struct {
		Errors []struct {
			Message    string
			Extensions struct {
				Code                   string
				UserError              bool
				UserPresentableMessage string
			}
		}
	}
	if _ = json.Unmarshal(body, &answer); len(answer.Errors) == 0 && r.StatusCode == http.StatusOK {
		return quotas, nil
	}
	fault, code := &tracker.Fault{Message: http.StatusText(r.StatusCode)}, ""
	for _, e := range slices.Backward(answer.Errors) {
		if fault.Message, code = cmp.Or(e.Extensions.UserPresentableMessage, e.Message), e.Extensions.Code; e.Extensions.UserError {
			fault.Trouble = tracker.Permanent
		}
	}
	switch {
	case code == "RATELIMITED" || r.StatusCode == http.StatusTooManyRequests:
		// Its buckets leak, so a minute's pause serves better than waiting for one to be full.
		fault.Trouble, fault.Until = tracker.Throttled, tracker.RetryAfter(r)
	case code == "AUTHENTICATION_ERROR", r.StatusCode == http.StatusUnauthorized, code == "FORBIDDEN" && strings.Contains(fault.Message, "scope"):
		fault.Trouble = tracker.Denied
	case slices.Contains([]string{"INPUT_ERROR", "FORBIDDEN", "GRAPHQL_VALIDATION_FAILED"}, code):
		fault.Trouble = tracker.Permanent
	}
	return quotas, fault
}

func signed(header http.Header, body []byte, key string) bool {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(body)
	signature, err := hex.DecodeString(header.Get("Linear-Signature"))
	var payload struct{ WebhookTimestamp int64 }
	return err == nil && hmac.Equal(signature, mac.Sum(nil)) && json.Unmarshal(body, &payload) == nil && time.Since(time.UnixMilli(payload.WebhookTimestamp)).Abs() < time.Minute
}

func settle(c *ledger.Connection, _ string) error {
	if c.Repo != "" {
		return errors.New("a repository is for GitHub")
	}
	return nil
}

// workspace is one connection.
type workspace struct {
	ledger.Connection
	api tracker.GraphQL
}

type named struct{ ID, Key, Name string }

// equal is a filter on a text.
type equal struct {
	Text string `json:"eqIgnoreCase"`
}

type nameFilter struct {
	Name *equal       `json:"name,omitempty"`
	Key  *equal       `json:"key,omitempty"`
	Or   []nameFilter `json:"or,omitempty"`
	Some *nameFilter  `json:"some,omitempty"`
}

func byName(name string) *nameFilter {
	if name == "" {
		return nil
	}
	return &nameFilter{Name: &equal{name}}
}

func byTeam(name string) *nameFilter {
	if name == "" {
		return nil
	}
	return &nameFilter{Or: []nameFilter{{Name: &equal{name}}, {Key: &equal{name}}}}
}

const checkQuery = `query Check($team: TeamFilter, $project: ProjectFilter) {
  teams(first: 1, filter: $team) { nodes { id } }
  projects(first: 1, filter: $project) { nodes { id } }
}`

func (w *workspace) Check(ctx context.Context) error {
	found, _, err := tracker.Ask[struct{ Teams, Projects tracker.Page[named] }](ctx, w.api, checkQuery, map[string]*nameFilter{"team": byTeam(w.Team), "project": byName(w.Scope)})
	switch {
	case err != nil:
		return err
	case w.Team != "" && len(found.Teams.Nodes) == 0:
		return fmt.Errorf("the token sees no team with the key or the name %.70q", w.Team)
	case w.Scope != "" && len(found.Projects.Nodes) == 0:
		return fmt.Errorf("the token sees no project named %.70q", w.Scope)
	}
	return nil
}

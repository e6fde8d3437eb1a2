// Package github translates between Muster and GitHub's issues and pull requests.
//
// It uses REST, but for what only GraphQL has: who last edited a text, review threads, and marking a draft ready.
package github

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-github/v94/github"

	"muster/internal/ledger"
	"muster/internal/tracker"
)

// Adapter is GitHub, which allows 500 writes an hour, a second apart.
var Adapter = tracker.Adapter{
	API: "https://api.github.com", Variable: "GITHUB_TOKEN", Gap: time.Second, WritesPerHour: 450,
	Authorization: func(token string) string { return "Bearer " + token }, Read: read, Settle: settle, Open: open,
	Signed: func(header http.Header, body []byte, key string) bool {
		signature := header.Get(github.SHA256SignatureHeader)
		return strings.HasPrefix(signature, "sha256=") && github.ValidateSignature(signature, body, []byte(key)) == nil
	},
}

func read(r *http.Response, body []byte) (quotas []tracker.Quota, fault *tracker.Fault) {
	number := func(name string) int { n, _ := strconv.Atoi(r.Header.Get(name)); return n }
	q := tracker.Quota{
		Name: cmp.Or(r.Header.Get("X-RateLimit-Resource"), "core"), Limit: number("X-RateLimit-Limit"), Remaining: number("X-RateLimit-Remaining"),
		Reset: time.Now().Add(time.Unix(int64(number("X-RateLimit-Reset")), 0).Sub(tracker.Date(r))),
	}
	if q.Limit > 0 {
		quotas = []tracker.Quota{q}
	}
	message, kind := complaint(r, body)
	if message == "" {
		return quotas, nil
	}
	fault = &tracker.Fault{Message: message}
	spent, refused := q.Limit > 0 && q.Remaining == 0, r.StatusCode == http.StatusForbidden
	asked := tracker.RetryAfter(r)
	switch status := r.StatusCode; {
	case status == http.StatusTooManyRequests, strings.HasPrefix(kind, "RATE_LIMIT"), refused && (spent || !asked.IsZero() || strings.Contains(strings.ToLower(message), "rate limit")):
		fault.Trouble, fault.Until = tracker.Throttled, asked
		if asked.IsZero() && spent {
			fault.Until = q.Reset
		}
	case status == http.StatusUnauthorized, kind == "INSUFFICIENT_SCOPES", strings.Contains(message, "Resource not accessible"):
		fault.Trouble = tracker.Denied
	case status/100 == 4 && status != http.StatusRequestTimeout, kind == "FORBIDDEN", kind == "UNPROCESSABLE", kind == "NOT_FOUND":
		fault.Trouble = tracker.Permanent
	}
	return quotas, fault
}

// complaint returns what is wrong, if anything. GraphQL says so within a 200, and an issue that it cannot find spoils no other.
func complaint(r *http.Response, body []byte) (message, kind string) {
	if r.StatusCode < http.StatusBadRequest && !strings.HasSuffix(r.Request.URL.Path, "/graphql") {
		return "", ""
	}
	var answer struct {
		Message string
		Errors  []struct {
			Type, Message string
			Path          []json.RawMessage
		}
	}
	_ = json.Unmarshal(body, &answer)
	for _, e := range answer.Errors {
		if e.Type != "NOT_FOUND" || len(e.Path) != 2 || !issueAlias.Match(e.Path[1]) {
			return cmp.Or(strings.Trim(answer.Message+": "+e.Message, ": "), "it gave no reason"), e.Type
		}
	}
	if r.StatusCode >= http.StatusBadRequest {
		return cmp.Or(answer.Message, r.Status), ""
	}
	return "", ""
}

var (
	issueAlias  = regexp.MustCompile(`^"i\d+"$`)
	repoPattern = regexp.MustCompile(`(?:^|[:/])([\w.-]+/[\w.-]+?)(?:\.git)?/?$`)
	publicURL   = regexp.MustCompile(`(?i)^(\w+://)?([^/@]+@)?(\w+\.)?github\.com[:/]`)
)

// repoOf returns the OWNER/NAME that a git URL ends in, or "".
func repoOf(url string) string {
	if found := repoPattern.FindStringSubmatch(url); found != nil {
		return strings.ToLower(found[1])
	}
	return ""
}

func settle(c *ledger.Connection, repo string) error {
	if strings.HasPrefix(repo, "/") || strings.HasPrefix(repo, "file:") {
		repo = ""
	}
	elsewhere := func(url string) bool { return strings.Contains(url, ":") && !publicURL.MatchString(url) }
	needsAPI := c.API == "" && (elsewhere(repo) || elsewhere(c.Repo)) // or an Enterprise server's token would go to the public one
	switch c.Repo = repoOf(cmp.Or(c.Repo, repo)); {
	case c.Repo == "":
		return errors.New("it needs --repo OWNER/NAME, since the project's URL does not end in one")
	case needsAPI:
		return errors.New("the repository is not on github.com, so it needs --api: https://HOST/api/v3 for an Enterprise server, or else https://api.github.com")
	case c.Team != "" || c.Scope != "":
		return errors.New("on GitHub, issues are selected by label")
	case strings.Contains(c.Label, ","):
		return errors.New("GitHub cannot select by a label that has a comma")
	}
	return nil
}

// repository is one connection.
type repository struct {
	ledger.Connection
	owner, name string
	rest        *github.Client
	graphQL     tracker.GraphQL

	etag, tagged string // the last poll's, if it found nothing, and its URL
	access       map[string]access
}

type access struct {
	writes bool
	asked  time.Time
}

func open(c ledger.Connection, client *http.Client) (tracker.Tracker, error) {
	r := &repository{Connection: c, graphQL: tracker.GraphQL{Client: client, URL: strings.TrimSuffix(c.API, "/v3") + "/graphql"}, access: map[string]access{}}
	r.owner, r.name, _ = strings.Cut(c.Repo, "/")
	var err error
	r.rest, err = github.NewClient(github.WithTransport(client.Transport), github.WithTimeout(client.Timeout), github.WithURLs(new(c.API+"/"), nil), github.WithDisableRateLimitCheck())
	return r, err
}

func (r *repository) Check(ctx context.Context) error {
	repo, _, err := r.rest.Repositories.Get(ctx, r.owner, r.name)
	switch {
	case tracker.Refusal(err).Status == http.StatusNotFound:
		return fmt.Errorf("the token sees no repository %s", r.Repo)
	case err == nil && repo.Permissions != nil && !repo.GetPermissions().GetPush():
		return fmt.Errorf("the token has no write access to %s", r.Repo)
	}
	return err
}

// actor is someone in GraphQL.
type actor struct {
	Login string
	Type  string `json:"__typename"`
}

// person asks whether someone has write access. How they are associated with the repository does not say.
func (r *repository) person(ctx context.Context, a actor) (tracker.Person, error) {
	const believed = 5 * time.Minute
	known := r.access[a.Login]
	if a.Type == "User" && time.Since(known.asked) > believed {
		level, _, err := r.rest.Repositories.GetPermissionLevel(ctx, r.owner, r.name, a.Login)
		if err != nil && tracker.Refusal(err).Status != http.StatusNotFound {
			return tracker.Person{}, err
		}
		known = access{level.GetPermission() == "write" || level.GetPermission() == "admin", time.Now()}
		r.access[a.Login] = known
	}
	return tracker.Person{Name: a.Login, Trusted: a.Type == "User" && known.writes}, nil
}

// people is person for a translation that has many. It takes the first actor that is known, and keeps the first failure.
func (r *repository) people(ctx context.Context, failure *error) func(...actor) tracker.Person {
	return func(actors ...actor) (p tracker.Person) {
		if *failure == nil {
			p, *failure = r.person(ctx, cmp.Or(actors...))
		}
		return p
	}
}

// PullID is also an issue's id, since the two share their numbers.
func (r *repository) PullID(number int) string { return fmt.Sprint(r.Repo, "#", number) }

func numberOf(id string) int {
	_, digits, _ := strings.CutLast(id, "#")
	number, _ := strconv.Atoi(digits)
	return number
}

package trackers

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/vektah/gqlparser/v2/ast"
)

// GitHubQuotas are those of a user's token, for an hour.
var GitHubQuotas = map[string]float64{"core": 5000, "graphql": 5000}

// Repo is the one repository.
const Repo = "acme/shop"

// GitHub is a server that has pull requests too. Its exported fields are guarded by Do.
type GitHub struct {
	*Server
	Bare       string // the directory of the repository
	OnlySquash bool
	Checks     func(commit string) []Check
	Writes     []time.Time

	spec   *openapi3.T
	schema *ast.Schema
	mux    *http.ServeMux
}

// NewGitHub starts a server. Either description may be nil.
func NewGitHub(spec *openapi3.T, schema *ast.Schema, bare string) *GitHub {
	g := &GitHub{Server: &Server{}, Bare: bare, spec: spec, schema: schema, mux: http.NewServeMux(), Checks: func(string) []Check { return nil }}
	g.mux.HandleFunc("POST /graphql", g.serveGraphQL)
	g.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		g.object("there is no route %s %s", r.Method, r.URL.Path)
		reply(w, http.StatusNotFound, message("Not Found"))
	})
	g.issueRoutes()
	g.pullRoutes()
	g.start(g.mux, time.Second)
	return g
}

func message(text string) object {
	return object{"message": text, "documentation_url": "https://github.example/docs"}
}

// admit applies the token and the limits, and returns how the request is to fail, unless it has answered.
func (g *GitHub) admit(w http.ResponseWriter, r *http.Request, quota string, cost float64) (how int, answered bool) {
	if r.Header.Get("Authorization") != "Bearer "+g.Token {
		reply(w, http.StatusUnauthorized, message("Bad credentials"))
		return 0, true
	}
	g.Used[quota] += cost
	for name, n := range map[string]float64{"Limit": GitHubQuotas[quota], "Remaining": max(0, GitHubQuotas[quota]-g.Used[quota]), "Reset": float64(time.Now().Add(time.Hour).Unix())} {
		w.Header().Set("X-RateLimit-"+name, fmt.Sprint(int64(n)))
	}
	w.Header().Set("X-RateLimit-Resource", quota)
	if how = g.mishap(); g.Used[quota] > GitHubQuotas[quota] {
		reply(w, http.StatusForbidden, message("API rate limit exceeded"))
	} else if how == throttled {
		w.Header().Set("Retry-After", "1")
		reply(w, http.StatusForbidden, message("You have exceeded a secondary rate limit"))
	}
	return how, how == throttled || g.Used[quota] > GitHubQuotas[quota]
}

// call is a request to a route under the repository.
type call struct {
	*http.Request
	header http.Header
	body   value
	issue  *Issue
}

func (g *GitHub) route(pattern string, handle func(call) (status int, body value)) {
	method, path, _ := strings.Cut(pattern, " ")
	path = "/repos/{owner}/{repo}" + path
	g.mux.HandleFunc(method+" "+path, func(w http.ResponseWriter, r *http.Request) {
		how, answered := g.admit(w, r, "core", 1)
		switch {
		case answered:
			return
		case how == failsInside || g.Down && method == http.MethodGet:
			reply(w, http.StatusBadGateway, message("Server Error"))
			return
		case g.ReadOnly && method != http.MethodGet:
			reply(w, http.StatusForbidden, message("Resource not accessible by personal access token"))
			return
		}
		e, c := g.begin(g.spec, path, r), call{Request: r, header: w.Header()}
		if _ = json.NewDecoder(r.Body).Decode(&c.body); method != http.MethodGet {
			g.Writes = append(g.Writes, time.Now())
		}
		if n := number(r.PathValue("issue_number") + r.PathValue("pull_number")); n > 0 {
			c.issue = g.Issues[n-1]
		}
		status, body := http.StatusNotFound, value(message("Not Found"))
		if r.PathValue("owner")+"/"+r.PathValue("repo") == Repo {
			status, body = handle(c)
		}
		data, _ := json.Marshal(body)
		etag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(append(data, r.URL.RawQuery...)))
		switch w.Header().Set("ETag", etag); {
		case how == losesAnswer:
			panic(http.ErrAbortHandler)
		case r.Header.Get("If-None-Match") == etag:
			g.Used["core"]--
			w.WriteHeader(http.StatusNotModified)
		case status == http.StatusNoContent:
			w.WriteHeader(status)
		default:
			reply(w, status, e.end(status, body))
		}
	})
}

func (g *GitHub) restIssue(i *Issue) value {
	labels := []value{}
	for _, name := range i.Labels {
		labels = append(labels, object{"name": name})
	}
	out := object{"number": i.Number, "title": i.Title, "state": map[bool]string{true: "closed", false: "open"}[i.closed()], "labels": labels, "updated_at": i.updated, "repository_url": g.URL + "/repos/" + Repo}
	if i.Pull != nil {
		out["pull_request"] = object{}
	}
	return out
}

func (g *GitHub) listIssues(c call) (int, value) {
	q := c.URL.Query()
	from, _ := time.Parse(time.RFC3339, q.Get("since"))
	found := slices.DeleteFunc(slices.Clone(g.Issues), func(i *Issue) bool {
		return i.Deleted || i.Forbidden || i.updated.Before(from) || i.closed() && q.Get("state") != "all" || q.Get("labels") != "" && !slices.Contains(i.Labels, strings.ToLower(q.Get("labels")))
	})
	if q.Get("sort") == "updated" {
		slices.SortStableFunc(found, func(a, b *Issue) int { return a.updated.Compare(b.updated) })
	}
	if q.Get("direction") != "asc" {
		slices.Reverse(found)
	}
	size, page, rows := min(100, max(30, number(q.Get("per_page")))), max(1, number(q.Get("page"))), []value{}
	for _, i := range found[min(len(found), (page-1)*size):min(len(found), page*size)] {
		rows = append(rows, g.restIssue(i))
	}
	if q.Set("page", fmt.Sprint(page+1)); len(found) > page*size {
		c.header.Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, g.URL, c.URL.Path, q.Encode()))
	}
	return http.StatusOK, rows
}

func (g *GitHub) issueRoutes() {
	g.route("GET ", func(call) (int, value) {
		return http.StatusOK, object{"permissions": object{"push": true}, "allow_merge_commit": !g.OnlySquash, "allow_squash_merge": true}
	})
	g.route("GET /collaborators/{username}/permission", func(c call) (int, value) {
		return http.StatusOK, object{"permission": map[bool]string{true: "read", false: "write"}[c.PathValue("username") == Stranger]}
	})
	g.route("GET /issues", g.listIssues)
	g.route("GET /issues/{issue_number}", func(c call) (int, value) {
		if c.issue.Deleted || c.issue.Forbidden {
			return map[bool]int{true: http.StatusGone, false: http.StatusNotFound}[c.issue.Deleted], message("It is not there")
		}
		return http.StatusOK, g.restIssue(c.issue)
	})
	g.route("PATCH /issues/{issue_number}", func(c call) (int, value) {
		g.change(c.issue, Change{By: Ada, State: map[string]string{"": "todo", "completed": "done", "not_planned": "canceled"}[text(at(c.body, "state_reason"))]})
		return http.StatusOK, g.restIssue(c.issue)
	})
	g.route("POST /issues/{issue_number}/labels", func(c call) (int, value) {
		g.change(c.issue, Change{By: Ada, Added: text(list(at(c.body, "labels"))[0])})
		return http.StatusOK, []value{}
	})
	g.route("DELETE /issues/{issue_number}/labels/{name}", func(c call) (int, value) {
		if !slices.Contains(c.issue.Labels, c.PathValue("name")) {
			return http.StatusNotFound, message("Label does not exist")
		}
		g.change(c.issue, Change{By: Ada, Removed: c.PathValue("name")})
		return http.StatusOK, []value{}
	})
	g.route("POST /issues/{issue_number}/comments", func(c call) (int, value) {
		if g.Locked {
			return http.StatusForbidden, message("Unable to create comment because issue is locked")
		}
		return http.StatusCreated, object{"id": number(g.say(c.issue, "", Ada, text(at(c.body, "body"))).ID)}
	})
	edit := func(c call) (int, value) {
		i, comment := g.comment(c.PathValue("comment_id"))
		if comment == nil {
			return http.StatusUnprocessableEntity, message("Not Found")
		} else if c.Method == http.MethodDelete {
			i.Comments = slices.DeleteFunc(slices.Clone(i.Comments), func(other *Comment) bool { return other == comment })
			return http.StatusNoContent, nil
		}
		comment.Text, comment.Edits = text(at(c.body, "body")), comment.Edits+1
		return http.StatusOK, object{"id": number(comment.ID)}
	}
	g.route("PATCH /issues/comments/{comment_id}", edit)
	g.route("DELETE /issues/comments/{comment_id}", edit)
}

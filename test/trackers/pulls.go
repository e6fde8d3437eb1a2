package trackers

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"muster/internal/ledger/gitcmd"
)

// Pull is what makes an issue a pull request. Its base is main.
type Pull struct {
	Base             string // if it is no longer main
	Branch, Merged   string
	Draft, BornDraft bool
	Rules            string // what the base's protection says, if not CLEAN
	Reviews          []Review
	Threads          []Thread

	head string
}

// Review is a person's last word.
type Review struct{ By, State, Text string }

// Thread is one comment on a line.
type Thread struct {
	By, Text string
	Resolved bool
}

// Check is a check run, or a status. With no conclusion it is pending.
type Check struct {
	Name, Conclusion, Text string
	Status                 bool
}

func (g *GitHub) git(args ...string) (string, error) {
	return gitcmd.Bare(g.Bare).Run(context.Background(), args...)
}

func (g *GitHub) head(p *Pull) string {
	if at, err := g.git("rev-parse", "--verify", "refs/heads/"+p.Branch); err == nil && p.Merged == "" {
		p.head = at
	}
	return p.head
}

// Touch changes a pull request as a person would, which counts as an update.
func (g *GitHub) Touch(i *Issue, change func(*Pull)) {
	g.Do(func() {
		change(i.Pull)
		i.updated = g.now()
	})
}

// Merge merges a pull request by hand.
func (g *GitHub) Merge(i *Issue, by string) (err error) {
	g.Do(func() { err = g.merge(i, by) })
	return err
}

func (g *GitHub) merge(i *Issue, by string) error {
	head := g.head(i.Pull)
	tree, err := g.git("merge-tree", "--write-tree", "main", head)
	args := []string{"commit-tree", "-m", i.Title, "-p", "main", tree}
	if !g.OnlySquash {
		args = append(args, "-p", head)
	}
	if err == nil {
		i.Pull.Merged, err = g.git(args...)
	}
	if err == nil {
		_, err = g.git("update-ref", "refs/heads/main", i.Pull.Merged)
		g.change(i, Change{By: by, State: "done"})
	}
	return err
}

func restPull(i *Issue) value {
	return object{"number": i.Number, "html_url": fmt.Sprint("https://github.example/", Repo, "/pull/", i.Number)}
}

func (g *GitHub) openFor(head string) (found []value) {
	for _, i := range g.Issues {
		if i.Pull != nil && !i.closed() && "acme:"+i.Pull.Branch == head {
			found = append(found, restPull(i))
		}
	}
	return append([]value{}, found...)
}

func (g *GitHub) createPull(c call) (int, value) {
	head := text(at(c.body, "head"))
	p := &Pull{Branch: strings.TrimPrefix(head, "acme:"), Draft: at(c.body, "draft") == true, BornDraft: at(c.body, "draft") == true}
	refuse := func(why string) (int, value) {
		body := message("Validation Failed")
		body["errors"] = []value{object{"code": "custom", "message": why}}
		return http.StatusUnprocessableEntity, body
	}
	if len(g.openFor(head)) > 0 {
		return refuse("A pull request already exists for " + head)
	} else if g.head(p) == "" {
		return refuse("head is invalid")
	}
	return http.StatusCreated, restPull(g.file(Issue{Title: text(at(c.body, "title")), Body: text(at(c.body, "body")), Author: Ada, Pull: p}))
}

func (g *GitHub) mergePull(c call) (int, value) {
	switch p := c.issue.Pull; {
	case at(c.body, "sha") != g.head(p):
		return http.StatusConflict, message("Head branch was modified")
	case p.Draft || p.Rules != "" || c.issue.closed() || g.OnlySquash != (at(c.body, "merge_method") == "squash") || g.merge(c.issue, Ada) != nil:
		return http.StatusMethodNotAllowed, message("Pull Request is not mergeable")
	}
	return http.StatusOK, object{"sha": c.issue.Pull.Merged, "merged": true}
}

func (g *GitHub) pullRoutes() {
	g.route("GET /pulls", func(c call) (int, value) { return http.StatusOK, g.openFor(c.FormValue("head")) })
	g.route("POST /pulls", g.createPull)
	g.route("PUT /pulls/{pull_number}/merge", g.mergePull)
	g.route("PATCH /pulls/{pull_number}", func(c call) (int, value) {
		g.change(c.issue, Change{By: Ada, State: "canceled"})
		return http.StatusOK, restPull(c.issue)
	})
	g.route("GET /commits/{ref}/check-runs", func(c call) (int, value) {
		runs := []value{}
		for _, check := range g.Checks(c.PathValue("ref")) {
			if !check.Status {
				status := map[bool]string{true: "in_progress", false: "completed"}[check.Conclusion == ""]
				runs = append(runs, object{"id": 7, "name": check.Name, "status": status, "conclusion": orNil(check.Conclusion), "output": object{"summary": check.Text, "annotations_count": 1}})
			}
		}
		return http.StatusOK, object{"total_count": len(runs), "check_runs": runs}
	})
	g.route("GET /check-runs/{check_run_id}/annotations", func(call) (int, value) {
		return http.StatusOK, []value{object{"path": "work", "start_line": 1, "message": "It is wrong here"}}
	})
	g.route("GET /commits/{ref}/status", func(c call) (int, value) {
		statuses := []value{}
		for _, check := range g.Checks(c.PathValue("ref")) {
			if check.Status {
				statuses = append(statuses, object{"context": check.Name, "state": cmp.Or(check.Conclusion, "pending"), "description": check.Text})
			}
		}
		return http.StatusOK, object{"state": "pending", "statuses": statuses}
	})
}

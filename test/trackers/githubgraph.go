package trackers

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"

	"github.com/vektah/gqlparser/v2/ast"
)

func (g *GitHub) serveGraphQL(w http.ResponseWriter, r *http.Request) {
	o := g.parse(g.schema, r)
	if o == nil {
		reply(w, http.StatusOK, object{"errors": []value{message("The query is not valid")}})
		return
	}
	switch how, answered := g.admit(w, r, "graphql", max(1, math.Round(o.connections(o.document.Operations[0].SelectionSet)/100))); {
	case answered:
	case how == failsInside || g.Down && !o.mutates():
		reply(w, http.StatusOK, object{"data": object{"repository": object{}}, "errors": []value{object{"type": "SERVICE_UNAVAILABLE", "message": "Something went wrong"}}})
	case how == losesAnswer:
		o.run(g.root())
		panic(http.ErrAbortHandler)
	default:
		reply(w, http.StatusOK, o.run(g.root()))
	}
}

// connections counts as GitHub does: each list that could have to be read.
func (o *operation) connections(selections ast.SelectionSet) (count float64) {
	for _, f := range o.fields(selections, "") {
		a := o.arguments(f)
		size := number(a["first"]) + number(a["last"])
		count += float64(min(1, size)) + float64(max(1, size))*o.connections(f.SelectionSet)
	}
	return count
}

func githubActor(name string) value {
	if name == "" {
		return nil
	}
	return object{"__typename": map[bool]string{true: "Bot", false: "User"}[name == Bot], "login": name}
}

func (g *GitHub) root() object {
	return object{
		"repository": object{
			"issue": func(a object) value {
				if i := g.Issues[number(a["number"])-1]; !i.Deleted && !i.Forbidden && i.Pull == nil {
					return g.issue(i)
				}
				return failure{object{"type": "NOT_FOUND", "message": "Could not resolve to an Issue"}}
			},
			"pullRequest": func(a object) value { return g.pull(g.Issues[number(a["number"])-1]) },
		},
		"markPullRequestReadyForReview": func(a object) value {
			g.Issues[number(at(a, "input.pullRequestId"))-1].Pull.Draft = false
			return object{"clientMutationId": nil}
		},
		"resolveReviewThread": func(a object) value {
			var pull, thread int
			_, _ = fmt.Sscanf(text(at(a, "input.threadId")), "%d/%d", &pull, &thread)
			g.Issues[pull-1].Pull.Threads[thread].Resolved = true
			return object{"clientMutationId": nil}
		},
	}
}

func (g *GitHub) timeline(i *Issue) resolver {
	return func(a object) value {
		var events []value
		for n, c := range i.History {
			kind := [2]string{"ReopenedEvent", "REOPENED_EVENT"}
			switch {
			case c.Edited:
				continue
			case c.Added != "":
				kind = [2]string{"LabeledEvent", "LABELED_EVENT"}
			case c.Removed != "":
				kind = [2]string{"UnlabeledEvent", "UNLABELED_EVENT"}
			case c.State != "todo":
				kind = [2]string{"ClosedEvent", "CLOSED_EVENT"}
			}
			if slices.Contains(list(a["itemTypes"]), value(kind[1])) {
				events = append(events, object{"__typename": kind[0], "id": fmt.Sprint(i.Number, "/", n), "createdAt": c.at, "actor": githubActor(c.By), "label": object{"name": c.Added + c.Removed}})
			}
		}
		return paged(g.Server, 100, events, func(v value) value { return v })(a)
	}
}

func (g *GitHub) issue(i *Issue) value {
	if i == nil {
		return nil
	}
	i = g.served(i)
	out := object{
		"number": i.Number, "url": fmt.Sprint("https://github.example/", Repo, "/issues/", i.Number), "title": i.Title, "body": i.Body, "repository": object{"nameWithOwner": Repo},
		"state": map[bool]string{true: "CLOSED", false: "OPEN"}[i.closed()], "stateReason": orNil(map[string]string{"done": "COMPLETED", "canceled": "NOT_PLANNED"}[i.State]),
		"createdAt": i.created, "updatedAt": i.updated, "author": githubActor(i.Author), "editor": nil, "lastEditedAt": nil, "timelineItems": g.timeline(i),
		"parent":    func(object) value { return g.issue(i.Parent) },
		"subIssues": func(a object) value { return paged(g.Server, 100, g.children(i), g.issue)(a) },
		"blockedBy": paged(g.Server, 100, i.BlockedBy, g.issue),
		"labels":    paged(g.Server, 100, slices.Concat(i.Labels, [][]string{nil, {"p0"}, {"Priority: High"}, nil, {"P3"}}[i.Priority]), func(name string) value { return object{"name": name} }),
		"comments": paged(g.Server, 100, i.Comments, func(c *Comment) value {
			return object{"fullDatabaseId": c.ID, "body": c.Text, "createdAt": c.at, "viewerDidAuthor": c.By == Ada, "author": githubActor(c.By), "editor": nil}
		}),
	}
	for _, c := range i.History {
		if c.Edited {
			out["editor"], out["lastEditedAt"] = githubActor(c.By), c.at
		}
	}
	return out
}

func (g *GitHub) pull(i *Issue) value {
	p, head := i.Pull, g.head(i.Pull)
	out := object{
		"id": fmt.Sprint(i.Number), "isDraft": p.Draft, "closed": i.closed(), "baseRefName": cmp.Or(p.Base, "main"), "headRefOid": head, "mergeCommit": nil, "mergedBy": nil, "timelineItems": g.timeline(i),
		"mergeable": "MERGEABLE", "mergeStateStatus": cmp.Or(p.Rules, "CLEAN"),
		"latestOpinionatedReviews": paged(g.Server, 100, p.Reviews, func(r Review) value {
			return object{"state": r.State, "body": r.Text, "commit": object{"oid": head}, "author": githubActor(r.By)}
		}),
	}
	if _, err := g.git("merge-tree", "--write-tree", "main", head); p.Merged != "" {
		out["mergeCommit"], out["mergedBy"] = object{"oid": p.Merged}, githubActor(i.History[len(i.History)-1].By)
	} else if err != nil {
		out["mergeable"] = "CONFLICTING"
	}
	var threads []value
	for n, t := range p.Threads {
		id := fmt.Sprint(i.Number, "/", n)
		comment := object{"id": id, "body": t.Text, "author": githubActor(t.By), "editor": nil}
		threads = append(threads, object{"id": id, "isResolved": t.Resolved, "path": "work", "line": 1, "comments": object{"nodes": []value{comment}}})
	}
	out["reviewThreads"] = paged(g.Server, 100, threads, func(v value) value { return v })
	return out
}

package trackers

import (
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vektah/gqlparser/v2/ast"
)

// LinearQuotas are those of an API key, for an hour.
var LinearQuotas = map[string]float64{"requests": 2500, "complexity": 3_000_000}

// linear is a workspace with one team, ENG. A label's id and a state's are their names.
type linear struct {
	*Server
	schema *ast.Schema
	labels []string
}

// Linear starts a server. The schema may be nil.
func Linear(schema *ast.Schema) *Server {
	l := &linear{Server: &Server{}, schema: schema, labels: []string{"muster", "muster-live"}}
	l.start(l, time.Millisecond)
	return l.Server
}

func linearError(code, message string) object {
	return object{"message": message, "extensions": object{"code": code, "userError": code == "INPUT_ERROR", "userPresentableMessage": message}}
}

func (l *linear) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	refuse := func(status int, code, message string) {
		reply(w, status, object{"errors": []value{linearError(code, message)}})
	}
	o := l.parse(l.schema, r)
	if r.Header.Get("Authorization") != l.Token {
		refuse(http.StatusBadRequest, "AUTHENTICATION_ERROR", "Authentication required")
		return
	} else if o == nil {
		refuse(http.StatusBadRequest, "GRAPHQL_VALIDATION_FAILED", "The query is not valid")
		return
	}
	cost, how := math.Ceil(o.complexity(o.document.Operations[0].SelectionSet)), l.mishap()
	if cost > 10_000 {
		l.object("a query costs %v points", cost)
	}
	for name, used := range map[string]float64{"requests": 1, "complexity": cost} {
		if l.Used[name] += used; l.Used[name] > LinearQuotas[name] {
			how = throttled
		}
		w.Header().Set("X-RateLimit-"+name+"-Limit", fmt.Sprint(int(LinearQuotas[name])))
		w.Header().Set("X-RateLimit-"+name+"-Remaining", fmt.Sprint(int(max(0, LinearQuotas[name]-l.Used[name]))))
		w.Header().Set("X-RateLimit-"+name+"-Reset", fmt.Sprint(time.Now().Add(time.Hour).UnixMilli()))
	}
	switch {
	case how == throttled:
		w.Header().Set("Retry-After", "1")
		refuse(http.StatusBadRequest, "RATELIMITED", "Rate limit exceeded")
	case how == failsInside || l.Down && !o.mutates():
		empty := object{"nodes": []value{}, "pageInfo": object{"hasNextPage": false}}
		reply(w, http.StatusOK, object{"data": object{"issues": empty, "comments": empty}, "errors": []value{linearError("INTERNAL_SERVER_ERROR", "Something went wrong")}})
	case l.ReadOnly && o.mutates():
		refuse(http.StatusBadRequest, "FORBIDDEN", "Invalid scope: write required")
	case how == losesAnswer:
		o.run(l.root())
		panic(http.ErrAbortHandler)
	default:
		reply(w, http.StatusOK, o.run(l.root()))
	}
}

// complexity counts as Linear does: a tenth for a scalar and one for an object, times the size of each page.
func (o *operation) complexity(selections ast.SelectionSet) (points float64) {
	for _, f := range o.fields(selections, "") {
		switch size := number(o.arguments(f)["first"]); {
		case len(f.SelectionSet) == 0:
			points += 0.1
		case size > 0:
			points += float64(size) * o.complexity(slices.DeleteFunc(slices.Clone(f.SelectionSet), isPageInfo))
		default:
			points += 1 + o.complexity(f.SelectionSet)
		}
	}
	return points
}

func isPageInfo(s ast.Selection) bool {
	f, ok := s.(*ast.Field)
	return ok && f.Name == "pageInfo"
}

var (
	linearStates = []string{"backlog", "todo", "started", "review", "done", "canceled"}
	team         = object{"id": "team", "key": "ENG", "name": "Engineering"}
	uuidPattern  = regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
)

func linearState(name string) value {
	place := slices.Index(linearStates, name)
	return object{"id": name, "name": "In " + name, "position": place, "type": []string{"backlog", "unstarted", "started", "started", "completed", "canceled"}[place]}
}

func linearLabel(name string) value {
	return object{"id": name, "name": name, "isGroup": false, "team": nil}
}

func linearUser(name string) value {
	return object{"displayName": name, "active": true, "app": name == Bot, "guest": name == Stranger}
}

func orNil(s string) value {
	if s == "" {
		return nil
	}
	return s
}

func ids(names ...string) (all []value) {
	for _, name := range names {
		if name != "" {
			all = append(all, name)
		}
	}
	return all
}

func reversed[T any](items []T) []T {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}

func (l *linear) issue(i *Issue) value {
	if i == nil {
		return nil
	}
	i = l.served(i)
	history := slices.DeleteFunc(reversed(i.History), func(c Change) bool { return c.at.Equal(i.created) && c.By == i.Author }) // which are part of its creation
	return object{
		"id": fmt.Sprint("issue-", i.Number), "identifier": fmt.Sprint("ENG-", i.Number), "url": fmt.Sprint("https://linear.example/ENG-", i.Number),
		"title": i.Title, "description": orNil(i.Body), "priority": i.Priority, "trashed": i.Deleted, "createdAt": i.created, "updatedAt": i.updated,
		"team": team, "project": linearProject(i), "state": linearState(i.State), "labelIds": append([]value{}, ids(i.Labels...)...),
		"creator": linearUser(i.Author), "botActor": nil, "externalUserCreator": nil,
		"parent":   func(object) value { return l.issue(i.Parent) },
		"children": func(a object) value { return paged(l.Server, 250, l.children(i), l.issue)(a) },
		"labels":   paged(l.Server, 250, i.Labels, linearLabel),
		"inverseRelations": paged(l.Server, 250, i.BlockedBy, func(b *Issue) value {
			return object{"type": "blocks", "issue": l.issue(b)}
		}),
		"comments": paged(l.Server, 250, reversed(i.Comments), func(c *Comment) value {
			return object{"id": c.ID, "body": c.Text, "createdAt": c.at, "user": linearUser(c.By), "botActor": nil, "externalUser": nil}
		}),
		"history": paged(l.Server, 250, history, func(c Change) value {
			return object{
				"createdAt": c.at, "actor": linearUser(c.By), "botActor": nil, "toStateId": orNil(c.State), "toTeamId": nil, "toProjectId": nil, "fromProjectId": nil,
				"toTitle": nil, "updatedDescription": c.Edited, "addedLabelIds": ids(c.Added), "removedLabelIds": ids(c.Removed),
			}
		}),
	}
}

func isTeam(filter value) bool {
	return filter == nil || slices.ContainsFunc(list(at(filter, "or")), func(f value) bool {
		return strings.EqualFold(text(at(f, "key.eqIgnoreCase")), "ENG") || strings.EqualFold(text(at(f, "name.eqIgnoreCase")), "Engineering")
	})
}

func since(a object) time.Time {
	t, _ := time.Parse(time.RFC3339, text(at(a, "filter.updatedAt.gte")))
	return t
}

func linearProject(i *Issue) value {
	if i.Project == "" {
		return nil
	}
	return object{"id": i.Project, "name": i.Project}
}

func inProject(i *Issue, filter value) bool {
	return filter == nil || strings.EqualFold(i.Project, text(at(filter, "name.eqIgnoreCase")))
}

func (l *linear) issues(a object) value {
	filter, label, from := a["filter"], text(at(a, "filter.labels.some.name.eqIgnoreCase")), since(a)
	found := l.Issues
	if asked := at(filter, "id.in"); asked != nil {
		found = nil
		for _, id := range list(asked) {
			found = append(found, l.byID(id))
		}
	}
	found = slices.DeleteFunc(reversed(found), func(i *Issue) bool {
		return i.Forbidden || i.Deleted && a["includeArchived"] != true || i.updated.Before(from) || !isTeam(at(filter, "team")) || !inProject(i, at(filter, "project")) ||
			label != "" && !slices.Contains(i.Labels, strings.ToLower(label)) || slices.Contains(list(at(filter, "state.type.nin")), at(linearState(i.State), "type"))
	})
	if a["orderBy"] == "updatedAt" {
		slices.SortStableFunc(found, func(a, b *Issue) int { return b.updated.Compare(a.updated) })
	}
	return paged(l.Server, 250, found, l.issue)(a)
}

func (l *linear) byID(id value) *Issue {
	return l.Issues[number(strings.TrimPrefix(text(id), "issue-"))-1]
}

func (l *linear) root() object {
	same := func(v value) value { return v }
	return object{
		"issues": l.issues,
		"projects": func(a object) value {
			return paged(l.Server, 250, slices.DeleteFunc(slices.Clone(l.Issues), func(i *Issue) bool { return i.Project == "" || !inProject(i, a["filter"]) }), linearProject)(a)
		},
		"teams": func(a object) value {
			return paged(l.Server, 250, slices.DeleteFunc([]value{team}, func(value) bool { return !isTeam(a["filter"]) }), same)(a)
		},
		"team": object{"states": paged(l.Server, 250, linearStates, linearState)},
		"issueLabels": func(a object) value {
			name := text(at(a, "filter.name.eqIgnoreCase"))
			return paged(l.Server, 250, slices.DeleteFunc(slices.Clone(l.labels), func(label string) bool { return !strings.EqualFold(label, name) }), linearLabel)(a)
		},
		"comments": func(a object) value {
			var recent []value
			for _, i := range l.Issues {
				for _, c := range i.Comments {
					if !c.at.Before(since(a)) {
						recent = append(recent, object{"updatedAt": c.at, "issueId": fmt.Sprint("issue-", i.Number)})
					}
				}
			}
			return paged(l.Server, 250, recent, same)(a)
		},
		"issueUpdate": l.update, "commentCreate": l.create,
		"issueLabelCreate": func(a object) value {
			name := text(at(a, "input.name"))
			if slices.Contains(l.labels, name) {
				return failure{linearError("INPUT_ERROR", "Duplicate label name")}
			}
			l.labels = append(l.labels, name)
			return object{"success": true, "issueLabel": linearLabel(name)}
		},
		"commentUpdate": func(a object) value {
			_, c := l.comment(text(a["id"]))
			if c == nil {
				return failure{linearError("INPUT_ERROR", "Entity not found")}
			}
			c.Text, c.Edits = text(at(a, "input.body")), c.Edits+1
			return object{"success": true}
		},
	}
}

func (l *linear) update(a object) value {
	i, c := l.byID(a["id"]), Change{By: Ada, State: text(at(a, "input.stateId"))}
	for _, id := range list(at(a, "input.addedLabelIds")) {
		c.Added = text(id)
	}
	for _, id := range list(at(a, "input.removedLabelIds")) {
		c.Removed = text(id)
	}
	l.change(i, c)
	return object{"success": true, "issue": object{"updatedAt": i.updated}}
}

func (l *linear) create(a object) value {
	id := text(at(a, "input.id"))
	switch _, old := l.comment(id); {
	case !uuidPattern.MatchString(id):
		l.object("%q is not a UUID of version 4", id)
	case old != nil:
		return failure{linearError("INPUT_ERROR", "Entity Comment with id "+id+" already exists.")}
	case l.Locked:
		return failure{linearError("INPUT_ERROR", "The issue is locked")}
	}
	l.say(l.byID(at(a, "input.issueId")), id, Ada, text(at(a, "input.body")))
	return object{"success": true}
}

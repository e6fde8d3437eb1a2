package api

import (
	"context"
	"net/http"
	"reflect"
	"time"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
	"muster/internal/tickets/importfile"
)

func (r router) projectRoutes() {
	view(r, board.Read, tool("projects", operation(http.MethodGet, "/projects", "listProjects", "List the projects")),
		func(cluster.Grant) []*project.Project { return append([]*project.Project{}, r.Store.Projects()...) })
	apply := operation(http.MethodPut, "/projects/{name}", "applyProject", "Store a project, from its file in YAML or JSON")
	apply.MaxBodyBytes = importfile.MaxProjectBytes
	route(r, board.Operate, apply, r.applyProject)
	r.api.OpenAPI().Paths[apply.Path].Put.RequestBody.Required = false // the parser words an empty file better
	view(r, board.Read, operation(http.MethodGet, "/spend", "getSpend", "Get what agents have spent, the caps, and the parked accounts"), r.spend)
	route(r, board.Operate, operation(http.MethodPatch, "/spend", "setCaps", "Change the caps that are given"),
		func(ctx context.Context, g cluster.Grant, in *struct{ Body board.Caps }) (*reply[wire.Spend], error) {
			err := r.Node.SetCaps(ctx, g.Actor, in.Body)
			return ok(r.spend(g)), err
		})
	route(r, board.Operate, operation(http.MethodDelete, "/parked/{name}", "unparkAccount", "Let a parked account be used again"),
		func(ctx context.Context, g cluster.Grant, in *namePath) (*reply[wire.Spend], error) {
			err := set(ctx, r.Server, ledger.ParkingKey(in.Name), nil, board.Event{Name: board.AccountParked, Actor: g.Actor, Message: in.Name + " is no longer parked"})
			return ok(r.spend(g)), err
		})
}

// set writes a record, unless it is so already. With nil it removes one, which must exist.
func set[T ledger.Plain](ctx context.Context, s *Server, key ledger.Key[T], record *T, event board.Event) error {
	return s.Store.Update(ctx, func(c *ledger.Change) error {
		switch old, _ := ledger.Get(c, key); { // one that cannot be read can still be replaced
		case record == nil && old == nil:
			kind, name := ledger.Split(string(key))
			return board.Errorf(board.NoSuchThing, "%.70q is not %s", name, map[string]string{ledger.SecretKind: "a secret", ledger.ParkingKind: "a parked account"}[kind]).Try("check the name")
		case record == nil:
			ledger.Delete(c, key)
		case !reflect.DeepEqual(old, record):
			ledger.Put(c, key, record)
		}
		event.Time = time.Now()
		c.Tell(event)
		return nil
	})
}

type applyInput struct {
	Name    string `path:"name"`
	Dir     string `query:"dir" doc:"The directory that a relative repo is under."`
	RawBody []byte `contentType:"text/plain"`
}

func (s *Server) applyProject(ctx context.Context, g cluster.Grant, in *applyInput) (*reply[*project.Project], error) {
	p, err := importfile.ParseProject(in.Name, in.Dir, in.RawBody)
	if err != nil {
		return nil, err
	}
	return ok(p), set(ctx, s, ledger.ProjectKey(p.Name), p, board.Event{Name: board.ProjectApplied, Actor: g.Actor, Message: p.Name})
}

func (s *Server) spend(cluster.Grant) wire.Spend {
	now := time.Now()
	out := wire.Spend{Purse: s.Store.Purse(now), Days: []wire.Day{}}
	for back := range 30 {
		if day := board.Day(now.UTC().AddDate(0, 0, -back)); s.Store.Spend(day) != (board.Usage{}) {
			out.Days = append(out.Days, wire.Day{Day: day, Usage: s.Store.Spend(day)})
		}
	}
	return out
}

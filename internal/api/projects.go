package api

import (
	"context"
	"net/http"
	"strings"

	"muster/cluster"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
	"muster/internal/tickets/importfile"
)

func (r router) projectRoutes() {
	view(r, board.Read, tool("projects", operation(http.MethodGet, "/projects", "listProjects", "List the projects")), r.projects)
	apply := operation(http.MethodPut, "/projects/{name}", "applyProject", "Store a project, from its file in YAML or JSON")
	apply.MaxBodyBytes = importfile.MaxProjectBytes
	route(r, board.Operate, apply, r.applyProject)
	r.api.OpenAPI().Paths[apply.Path].Put.RequestBody.Required = false // the parser words an empty file better
	route(r, board.Operate, operation(http.MethodDelete, "/projects/{name}", "removeProject", "Remove a project that has no open ticket and no connection"), r.removeProject)
}

func (s *Server) projects(cluster.Grant) []*project.Project {
	return append([]*project.Project{}, s.Store.Projects()...)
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
	event := board.Event{Name: board.ProjectApplied, Actor: g.Actor, Message: p.Name}
	if old := s.Store.Project(p.Name); old != nil && old.Repo != p.Repo {
		event.Message += " has moved from " + old.Repo + " to " + p.Repo
	}
	return ok(p), set(ctx, s, ledger.ProjectKey(p.Name), p, event)
}

func (s *Server) removeProject(ctx context.Context, g cluster.Grant, in *namePath) (*reply[[]*project.Project], error) {
	name := strings.ToLower(in.Name)
	for t := range s.Store.OpenTickets(0) {
		if t.Project == name {
			return nil, board.Errorf(board.Conflict, "the project %s has open tickets, such as %s", name, t.Key).Try("muster ls --project " + name + ", and cancel them")
		}
	}
	for _, c := range s.Store.Connections() {
		if c.Project == name {
			return nil, board.Errorf(board.Conflict, "the project %s has the connection %s", name, c.Name).Try("muster connect rm " + c.Name)
		}
	}
	err := set(ctx, s, ledger.ProjectKey(name), nil, board.Event{Name: board.ProjectApplied, Actor: g.Actor, Message: name + " is removed"})
	return ok(s.projects(g)), err
}

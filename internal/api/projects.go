package api

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
	"muster/internal/tickets/importfile"
)

type namePath struct {
	Name string `path:"name"`
}

func (r router) projectRoutes() {
	route(r, board.Read, tool("projects", operation(http.MethodGet, "/projects", "listProjects", "List the projects")),
		func(context.Context, cluster.Grant, *struct{}) (*reply[[]*project.Project], error) {
			return ok(append([]*project.Project{}, r.Store.Projects()...)), nil
		})
	apply := operation(http.MethodPut, "/projects/{name}", "applyProject", "Store a project, from its file in YAML or JSON")
	apply.MaxBodyBytes = importfile.MaxProjectBytes
	route(r, board.Operate, apply, r.applyProject)
	r.api.OpenAPI().Paths[apply.Path].Put.RequestBody.Required = false // the parser words an empty file better
	route(r, board.Operate, operation(http.MethodGet, "/secrets", "listSecrets", "List the secrets, without their values"),
		func(context.Context, cluster.Grant, *struct{}) (*reply[[]wire.Secret], error) {
			return r.secrets(), nil
		})
	route(r, board.Operate, operation(http.MethodPut, "/secrets/{name}", "setSecret", "Register a secret"), r.setSecret)
	route(r, board.Operate, operation(http.MethodDelete, "/secrets/{name}", "removeSecret", "Forget a secret"),
		func(ctx context.Context, g cluster.Grant, in *namePath) (*reply[[]wire.Secret], error) {
			err := set(ctx, r.Server, ledger.SecretKey(in.Name), nil, board.Event{Name: board.SecretSet, Actor: g.Actor, Message: in.Name + " is forgotten"})
			return r.secrets(), err
		})
	route(r, board.Read, operation(http.MethodGet, "/spend", "getSpend", "Get what agents have spent, the caps, and the parked accounts"),
		func(context.Context, cluster.Grant, *struct{}) (*reply[wire.Spend], error) { return r.spend(), nil })
	route(r, board.Operate, operation(http.MethodPatch, "/spend", "setCaps", "Change the caps that are given"),
		func(ctx context.Context, g cluster.Grant, in *struct{ Body board.Caps }) (*reply[wire.Spend], error) {
			err := r.Node.SetCaps(ctx, g.Actor, in.Body)
			return r.spend(), err
		})
	route(r, board.Operate, operation(http.MethodDelete, "/parked/{name}", "unparkAccount", "Let a parked account be used again"),
		func(ctx context.Context, g cluster.Grant, in *namePath) (*reply[wire.Spend], error) {
			err := set(ctx, r.Server, ledger.ParkingKey(in.Name), nil, board.Event{Name: board.AccountParked, Actor: g.Actor, Message: in.Name + " is no longer parked"})
			return r.spend(), err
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

type secretInput struct {
	Name string `path:"name"`
	Body wire.SecretRequest
}

func (s *Server) setSecret(ctx context.Context, g cluster.Grant, in *secretInput) (out *reply[[]wire.Secret], err error) {
	r := in.Body
	secret := &ledger.Secret{Name: in.Name, Variable: r.Variable, File: r.File, Command: r.Command}
	switch given := slices.DeleteFunc([]string{strings.TrimSpace(r.Value), r.Variable, r.File, r.Command}, func(s string) bool { return s == "" }); {
	case !project.ValidVariable(in.Name):
		return nil, invalid("name", fmt.Sprintf("%.70q is not a variable's name", in.Name), "muster secret set ANTHROPIC_API_KEY")
	case len(given) != 1:
		return nil, invalid("value", "a secret has one of a value, a variable, a file and a command", "muster secret set --help")
	case r.File != "" && !path.IsAbs(r.File) && !strings.HasPrefix(r.File, "~/"):
		return nil, invalid("file", "must start with / or ~/", "muster secret set --help")
	case r.Value != "":
		if secret.Sealed, err = s.Desk.Vault.Seal(in.Name, r.Value); err != nil {
			return nil, board.Errorf(board.Forbidden, "%v", err).Try("run this on a worker")
		}
	}
	err = set(ctx, s, ledger.SecretKey(in.Name), secret, board.Event{Name: board.SecretSet, Actor: g.Actor, Message: in.Name + " is set"})
	return s.secrets(), err
}

func (s *Server) secrets() *reply[[]wire.Secret] {
	all := []wire.Secret{}
	for _, secret := range s.Store.Secrets() {
		out := wire.Secret{Name: secret.Name, Source: "sealed", Where: secret.Variable + secret.File}
		for source, field := range map[string]string{"variable": secret.Variable, "file": secret.File, "command": secret.Command} {
			if field != "" {
				out.Source = source
			}
		}
		all = append(all, out)
	}
	return ok(all)
}

func (s *Server) spend() *reply[wire.Spend] {
	now := time.Now()
	out := wire.Spend{Purse: s.Store.Purse(now), Days: []wire.Day{}}
	for back := range 30 {
		if day := board.Day(now.UTC().AddDate(0, 0, -back)); s.Store.Spend(day) != (board.Usage{}) {
			out.Days = append(out.Days, wire.Day{Day: day, Usage: s.Store.Spend(day)})
		}
	}
	return ok(out)
}

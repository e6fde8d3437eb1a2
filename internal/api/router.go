package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
)

// Document returns the API's OpenAPI document.
func Document() *huma.OpenAPI { return new(Server).routes(http.NewServeMux()) }

func (s *Server) routes(mux *http.ServeMux) *huma.OpenAPI {
	c := huma.DefaultConfig("Muster", "1")
	c.OpenAPIPath, c.DocsPath, c.SchemasPath, c.CreateHooks = "", "", "", nil
	c.RejectUnknownQueryParameters = true
	c.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer", Description: "From muster token."}}
	c.Security = []map[string][]string{{"token": {}}}
	r := router{s, humago.New(mux, c)}
	r.ticketRoutes()
	r.workRoutes()
	r.streamRoutes()
	r.projectRoutes()
	r.spendRoutes()
	r.secretRoutes()
	r.trackerRoutes()
	r.fleetRoutes()
	r.accessRoutes()
	r.upkeepRoutes()
	r.archiveRoutes()
	return c.OpenAPI
}

type router struct {
	*Server
	api huma.API
}

// reply is a response with a JSON body.
type reply[T any] struct {
	Status int
	Body   T
}

func ok[T any](body T) *reply[T] { return &reply[T]{Status: http.StatusOK, Body: body} }

// operation describes a route.
func operation(method, path, id, summary string) huma.Operation {
	return huma.Operation{Method: method, Path: wire.Prefix + path, OperationID: id, Summary: summary, MaxBodyBytes: maxRequest}
}

// tool offers an operation over MCP too, under a name.
func tool(name string, op huma.Operation) huma.Operation {
	op.Tags = []string{"mcp:" + name}
	return op
}

// ToolOf returns an operation's name over MCP, or "" if it has none, and the right that it takes.
func ToolOf(op *huma.Operation) (name string, right board.Right) {
	if op == nil || len(op.Tags) == 0 {
		return "", ""
	}
	right, _ = op.Metadata["right"].(board.Right)
	return strings.TrimPrefix(op.Tags[0], "mcp:"), right
}

// route registers a handler for callers who have a right.
func route[In, Out any](r router, right board.Right, op huma.Operation, handle func(context.Context, cluster.Grant, *In) (*Out, error)) {
	op.Metadata = map[string]any{"right": right}
	// As middleware, so that a caller is refused before the body is read.
	op.Middlewares = huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
		if err := r.allow(grantIn(ctx.Context()), right, op.OperationID); err != nil {
			_, w := humago.Unwrap(ctx)
			fail(w, err)
		} else {
			next(ctx)
		}
	}}
	huma.Register(r.api, op, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, grantIn(ctx), in)
		if err != nil {
			return nil, refusal{board.AsError(err)}
		}
		return out, nil
	})
}

// view registers a route that takes nothing, and cannot fail.
func view[Out any](r router, right board.Right, op huma.Operation, look func(cluster.Grant) Out) {
	route(r, right, op, func(_ context.Context, g cluster.Grant, _ *struct{}) (*reply[Out], error) { return ok(look(g)), nil })
}

// namePath is the part of a request that names a host, a project, a secret, an account or a connection.
type namePath struct {
	Name string `path:"name"`
}

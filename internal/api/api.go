// Package api serves a host over HTTP: the API that the CLI and scripts use,
// the metrics, and the little that peers ask of each other.
package api

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"muster/cluster"
	"muster/config"
	"muster/internal/api/web"
	"muster/internal/api/wire"
	"muster/internal/archive"
	"muster/internal/board"
	"muster/internal/health"
	"muster/internal/runner"
	"muster/internal/runner/driver"
	"muster/internal/runner/proctree"
	"muster/internal/tickets"
	"muster/internal/tracker"
	"muster/ownership"
	"muster/store"
)

const (
	openAPIPath = wire.Prefix + "/openapi.json"
	maxRequest  = 2 << 20
)

// Server is one host's HTTP interface.
type Server struct {
	Settings  *config.Settings
	Node      *cluster.Node
	Authority *cluster.Authority
	Store     *store.Store
	Tickets   *tickets.Service
	Desk      *runner.Desk
	Trackers  *tracker.Manager
	Archivist *archive.Archivist
	Health    *health.Observer
	Metrics   *Metrics
	Tag       proctree.Tag
	URL       string
	Cert      *x509.Certificate // of the API, if it has TLS
	Ready     func() bool

	recent  recent
	signIns signIns
}

// Handler serves the API together with what OpenHandler serves.
func (s *Server) Handler() http.Handler {
	routes := http.NewServeMux()
	document := s.routes(routes)
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fail(w, board.Errorf(board.NoSuchThing, "there is no route %s %.100s", r.Method, r.URL.Path).Try("GET "+openAPIPath))
	})
	routes.HandleFunc(driver.Prefix, s.serveDriver)
	routes.HandleFunc("GET /debug/pprof/", profile)
	mux := s.OpenHandler()
	mux.Handle("/", s.guard(s.masking(routes)))
	mux.HandleFunc("POST "+tracker.WebhookPath+"{name}", s.Trackers.ServeWebhook) // its signature stands in for a token
	for _, pattern := range web.Patterns {
		mux.HandleFunc(pattern, s.onSite(web.Serve))
	}
	mux.HandleFunc("POST /signin", s.onSite(s.redeem)) // its code stands in for a token
	mux.HandleFunc("GET "+openAPIPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(document)
	})
	return mux
}

// OpenHandler serves /metrics and /healthz, which need no token and hold no ticket's text.
func (s *Server) OpenHandler() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.Metrics.handler)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if s.Ready() {
			_, _ = w.Write([]byte("ok\n"))
		} else {
			http.Error(w, "not ready; muster status says why", http.StatusServiceUnavailable)
		}
	})
	return mux
}

// profile serves Go's profiles to the operator.
func profile(w http.ResponseWriter, r *http.Request) {
	if err := grantIn(r.Context()).Actor.May(board.Operate); err != nil {
		fail(w, err)
	} else if r.URL.Path == "/debug/pprof/profile" {
		pprof.Profile(w, r)
	} else {
		pprof.Index(w, r)
	}
}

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
	r.trackerRoutes()
	r.fleetRoutes()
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

func (s *Server) allow(g cluster.Grant, right board.Right, operationID string) error {
	switch monitor := s.Node.Class == ownership.Monitor; {
	case right == board.Read:
	case monitor && !slices.Contains([]string{createToken, runDoctor, takeBackup}, operationID):
		return board.Errorf(board.Forbidden, "%s is a monitor, which only observes", s.Node.Name).Try("run this on a worker or a developer host")
	case g.ReadOnly:
		return board.Errorf(board.Forbidden, "this token is read-only, because a monitor made it").Try("muster token, on a worker")
	}
	return g.Actor.May(right)
}

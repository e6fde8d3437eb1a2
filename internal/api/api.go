// Package api serves a host over HTTP: the API that the CLI and scripts use,
// the metrics, and the little that peers ask of each other.
package api

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/pprof"
	"path/filepath"
	"strconv"
	"sync"

	"muster/cluster"
	"muster/config"
	"muster/internal/api/web"
	"muster/internal/api/wire"
	"muster/internal/archive"
	"muster/internal/board"
	"muster/internal/health"
	"muster/internal/runner"
	"muster/internal/runner/checkpoint"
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
	Ready     func() bool

	recent  recent
	signIns signIns
}

// Handler serves the API together with what OpenHandler serves.
func (s *Server) Handler() http.Handler {
	routes := http.NewServeMux()
	document := sync.OnceValues(s.routes(routes).MarshalJSON) // which is slow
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
		if text, err := document(); err != nil {
			fail(w, err)
		} else {
			answer(w, http.StatusOK, json.RawMessage(text))
		}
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

// answer is the reply of a route that is outside the OpenAPI document, or of a refusal ahead of one.
func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// PeerHandler serves a worker's peer port: enrolment to a host with an
// invitation, and run output, checkpoints and the ledger to hosts of the fleet.
func (s *Server) PeerHandler() http.Handler {
	mux := http.NewServeMux()
	s.Node.Serve(mux)
	s.Node.Answer(mux, "GET logs/{run}", ownership.Monitor, func(r *http.Request) ([]byte, error) {
		offset, _ := strconv.ParseInt(r.FormValue("offset"), 10, 64)
		return s.readOwnLog(filepath.Base(r.PathValue("run")), offset)
	})
	s.Node.Answer(mux, "GET diff/{key}", ownership.Monitor, s.answerDiff)
	s.Desk.Checkpoints.Serve(mux)
	s.Authority.Serve(mux)
	s.Trackers.Serve(mux)
	s.Archivist.Serve(mux)
	return mux
}

// serveDriver passes a driver's request to the runner.
func (s *Server) serveDriver(w http.ResponseWriter, r *http.Request) {
	g := grantIn(r.Context())
	if !g.Driver {
		fail(w, board.Errorf(board.Forbidden, "only a run's driver may call this").Try("GET "+openAPIPath))
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, checkpoint.MaxBytes))
	if err == nil {
		body, err = s.Desk.Answer(r.Context(), g, r.Method, r.URL.Path, body)
	}
	if err != nil {
		fail(w, err)
		return
	}
	_, _ = w.Write(body)
}

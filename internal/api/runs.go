package api

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/runner/checkpoint"
)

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

// masking takes secrets and tokens out of what is written to a ticket, before anything reads or stores it.
func (s *Server) masking(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The operator's own commands and variables are stored as they were given.
		files := r.Method == http.MethodPatch || r.URL.Path == wire.Prefix+"/tickets"
		if r.Method != http.MethodGet && strings.HasPrefix(r.URL.Path, wire.Prefix+"/tickets") && (!files || grantIn(r.Context()).Actor != board.Operator) {
			body, _ := io.ReadAll(io.LimitReader(r.Body, maxRequest+1)) // the route refuses one that is cut short or too long
			if len(body) <= maxRequest {
				body = s.Desk.Vault.Known(r.Context()).Mask(body)
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
		}
		next.ServeHTTP(w, r)
	})
}

package api

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
)

func (r router) secretRoutes() {
	view(r, board.Operate, operation(http.MethodGet, "/secrets", "listSecrets", "List the secrets, without their values"), r.secrets)
	route(r, board.Operate, operation(http.MethodPut, "/secrets/{name}", "setSecret", "Register a secret"), r.setSecret)
	route(r, board.Operate, operation(http.MethodDelete, "/secrets/{name}", "removeSecret", "Forget a secret"),
		func(ctx context.Context, g cluster.Grant, in *namePath) (*reply[[]wire.Secret], error) {
			err := set(ctx, r.Server, ledger.SecretKey(in.Name), nil, board.Event{Name: board.SecretSet, Actor: g.Actor, Message: in.Name + " is forgotten"})
			return ok(r.secrets(g)), err
		})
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
	return ok(s.secrets(g)), err
}

func (s *Server) secrets(cluster.Grant) []wire.Secret {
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
	return all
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

package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/runner/driver"
	"muster/internal/runner/repo"
	"muster/internal/runner/secret"
	"muster/ownership"
)

const (
	maxDiff   = 1 << 20
	diffLimit = time.Minute
)

// diff works a diff out here if this is a worker, and otherwise asks one, since only those have a way to the remote.
func (s *Server) diff(ctx context.Context, g cluster.Grant, in *TicketPath) (*reply[wire.Diff], error) {
	t, err := s.find(ctx, in.Key)
	if err = cmp.Or(err, s.mayRead(g, t)); err != nil {
		return nil, err
	}
	out, err := wire.Diff{}, errors.New("no worker is up")
	if s.Node.Class == ownership.Worker {
		out, err = s.ownDiff(ctx, t)
	}
	for _, worker := range s.Node.Others(in.Key) {
		if err != nil && ctx.Err() == nil {
			out, err = cluster.Decoded[wire.Diff](s.Node.Ask(ctx, diffLimit, worker, "GET diff/"+t.Key.String(), nil))
		}
	}
	if err != nil {
		return nil, board.Errorf(board.Unreachable, "the diff of %s cannot be had: %v", t.Key, err).Try("muster doctor, on a worker")
	}
	return ok(out), nil
}

func (s *Server) answerDiff(r *http.Request) ([]byte, error) {
	t, err := s.find(r.Context(), r.PathValue("key"))
	if err != nil {
		return nil, err
	}
	out, err := s.ownDiff(r.Context(), t)
	if err != nil {
		return nil, err
	}
	return json.Marshal(out)
}

func (s *Server) ownDiff(ctx context.Context, t *board.Ticket) (wire.Diff, error) {
	ctx, cancel := context.WithTimeout(ctx, diffLimit)
	defer cancel()
	t = cmp.Or(s.Store.Lookup(t.Subject()), t) // a review's is that of its work
	p, progress := s.Store.Project(t.Project), cmp.Or(t.Progress, &board.Progress{})
	if p == nil || cmp.Or(t.Pushed(), progress.Commit) == "" {
		return wire.Diff{}, nil
	}
	cache, err := repo.Open(ctx, filepath.Join(s.Settings.DataDir, driver.Clones), p.Repo)
	if err != nil {
		return wire.Diff{}, err
	}
	base, noBase := cache.Find(ctx, p.Repo, cmp.Or(progress.Base, "none"))
	if base == "" { // as for work that was done outside the fleet
		var at []repo.Commit
		at, noBase = cache.Fetch(ctx, p.Repo, "refs/heads/"+p.Base)
		base = at[0]
	}
	tip, noTip := cache.Find(ctx, cmp.Or(p.PushRepo, p.Repo), cmp.Or(t.Pushed(), progress.Commit))
	if err := cmp.Or(noBase, noTip); err != nil || tip == "" {
		return wire.Diff{}, cmp.Or(err, errors.New("its commit is on no branch of the remote any longer"))
	}
	text, cut, err := cache.Diff(ctx, base, tip, maxDiff)
	var shown strings.Builder
	masking := &secret.Writer{To: &shown}
	masking.Hide(s.Desk.Vault.Known(ctx))
	if _, _ = masking.Write([]byte(text)); !cut { // a cut may fall inside a secret, whose start stays held back
		masking.Flush()
	}
	return wire.Diff{Commit: string(tip), Text: strings.ToValidUTF8(shown.String(), "?"), Cut: cut}, err
}

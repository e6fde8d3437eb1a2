package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/backup"
	"muster/internal/board"
	"muster/internal/health/doctor"
	"muster/ownership"
)

func (r router) upkeepRoutes() {
	view(r, board.Read, operation(http.MethodGet, "/health", "getHealth", "Judge every invariant"), r.health)
	route(r, board.Operate, operation(http.MethodPost, "/doctor", runDoctor, "Try the paths that this host depends on"),
		func(ctx context.Context, _ cluster.Grant, in *doctorInput) (*reply[[]doctor.Result], error) {
			return ok(doctor.Examine(ctx, r.Health, r.Desk.Vault, in.SendAlert)), nil
		})
	view(r, board.Read, operation(http.MethodGet, "/keys", "getKeys", "Get the state of the gossip key and of this host's certificate"),
		func(cluster.Grant) wire.Keys { return r.keys(false) })
	route(r, board.Operate, operation(http.MethodPost, "/keys/rotate", "rotateKey", "Give gossip a new key, and wait for the hosts that are up to have it"), r.rotate)

	save := operation(http.MethodGet, "/backup", takeBackup, "Download a backup, which holds the fleet's keys")
	save.Responses = map[string]*huma.Response{"200": {Description: "A zip file", Content: map[string]*huma.MediaType{"application/zip": {}}}}
	route(r, board.Operate, save, r.backup)
}

type doctorInput struct {
	SendAlert bool `query:"send_alert" doc:"Send a test alert from this host too."`
}

func (s *Server) health(cluster.Grant) wire.Health {
	f, stalls := s.Health.Look(), map[board.Stall]int{}
	for _, class := range board.Stalls {
		stalls[class] = f.Stalls[class]
	}
	return wire.Health{Checks: f.Checks(), Stalls: stalls}
}

func (s *Server) keys(onlyHeard bool) wire.Keys {
	rotation := s.Store.Fleet().Gossip
	out := wire.Keys{Serial: rotation.Serial, Rotated: rotation.At, Behind: []string{}}
	out.Renews, out.Expires = s.Node.Certificate()
	for _, h := range s.Store.Hosts() {
		if serial, heard := s.Node.RotationOf(h); h.Phase != ownership.Removed && serial < rotation.Serial && (heard || !onlyHeard) {
			out.Behind = append(out.Behind, h.Name)
		}
	}
	return out
}

func (s *Server) rotate(ctx context.Context, g cluster.Grant, _ *struct{}) (*reply[wire.Keys], error) {
	err := s.Node.RotateGossip(ctx, g.Actor)
	for began := time.Now(); err == nil && ctx.Err() == nil && len(s.keys(true).Behind) > 0 && time.Since(began) < 3*s.Settings.Grace; {
		time.Sleep(50 * time.Millisecond)
	}
	return ok(s.keys(false)), err
}

type backupInput struct {
	NoLogs bool `query:"no_logs" doc:"Leave out this host's logs of runs."`
}

func (s *Server) backup(ctx context.Context, _ cluster.Grant, in *backupInput) (*huma.StreamResponse, error) {
	if s.Store.CatchUp(ctx); s.Store.Fleet().Epoch == 0 {
		return nil, board.Errorf(board.LedgerUnavailable, "this host has yet to copy the ledger").Try("muster status, or ask another host")
	}
	for _, v := range s.Store.Volumes() {
		_, _ = s.Store.Shelf.Get(v.Sum) // which sets a damaged one aside
	}
	_ = s.Archivist.Fetch(ctx) // the manifest counts what is missing
	snapshot, err := backup.Take(s.Node, s.Store, s.Settings.DataDir)
	if err != nil {
		return nil, board.Errorf(board.HostFault, "the replica cannot be copied: %v", err).Try("free some space on this host, or ask another")
	}
	return download("application/zip", func(w http.ResponseWriter) error {
		defer snapshot.Close()
		return snapshot.Write(w, !in.NoLogs)
	}), nil
}

package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"muster/cluster"
	"muster/internal/runner"
)

const (
	logsPath = "/peer/v1/logs/"
	logPiece = 256 << 10
)

// PeerHandler serves a worker's peer port: enrolment to a host with an
// invitation, and run output, checkpoints and the ledger to hosts of the fleet.
func (s *Server) PeerHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+cluster.JoinPath, s.Node.ServeJoin)
	mux.HandleFunc("GET "+logsPath+"{run}", func(w http.ResponseWriter, r *http.Request) {
		if _, err := s.Node.Admit(*r.TLS); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		offset, _ := strconv.ParseInt(r.URL.Query().Get("offset"), 10, 64)
		data, err := s.readOwnLog(filepath.Base(r.PathValue("run")), offset)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(data)
	})
	s.Desk.Checkpoints.Serve(mux)
	s.Authority.Serve(mux)
	s.Trackers.Serve(mux)
	return mux
}

// readLog returns a piece of a run's output from the host that ran it, or nothing at its end.
func (s *Server) readLog(ctx context.Context, host, run string, offset int64) ([]byte, error) {
	if host == s.Node.Name {
		return s.readOwnLog(run, offset)
	}
	h := s.Store.Host(host)
	if h == nil || !h.Booted() {
		return nil, errors.New("it is down")
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	address := fmt.Sprintf("https://%s%s%s?offset=%d", h.ID(), logsPath, url.PathEscape(run), offset)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := s.peers.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, logPiece))
}

func (s *Server) readOwnLog(run string, offset int64) ([]byte, error) {
	file, err := os.Open(runner.LogPath(s.Settings.DataDir, run))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // it has written nothing
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, offset, logPiece))
}

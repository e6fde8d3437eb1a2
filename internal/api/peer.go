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

	"muster/internal/runner"
	"muster/ownership"
)

const logPiece = 256 << 10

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

// readLog returns a piece of a run's output from the host that ran it, or nothing at its end.
func (s *Server) readLog(ctx context.Context, host, run string, offset int64) ([]byte, error) {
	// A restore brings the logs of a host that may have had another name.
	if _, err := os.Stat(runner.LogPath(s.Settings.DataDir, run)); err == nil || host == s.Node.Name {
		return s.readOwnLog(run, offset)
	} else if h := s.Store.Host(host); h == nil || !h.Booted() {
		return nil, errors.New("it is down")
	}
	return s.Node.Ask(ctx, 3*time.Second, host, fmt.Sprintf("GET logs/%s?offset=%d", url.PathEscape(run), offset), nil)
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

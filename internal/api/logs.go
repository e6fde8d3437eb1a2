package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/runner"
	"muster/ownership"
)

const (
	// logPoll is how often a followed log is read again.
	logPoll  = 50 * time.Millisecond
	logPiece = 256 << 10
)

type logsInput struct {
	TicketPath
	Follow bool `query:"follow" doc:"Go on, across retries and failover, until the ticket is finished or blocked."`
}

func (s *Server) logs(ctx context.Context, g cluster.Grant, in *logsInput) (*huma.StreamResponse, error) {
	s.Store.Freshen(ctx)
	t, err := s.find(ctx, in.Key)
	if err = cmp.Or(err, s.mayRead(g, t)); err != nil {
		return nil, err
	}
	return stream(func(out lines[wire.Output]) error {
		return (&logReader{Server: s, out: out, follow: in.Follow}).read(ctx, t.Key)
	}), nil
}

// logReader reads a ticket's runs one after another, each from the host that ran it.
type logReader struct {
	*Server
	out    lines[wire.Output]
	follow bool

	finished, begun ownership.Generation
	offset          int64
}

func (l *logReader) read(ctx context.Context, key board.Key) error {
	for {
		t, err := l.Store.Ticket(key)
		if err != nil {
			return err
		}
		idle := true
		if i := slices.IndexFunc(t.Runs, func(r board.Run) bool { return r.Generation > l.finished }); i >= 0 {
			if idle, err = l.step(ctx, t, t.Runs[i]); err != nil {
				return err
			}
		} else if !l.follow || t.Status.Finished() || t.Status == board.Blocked || !t.Automatic() {
			return nil
		}
		if err := l.out.flush(); err != nil {
			return err
		}
		if idle {
			select {
			case <-time.After(logPoll):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

// step sends the next piece of a run, and reports whether there is none yet.
func (l *logReader) step(ctx context.Context, t *board.Ticket, run board.Run) (idle bool, err error) {
	piece := wire.Output{Generation: int(run.Generation), Host: run.Host}
	if l.begun != run.Generation {
		l.begun, l.offset, piece.Note = run.Generation, 0, "started"
		return false, l.out.send(piece)
	}
	ended := run.Outcome != ""
	data, err := l.readLog(ctx, run.Host, runner.RunName(t, run.Generation), l.offset)
	if whole := wholeRunes(data); len(whole) > 0 || !ended {
		data = whole
	}
	switch {
	case len(data) > 0:
		l.offset += int64(len(data))
		if utf8.Valid(data) {
			piece.Text = string(data)
		} else {
			piece.Data = data
		}
		return false, l.out.send(piece)
	case !ended && l.follow:
		return true, nil
	case ended:
		piece.Note = fmt.Sprintf("%s: %s", run.Outcome, run.Detail)
	default:
		piece.Note = "still running"
	}
	l.finished = run.Generation
	if err != nil {
		piece.Note += fmt.Sprintf(" (its whole log is kept on %s, which cannot be reached now)", run.Host)
	}
	return false, l.out.send(piece)
}

// wholeRunes leaves a character that is cut in two for the next read.
func wholeRunes(data []byte) []byte {
	for i := len(data) - 1; i >= max(0, len(data)-utf8.UTFMax); i-- {
		if utf8.RuneStart(data[i]) {
			if !utf8.FullRune(data[i:]) {
				return data[:i]
			}
			break
		}
	}
	return data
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

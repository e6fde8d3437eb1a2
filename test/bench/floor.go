package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// launcher runs each command as soon as it has a slot, and stores nothing.
type launcher struct{ running errgroup.Group }

func newLauncher() *launcher {
	l := new(launcher)
	l.running.SetLimit(slots)
	return l
}

func noQueue(context.Context, *fleet) (queue, func(), error) { return newLauncher(), nil, nil }

func (l *launcher) add(ctx context.Context, _ int, command string) error {
	l.running.Go(exec.CommandContext(context.WithoutCancel(ctx), "/bin/sh", "-c", command).Run)
	return nil
}

func (l *launcher) drain(context.Context) error { return l.running.Wait() }

// leastQueue takes a command over HTTP, flushes it, and starts it. It is in its caller's process, and records no claim or result.
type leastQueue struct {
	*launcher
	server *httptest.Server
	log    *os.File

	written  atomic.Int64
	flushing sync.Mutex
	flushed  int64
}

func startLeast(_ context.Context, f *fleet) (queue, func(), error) {
	log, err := os.Create(filepath.Join(f.dir, "flushed"))
	if err != nil {
		return nil, nil, err
	}
	q := &leastQueue{launcher: newLauncher(), log: log}
	q.server = httptest.NewServer(q)
	q.server.Client().Transport = &http.Transport{MaxIdleConnsPerHost: slots}
	_, err = log.Write(make([]byte, 4096)) // as a log's space is allocated ahead
	return q, func() {
		q.server.Close()
		_ = log.Close()
	}, err
}

func (q *leastQueue) add(ctx context.Context, _ int, command string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, q.server.URL, strings.NewReader(command))
	if err != nil {
		return err
	}
	response, err := q.server.Client().Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

func (q *leastQueue) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	command, err := io.ReadAll(r.Body)
	if err = errors.Join(err, q.keep(command)); err != nil {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	_ = q.launcher.add(r.Context(), 0, string(command)) // drain reports a failure
}

// keep shares one flush among the callers that are waiting for it.
func (q *leastQueue) keep(command []byte) error {
	if _, err := q.log.WriteAt(command, 0); err != nil {
		return err
	}
	own := q.written.Add(1)
	q.flushing.Lock()
	defer q.flushing.Unlock()
	if q.flushed >= own {
		return nil
	}
	upTo := q.written.Load()
	err := syscall.Fdatasync(int(q.log.Fd()))
	if err == nil {
		q.flushed = upTo
	}
	return err
}

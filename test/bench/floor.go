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

// floor shows what the machine allows: the same commands with no queue at all, and with the least that could be called one.
func floor(ctx context.Context, f *fleet) error {
	f.kill()
	none := newStarter()
	if err := f.measure(ctx, "For scale, no queue", none, new(figures), 600, batch); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(f.dir, "flushed"))
	if err != nil {
		return err
	}
	defer log.Close()
	if _, err := log.Write(make([]byte, 4096)); err != nil { // as a log's space is allocated ahead
		return err
	}
	least := &leastQueue{starter: newStarter(), log: log}
	least.server = httptest.NewServer(least)
	defer least.server.Close()
	least.server.Client().Transport = &http.Transport{MaxIdleConnsPerHost: slots}
	return f.measure(ctx, "For scale, the least queue", least, new(figures), 600, batch)
}

// starter runs each command as soon as it has a slot, and stores nothing.
type starter struct{ running *errgroup.Group }

func newStarter() starter {
	s := starter{new(errgroup.Group)}
	s.running.SetLimit(slots)
	return s
}

func (s starter) add(ctx context.Context, _ int, command string) error {
	s.running.Go(exec.CommandContext(context.WithoutCancel(ctx), "/bin/sh", "-c", command).Run)
	return nil
}

func (s starter) drain(context.Context) error { return s.running.Wait() }

// leastQueue takes a command over HTTP, flushes it, and starts it. It is in its caller's process, and records no claim or result.
type leastQueue struct {
	starter
	server *httptest.Server
	log    *os.File

	written  atomic.Int64
	flushing sync.Mutex
	flushed  int64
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
	_ = q.starter.add(r.Context(), 0, string(command)) // drain reports a failure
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

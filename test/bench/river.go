package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

const (
	// riverWorker is the argument that makes this program River's worker.
	riverWorker = "river-worker"
	database    = "postgres://bench@127.0.0.1:5432/postgres?sslmode=disable&pool_max_conns=24"
	// fetchCooldown is River's least. Its default, of 100 ms, would cap it at 240 jobs a second.
	fetchCooldown = time.Millisecond
	// fetchPoll spares the last job of a batch, whose notice may be dropped, the default wait of a second.
	fetchPoll = 50 * time.Millisecond
)

// job is River's ticket.
type job struct{ Command string }

func (job) Kind() string { return "sh" }

// riverQueue is a caller of River's. Its worker is another process, as Muster's daemon is.
type riverQueue struct {
	pool   *pgxpool.Pool
	insert func(context.Context, job) error
}

// startRiver runs PostgreSQL on its defaults, which flush each commit.
func startRiver(ctx context.Context, f *fleet) (queue, func(), error) {
	nobody, dir := &syscall.Credential{Uid: 65534, Gid: 65534}, filepath.Join(f.dir, "river") // PostgreSQL refuses root
	if err := errors.Join(os.Mkdir(dir, 0o700), os.Chown(dir, int(nobody.Uid), int(nobody.Gid))); err != nil {
		return nil, nil, err
	}
	postgres, err := serve(ctx, dir, nobody, "sh", "-c", `initdb -U bench data && exec postgres -D data -k ""`)
	if err != nil {
		return nil, nil, err
	}
	stop := func() { postgres.stop(syscall.SIGINT) }
	q, err := openRiver(ctx)
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(dir, "log"))
		return nil, stop, fmt.Errorf("%w\n%s", err, log)
	}
	worker, err := serve(ctx, dir, nil, os.Args[0], riverWorker)
	if err != nil {
		return nil, stop, err
	}
	return q, func() {
		worker.stop(syscall.SIGKILL)
		q.pool.Close()
		stop()
	}, nil
}

func openRiver(ctx context.Context) (*riverQueue, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	pool, err := pgxpool.New(context.WithoutCancel(ctx), database)
	if err != nil {
		return nil, err
	} else if err := poll(ctx, 100*time.Millisecond, func() (bool, error) { return true, pool.Ping(ctx) }); err != nil {
		return nil, err
	}
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), nil)
	if err != nil {
		return nil, err
	} else if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{FetchCooldown: fetchCooldown})
	return &riverQueue{pool, func(ctx context.Context, j job) error {
		_, err := client.Insert(ctx, j, nil)
		return err
	}}, err
}

func (q *riverQueue) add(ctx context.Context, _ int, command string) error {
	return q.insert(ctx, job{command})
}

func (q *riverQueue) drain(ctx context.Context) error {
	return poll(ctx, 25*time.Millisecond, func() (drained bool, err error) {
		err = q.pool.QueryRow(ctx, `select not exists (select from river_job where state in ('available', 'running', 'retryable', 'discarded'))`).Scan(&drained)
		return drained, err
	})
}

// workRiver runs jobs until it is killed. Unlike Muster it keeps no output, and looks for no stray processes.
func workRiver(ctx context.Context) error {
	pool, err := pgxpool.New(ctx, database)
	if err != nil {
		return err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, j *river.Job[job]) error {
		return exec.CommandContext(ctx, "/bin/sh", "-c", j.Args.Command).Run()
	}))
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		FetchCooldown: fetchCooldown, FetchPollInterval: fetchPoll, Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: slots}},
	})
	if err != nil {
		return err
	} else if err := client.Start(ctx); err != nil {
		return err
	}
	<-client.Stopped()
	return nil
}

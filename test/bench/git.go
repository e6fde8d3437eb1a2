package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"muster/internal/board"
	"muster/test/remote"
)

// onGit replaces the fleet with two hosts on a git ledger, whose every push takes 1.5 s longer.
func (f *fleet) onGit(ctx context.Context) (*remote.Remote, error) {
	r, err := remote.Serve(ctx, filepath.Join(f.dir, "ledger.git"))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, r.Close)
	r.Delay.Store(int64(1500 * time.Millisecond))
	return r, f.start(ctx, []string{"laptop", "mini"}, "--ledger", "git+"+r.URL)
}

func gitTraffic(ctx context.Context, f *fleet) error {
	const rest, idle = 30 * time.Second, 2 * time.Minute
	r, err := f.onGit(ctx)
	if err != nil {
		return err
	}
	count := func(work func() error) (pushes, fetches float64, took time.Duration) {
		time.Sleep(rest) // for the pace to have its turns back
		p, q, began := len(r.Pushes()), r.Fetches.Load(), time.Now()
		if err == nil {
			err = work()
		}
		return float64(len(r.Pushes()) - p), float64(r.Fetches.Load() - q), time.Since(began)
	}
	pushes, fetches, _ := count(func() error { time.Sleep(idle); return nil })
	row("A git ledger, in an idle hour", fmt.Sprintf("%.0f pushes, %.0f fetches", pushes*float64(time.Hour/idle), fetches*float64(time.Hour/idle)))
	paced, raced := len(r.Pushes()), r.Raced.Load()
	for _, c := range []struct {
		name  string
		count int
		file  func() error
	}{
		{"One ticket", 1, func() error { _, _, err := f.http[0].Add(ctx, board.Draft{Title: "one", Run: "true"}); return err }},
		{"One ticket with a review", 1, func() error {
			_, _, err := f.http[0].Add(ctx, board.Draft{Title: "one", Run: "true", Review: "echo VERDICT: APPROVE"})
			return err
		}},
		{"48 imported tickets", 48, func() error {
			_, err := f.http[0].Import(ctx, strings.NewReader(strings.Repeat(finishedRow, 48)))
			return err
		}},
	} {
		pushes, fetches, took := count(func() error {
			if err := c.file(); err != nil {
				return err
			}
			return f.drain(ctx)
		})
		row(c.name+" on a git ledger", fmt.Sprintf("%.2f pushes and %.2f fetches each, %s in all", pushes/float64(c.count), fetches/float64(c.count), ms(took)))
	}
	times, most := r.Pushes()[paced:], 0
	for i, at := range times {
		within, _ := slices.BinarySearchFunc(times, at.Add(time.Minute), time.Time.Compare)
		most = max(most, within-i)
	}
	row("The most pushes in any minute of those", fmt.Sprintf("%d; %d of all %d lost a race", most, r.Raced.Load()-raced, len(times)))
	return err
}

func gitFailover(ctx context.Context, f *fleet) error {
	if _, err := f.onGit(ctx); err != nil {
		return err
	}
	if _, _, err := f.http[0].Add(ctx, board.Draft{Title: "long", Run: f.announce() + "; sleep 600"}); err != nil {
		return err
	}
	victim, err := f.started()
	if err != nil {
		return err
	}
	began := time.Now()
	victim.Stop(syscall.SIGKILL)
	_, err = f.started()
	row("kill -9 to restart elsewhere, on a git ledger", ms(time.Since(began)))
	return err
}

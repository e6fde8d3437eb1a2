package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"muster/internal/board"
	"muster/internal/daemon/child"
)

func pickup(ctx context.Context, f *fleet) error {
	times, err := collect(600, func(i int) (time.Duration, error) {
		time.Sleep(20 * time.Millisecond) // each request finds the fleet idle
		began := time.Now()
		if _, _, err := f.http[i%3].Add(ctx, board.Draft{Title: "pickup", Run: f.announce()}); err != nil {
			return 0, err
		}
		_, err := f.started()
		return time.Since(began), err
	})
	if err != nil {
		return err
	}
	row("Request to process start", fmt.Sprintf("p50 %s, p99 %s", ms(times.at(50)), ms(times.at(99))))
	return nil
}

const batch = 6000

func throughput(ctx context.Context, f *fleet) error {
	const callers = 24
	return f.rate(ctx, "Tickets a second, each filed by its own request", func() error {
		var group errgroup.Group
		for caller := range callers {
			group.Go(func() (err error) {
				for n := 0; n < batch/callers && err == nil; n++ {
					_, _, err = f.http[caller%3].Add(ctx, board.Draft{Title: "throughput", Run: "true"})
				}
				return err
			})
		}
		return group.Wait()
	})
}

func imported(ctx context.Context, f *fleet) error {
	return f.rate(ctx, "Tickets a second, filed by one import", func() error {
		_, err := f.http[0].Import(ctx, strings.NewReader("title,run\n"+strings.Repeat("throughput,true\n", batch)))
		return err
	})
}

// rate times a batch from its first request until its last ticket is done.
func (f *fleet) rate(ctx context.Context, measure string, file func() error) error {
	times, err := repeat(3, func(int) error {
		if err := file(); err != nil {
			return err
		}
		return f.drain(ctx)
	})
	if err == nil {
		row(measure, times.rates())
	}
	return err
}

func (s sample) rates() string {
	rate := func(percentile int) float64 { return batch / s.at(percentile).Seconds() }
	return fmt.Sprintf("%.0f (from %.0f to %.0f)", rate(50), rate(100), rate(0))
}

// processes shows the ceiling on any rate: starting the same commands with no Muster at all.
func processes(ctx context.Context, _ *fleet) error {
	times, err := repeat(3, func(int) error {
		var group errgroup.Group
		group.SetLimit(24)
		for range batch {
			group.Go(exec.CommandContext(ctx, "/bin/sh", "-c", "true").Run)
		}
		return group.Wait()
	})
	if err == nil {
		row("For scale: `sh -c true` a second, with nothing else", times.rates())
	}
	return err
}

func failover(ctx context.Context, f *fleet) error {
	return interruptions(ctx, f, syscall.SIGKILL, "kill -9 to restart elsewhere")
}

func handover(ctx context.Context, f *fleet) error {
	return interruptions(ctx, f, syscall.SIGTERM, "Clean stop to restart elsewhere")
}

// interruptions signals each host in turn under a run, in a new fleet each
// time. The first host founded the fleet, and so leads its ledger.
func interruptions(ctx context.Context, outer *fleet, signal syscall.Signal, measure string) error {
	for _, h := range outer.hosts {
		h.Stop(syscall.SIGKILL)
	}
	times, err := collect(9, func(i int) (took time.Duration, err error) {
		err = withFleet(ctx, outer.binary, filepath.Join(outer.dir, strconv.Itoa(i)), func(ctx context.Context, f *fleet) error {
			took, err = f.interrupt(ctx, f.hosts[i%3], signal)
			return err
		})
		return took, err
	})
	if err != nil {
		return err
	}
	row(measure, fmt.Sprintf("p50 %s, worst %s", ms(times.at(50)), ms(times.at(100))))
	return nil
}

func (f *fleet) interrupt(ctx context.Context, victim *child.Daemon, signal syscall.Signal) (time.Duration, error) {
	for {
		t, _, err := f.http[0].Add(ctx, board.Draft{Title: "long", Run: f.announce() + "; sleep 600"})
		if err != nil {
			return 0, err
		}
		if on, err := f.started(); err != nil {
			return 0, err
		} else if on == victim {
			break
		}
		if _, err := f.http[0].Cancel(ctx, t.Key); err != nil {
			return 0, err
		}
	}
	time.Sleep(2 * time.Second)
	began := time.Now()
	victim.Signal(signal)
	_, err := f.started()
	return time.Since(began), err
}

package main

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	"muster/internal/board"
	"muster/internal/daemon/child"
)

// A rate is the median of so many rounds of a batch.
const rounds, batch = 3, 6000

func imported(ctx context.Context, f *fleet) error {
	times, err := repeat(rounds, func(int) error {
		if _, err := f.http[0].Import(ctx, strings.NewReader("title,run\n"+strings.Repeat("throughput,true\n", batch))); err != nil {
			return err
		}
		return f.drain(ctx)
	})
	if err == nil {
		rate("Tickets a second, filed by one import", batch, times)
	}
	return err
}

// rates are so many a second.
type rates struct{ median, least, most float64 }

// rate reports the times of some batches, each from its first request until its last ticket was done.
func rate(measure string, batch int, times sample) rates {
	at := func(percentile int) float64 { return float64(batch) / times.at(percentile).Seconds() }
	r := rates{at(50), at(100), at(0)}
	row(measure, fmt.Sprintf("%.0f (from %.0f to %.0f), in batches of %d", r.median, r.least, r.most, batch))
	return r
}

func failover(ctx context.Context, f *fleet) error {
	_, err := f.interruptions(ctx, syscall.SIGKILL, "kill -9 to restart elsewhere")
	return err
}

func handover(ctx context.Context, f *fleet) error {
	_, err := f.interruptions(ctx, syscall.SIGTERM, "Clean stop to restart elsewhere")
	return err
}

// interruptions signals each host in turn under a run, in a new fleet each
// time. The first host founded the fleet, and so leads its ledger.
func (f *fleet) interruptions(ctx context.Context, signal syscall.Signal, measure string) (sample, error) {
	defer f.kill()
	times, err := collect(9, func(i int) (time.Duration, error) {
		if err := f.start(ctx, trio); err != nil {
			return 0, err
		}
		return f.interrupt(ctx, f.hosts[i%3], signal)
	})
	if err == nil {
		row(measure, times.spread())
	}
	return times, err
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

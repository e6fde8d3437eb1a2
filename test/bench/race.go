package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// slots is how many commands each contender may run at once, and how many callers file them.
const slots = 24

// queue is a contender: something that runs commands with sh -c.
type queue interface {
	add(ctx context.Context, caller int, command string) error
	// drain returns once every command has run, and that has been recorded.
	drain(ctx context.Context) error
}

// figures are what is measured of each contender.
type figures struct {
	pickup, failover sample
	rate             rates
	memory           float64 // MiB
}

// starter starts a queue. Its stop must be called, even after an error, unless it is nil.
type starter func(context.Context, *fleet) (q queue, stop func(), err error)

// entry is a contender that has yet to start.
type entry struct {
	name  string
	start starter
	into  *figures
}

// contender is one that has.
type contender struct {
	queue
	name string
	into *figures
}

func oneHost(ctx context.Context, f *fleet) (queue, func(), error) {
	own := &fleet{binary: f.binary, dir: filepath.Join(f.dir, "one")}
	return own, own.kill, errors.Join(os.Mkdir(own.dir, 0o700), own.start(ctx, []string{"a"}, "--slots", fmt.Sprint(slots)))
}

func threeHosts(ctx context.Context, f *fleet) (queue, func(), error) {
	return f, f.kill, f.start(ctx, trio)
}

// alone makes a benchmark of one contender.
func alone(name string, start starter) func(context.Context, *fleet) error {
	return func(ctx context.Context, f *fleet) error { return f.race(ctx, entry{name, start, new(figures)}) }
}

// race starts some contenders, and measures them.
func (f *fleet) race(ctx context.Context, entries ...entry) error {
	f.kill()
	var field []contender
	for _, e := range entries {
		q, stop, err := e.start(ctx, f)
		if stop != nil {
			defer stop()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", e.name, err)
		}
		field = append(field, contender{q, e.name, e.into})
	}
	return f.measure(ctx, 600, batch, field...)
}

// measure times so many lone requests, and then batches of so many. The contenders
// take turns at each, since the machine's speed drifts by more than they differ.
func (f *fleet) measure(ctx context.Context, requests, batch int, field ...contender) error {
	pickups, err := inTurns(field, requests, func(c contender, i int) (time.Duration, error) {
		return f.pickup(func() error { return c.add(ctx, i, f.announce()) })
	})
	if err != nil {
		return err
	}
	batches, err := inTurns(field, rounds, func(c contender, _ int) (time.Duration, error) {
		syscall.Sync() // what the last batch left to write is not this one's
		began := time.Now()
		err := flood(ctx, c, batch)
		return time.Since(began), err
	})
	if err != nil {
		return err
	}
	for i, c := range field {
		c.into.pickup = pickups[i]
		row(c.name+": request to process start", fmt.Sprintf("p50 %s, p99 %s, of %d", ms(pickups[i].at(50)), ms(pickups[i].at(99)), requests))
		c.into.rate = rate(c.name+": tickets a second, each filed by its own request", batch, batches[i])
	}
	return nil
}

// inTurns gathers the times that n trials of each contender report.
func inTurns(field []contender, n int, trial func(c contender, i int) (time.Duration, error)) ([]sample, error) {
	times := make([]sample, len(field))
	for i := range n {
		for _, at := range rand.Perm(len(field)) { // so that none always inherits the same one's leavings
			took, err := trial(field[at], i)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", field[at].name, err)
			}
			times[at] = append(times[at], took)
		}
	}
	for _, s := range times {
		slices.Sort(s)
	}
	return times, nil
}

// pickup times a request until its command has announced itself.
func (f *fleet) pickup(request func() error) (time.Duration, error) {
	time.Sleep(20 * time.Millisecond) // each finds the machine idle
	began := time.Now()
	if err := request(); err != nil {
		return 0, err
	}
	_, err := f.lines.ReadString('\n')
	return time.Since(began), err
}

// flood has the callers file a batch between them, and waits until it is done.
func flood(ctx context.Context, q queue, batch int) error {
	var group errgroup.Group
	for caller := range slots {
		group.Go(func() (err error) {
			for n := 0; n < batch/slots && err == nil; n++ {
				err = q.add(ctx, caller, "true")
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return q.drain(ctx)
}

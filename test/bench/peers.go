package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// slots is how many commands each contender may run at once, and how many callers file them.
const slots = 24

// queue is a contender: something that runs commands with sh -c, and keeps each on disk before it acknowledges it.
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

// peers gives Muster, River and Nomad the same work, one after another, and draws the chart.
func peers(ctx context.Context, f *fleet) error {
	var one, three, river, nomad figures
	for _, step := range []func() error{
		func() error { return f.measureThree(ctx, &three) },
		func() error { return f.measureOne(ctx, &one) },
		func() error { return f.measureRiver(ctx, &river) },
		func() error { return f.measureNomad(ctx, &nomad) },
		func() (err error) { three.memory, err = f.restingMemory(ctx); return err },
		func() (err error) {
			three.failover, err = f.interruptions(ctx, syscall.SIGKILL, "Muster: kill -9 to restart elsewhere")
			return err
		},
		func() error { return floor(ctx, f) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	millis := func(s sample) float64 { return s.at(50).Seconds() * 1000 }
	return draw(*chartFile, []panel{
		{"Request to process start, p50, in ms (less is better)", []bar{{"Muster, one host", millis(one.pickup)}, {"Muster, three hosts", millis(three.pickup)}, {"River", millis(river.pickup)}, {"Nomad", millis(nomad.pickup)}}},
		{"Tickets a second (more is better)", []bar{{"Muster, one host", one.rate.median}, {"Muster, three hosts", three.rate.median}, {"River", river.rate.median}, {"Nomad", nomad.rate.median}}},
		{"kill -9 to restart elsewhere, on defaults, p50, in seconds (less is better)", []bar{{"Muster", three.failover.at(50).Seconds()}, {"Nomad", nomad.failover.at(50).Seconds()}}},
		{"An idle worker, in MiB (less is better)", []bar{{"Muster", three.memory}, {"Nomad", nomad.memory}}},
	})
}

func (f *fleet) measureOne(ctx context.Context, into *figures) error {
	defer f.kill()
	if err := f.start(ctx, []string{"a"}, "--slots", fmt.Sprint(slots)); err != nil {
		return err
	}
	return f.measure(ctx, "Muster, one host", f, into, 600, batch)
}

func (f *fleet) measureThree(ctx context.Context, into *figures) error {
	return f.measure(ctx, "Muster, three hosts", f, into, 600, batch)
}

// alone makes a benchmark of one contender.
func alone(measure func(*fleet, context.Context, *figures) error) func(context.Context, *fleet) error {
	return func(ctx context.Context, f *fleet) error { return measure(f, ctx, new(figures)) }
}

// measure times so many lone requests, and then batches of so many.
func (f *fleet) measure(ctx context.Context, name string, q queue, into *figures, requests, batch int) (err error) {
	into.pickup, err = f.pickup(name+": request to process start", requests, func(i int) error { return q.add(ctx, i, f.announce()) })
	if err != nil {
		return err
	}
	into.rate, err = rate(name+": tickets a second, each filed by its own request", batch, func() error {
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
	})
	return err
}

// pickup times requests, each until its command has announced itself.
func (f *fleet) pickup(measure string, requests int, request func(i int) error) (sample, error) {
	times, err := collect(requests, func(i int) (time.Duration, error) {
		time.Sleep(20 * time.Millisecond) // each finds the machine idle
		began := time.Now()
		if err := request(i); err != nil {
			return 0, err
		}
		_, err := f.lines.ReadString('\n')
		return time.Since(began), err
	})
	if err == nil {
		row(measure, fmt.Sprintf("p50 %s, p99 %s, of %d", ms(times.at(50)), ms(times.at(99)), requests))
	}
	return times, err
}

// server is a peer's process. Its home is a scratch directory, and its log is there.
type server struct{ *exec.Cmd }

func serve(ctx context.Context, dir string, as *syscall.Credential, args ...string) (server, error) {
	log, err := os.OpenFile(filepath.Join(dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return server{}, err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: as}
	return server{cmd}, cmd.Start()
}

func (s server) stop(signal syscall.Signal) {
	_ = s.Process.Signal(signal)
	_ = s.Wait()
}

// poll asks until the answer is yes. An error counts as no, for as long as ctx lasts.
func poll(ctx context.Context, every time.Duration, holds func() (bool, error)) error {
	for ; ; time.Sleep(every) {
		if yes, err := holds(); yes && err == nil {
			return nil
		} else if ctx.Err() != nil {
			return fmt.Errorf("%w; the last error: %w", ctx.Err(), err)
		}
	}
}

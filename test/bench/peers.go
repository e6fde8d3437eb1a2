package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// peers gives Muster, River and Nomad the same work, and draws the chart. Nomad, which is far slower, has the machine to itself.
func peers(ctx context.Context, f *fleet) error {
	var one, three, river, nomad figures
	var worker float64 // MiB, for one that does not vote
	for _, step := range []func() error{
		func() error {
			return f.race(ctx, entry{"Muster, one host", oneHost, &one}, entry{"Muster, three hosts", threeHosts, &three}, entry{"River", startRiver, &river},
				entry{"For scale, no queue", noQueue, new(figures)}, entry{"For scale, the least queue", startLeast, new(figures)})
		},
		func() error { return f.measureNomad(ctx, &nomad) },
		func() (err error) { three.memory, worker, err = f.restingMemory(ctx); return err },
		func() (err error) {
			three.failover, err = f.interruptions(ctx, syscall.SIGKILL, "Muster: kill -9 to restart elsewhere")
			return err
		},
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
		{"An idle host, in MiB (less is better)", []bar{{"Muster, a worker", worker}, {"Muster, a voter", three.memory}, {"Nomad, a client", nomad.memory}}},
	})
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

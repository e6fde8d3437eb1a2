// Command bench measures real fleets on this machine, and prints the table in docs/performance.md.
//
//	go run ./test/bench [NAME]...
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"muster/internal/daemon/child"
)

var benchmarks = []struct {
	name string
	run  func(context.Context, *fleet) error
}{
	{"memory", memory}, {"pickup", pickup}, {"throughput", throughput}, {"imported", imported}, {"processes", processes},
	{"failover", failover}, {"handover", handover}, {"landing", landing}, {"import", importing}, {"commands", commands}, {"board", largeBoard}, {"burst", burst},
	{"git", gitTraffic}, {"git-failover", gitFailover}, {"few-issues", fewIssues}, {"many-issues", manyIssues}, {"soak", soak}, {"page", page},
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(only []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "muster-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "muster")
	if err := child.Build(ctx, binary); err != nil {
		return err
	}
	flush, err := flushTime(dir)
	if err != nil {
		return err
	}
	fmt.Printf("%d cores, %s/%s, %s. A 4 KiB write and flush in %s takes %s.\n\n| Measure | Result |\n|---|---|\n",
		runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), os.TempDir(), ms(flush))
	for _, b := range benchmarks {
		if len(only) > 0 && !slices.Contains(only, b.name) {
			continue
		}
		if err := withFleet(ctx, binary, filepath.Join(dir, b.name), b.run); err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
	}
	return nil
}

func flushTime(dir string) (time.Duration, error) {
	file, err := os.Create(filepath.Join(dir, "flush"))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	times, err := repeat(500, func(int) error {
		if _, err := file.Write(make([]byte, 4096)); err != nil {
			return err
		}
		return file.Sync()
	})
	return times.at(50), err
}

// sample is a set of times, in order.
type sample []time.Duration

// repeat times each of n calls.
func repeat(n int, call func(i int) error) (sample, error) {
	return collect(n, func(i int) (time.Duration, error) {
		began := time.Now()
		err := call(i)
		return time.Since(began), err
	})
}

// collect gathers the times that n trials report.
func collect(n int, trial func(i int) (time.Duration, error)) (s sample, err error) {
	for i := 0; i < n && err == nil; i++ {
		var took time.Duration
		took, err = trial(i)
		s = append(s, took)
	}
	slices.Sort(s)
	return s, err
}

func (s sample) at(percentile int) time.Duration { return s[min(len(s)-1, len(s)*percentile/100)] }

func ms(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return fmt.Sprintf("%.3g ms", float64(d.Microseconds())/1000)
}

func row(measure, result string) { fmt.Printf("| %s | %s |\n", measure, result) }

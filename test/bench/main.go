// Command bench measures real fleets and their peers on this machine, and prints the figures in docs/performance.md.
// It is a module of its own, so that the product does not depend on its peers.
//
//	go run -C test/bench . [-chart FILE] [NAME]...
//
// It needs Linux and root, since it runs everything in namespaces of its own, which have only loopback.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"muster/internal/daemon/child"
)

type benchmark struct {
	name string
	run  func(context.Context, *fleet) error
}

var benchmarks = []benchmark{
	{"peers", peers}, {"owners", owners}, {"balance", balance}, {"crowd", crowd}, {"steady", steady},
	{"one", alone("Muster, one host", oneHost)}, {"three", alone("Muster, three hosts", threeHosts)}, {"river", alone("River", startRiver)},
	{"nomad", func(ctx context.Context, f *fleet) error { return f.measureNomad(ctx, new(figures)) }}, {"memory", memory}, {"imported", imported},
	{"failover", failover}, {"handover", handover}, {"landing", landing}, {"import", importing}, {"reviews", smallBoard}, {"board", largeBoard}, {"burst", burst},
	{"git", gitTraffic}, {"git-failover", gitFailover}, {"few-issues", fewIssues}, {"many-issues", manyIssues}, {"soak", soak}, {"page", page}, {"interfaces", interfaces},
}

var (
	chartFile = flag.String("chart", "", "where to draw the figures of the peers, as SVG")
	built     = flag.String("built", "", "the directory that holds the binary, once this program is in its namespaces")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	var err error
	switch {
	case flag.Arg(0) == riverWorker:
		err = workRiver(ctx)
	case *built == "":
		err = isolate(ctx)
	default:
		err = run(ctx, *built, flag.Args())
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// isolate builds Muster, and runs this program again where nothing can reach a network or outlive it.
func isolate(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "muster-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := errors.Join(os.Chmod(dir, 0o711), child.Build(ctx, filepath.Join(dir, "muster"))); err != nil {
		return err
	}
	// The shell stays, to reap orphans.
	args := []string{"--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c", `ip link set lo up && "$@"; exit`, "sh", os.Args[0], "-built", dir}
	cmd := exec.CommandContext(ctx, "unshare", append(args, os.Args[1:]...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

func run(ctx context.Context, dir string, only []string) error {
	for _, name := range only {
		if !slices.ContainsFunc(benchmarks, func(b benchmark) bool { return b.name == name }) {
			return fmt.Errorf("no benchmark is named %q; main.go lists them", name)
		}
	}
	binary := filepath.Join(dir, "muster")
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
		began, before := time.Now(), stolen()
		if err := withFleet(ctx, binary, filepath.Join(dir, b.name), b.run); err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
		if share := float64(stolen()-before) / float64(time.Since(began)) / float64(runtime.NumCPU()); share >= 0.01 {
			row("Of the cores' time during "+b.name+", taken by the hypervisor", fmt.Sprintf("%.0f%%", 100*share))
		}
	}
	return nil
}

// stolen returns how long the cores have waited for a hypervisor, which spoils a figure with no other sign.
func stolen() time.Duration {
	const column, tick = 8, 10 * time.Millisecond
	stat, _ := os.ReadFile("/proc/stat")
	ticks, _ := strconv.Atoi(strings.Fields(string(stat))[column])
	return time.Duration(ticks) * tick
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

func (s sample) spread() string { return fmt.Sprintf("p50 %s, worst %s", ms(s.at(50)), ms(s.at(100))) }

func ms(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return fmt.Sprintf("%.3g ms", float64(d.Microseconds())/1000)
}

func row(measure, result string) { fmt.Printf("| %s | %s |\n", measure, result) }

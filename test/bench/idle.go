package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An idle host is watched for a while, after a rest.
const rest, window = 15 * time.Second, time.Minute

func memory(ctx context.Context, f *fleet) error {
	_, _, err := f.restingMemory(ctx)
	return err
}

// restingMemory measures three voters and two more workers, which have each run some tickets.
func (f *fleet) restingMemory(ctx context.Context) (voter, worker float64, err error) {
	err = f.start(ctx, append(slices.Clone(trio), "d", "e"))
	for i := 0; i < 50 && err == nil; i++ {
		err = f.add(ctx, i, "true")
	}
	if err != nil {
		return 0, 0, err
	}
	hosts, err := f.idle(ctx)
	if err != nil {
		return 0, 0, err
	}
	return costliest("Muster: an idle voter", hosts[:len(trio)]), costliest("Muster: an idle worker that does not vote", hosts[len(trio):]), nil
}

// usage is what a daemon and its keeper have of the machine.
type usage struct {
	daemon, keeper float64 // MiB resident
	private        float64 // MiB of both that is not pages of files
	cpu            time.Duration
}

func (u usage) memory() float64 { return u.daemon + u.keeper }

// idle lets the fleet rest, and returns each host's CPU time over the window and its memory at the end.
func (f *fleet) idle(ctx context.Context) ([]usage, error) {
	time.Sleep(rest)
	before, err := f.usage(ctx)
	time.Sleep(window)
	after, afterErr := f.usage(ctx)
	for i := range after {
		after[i].cpu -= before[i].cpu
	}
	return after, errors.Join(err, afterErr)
}

// costliest reports the most memory and the most CPU that any of these idle hosts takes, and returns the first.
func costliest(measure string, hosts []usage) (mib float64) {
	most := slices.MaxFunc(hosts, func(a, b usage) int { return cmp.Compare(a.memory(), b.memory()) })
	busiest := slices.MaxFunc(hosts, func(a, b usage) int { return cmp.Compare(a.cpu, b.cpu) })
	row(measure, fmt.Sprintf("%.0f MiB (daemon %.0f, keeper %.0f; %.0f private), %.2f%% of a core", most.memory(), most.daemon, most.keeper, most.private, 100*busiest.cpu.Seconds()/window.Seconds()))
	return most.memory()
}

func (f *fleet) usage(ctx context.Context) ([]usage, error) {
	var pids []int
	for _, h := range f.hosts {
		pids = append(pids, h.Pid())
	}
	return usageOf(ctx, pids...)
}

func usageOf(ctx context.Context, pids ...int) ([]usage, error) {
	table, err := exec.CommandContext(ctx, "ps", "-A", "-o", "pid=,ppid=,rss=").Output()
	hosts := make([]usage, len(pids))
	for i, pid := range pids {
		for line := range strings.Lines(string(table)) {
			fields := strings.Fields(line)
			kib, _ := strconv.ParseFloat(fields[2], 64)
			switch strconv.Itoa(pid) {
			case fields[0]:
				hosts[i].daemon += kib / 1024
			case fields[1]:
				hosts[i].keeper += kib / 1024
			default:
				continue
			}
			hosts[i].cpu += cpuTime(fields[0])
			hosts[i].private += anonymous(fields[0])
		}
	}
	return hosts, err
}

// anonymous reads how many MiB of a process's resident set the kernel could not read back from a file.
func anonymous(pid string) float64 {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}

// cpuTime reads a process's time to 10 ms, where ps prints it only to the second.
func cpuTime(pid string) time.Duration {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	if err != nil {
		return 0
	}
	fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return time.Duration(user+system) * 10 * time.Millisecond
}

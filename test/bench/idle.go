package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// An idle host is watched for a while, after a rest.
const rest, window = 15 * time.Second, time.Minute

func memory(ctx context.Context, f *fleet) error {
	_, err := f.restingMemory(ctx)
	return err
}

// restingMemory measures three voters that have each run some tickets.
func (f *fleet) restingMemory(ctx context.Context) (mib float64, err error) {
	err = f.start(ctx, trio)
	for i := 0; i < 30 && err == nil; i++ {
		err = f.add(ctx, i, "true")
	}
	if err != nil {
		return 0, err
	}
	return f.idle(ctx, "Muster: an idle voter")
}

// usage is what a daemon and its keeper have of the machine.
type usage struct {
	daemon, keeper float64 // MiB resident
	cpu            time.Duration
}

// idle reports the hosts that take the most memory and the most CPU, after a rest.
func (f *fleet) idle(ctx context.Context, measure string) (mib float64, err error) {
	time.Sleep(rest)
	before, err := f.usage(ctx)
	if err != nil {
		return 0, err
	}
	time.Sleep(window)
	after, err := f.usage(ctx)
	var most usage
	for i, u := range after {
		if most.cpu = max(most.cpu, u.cpu-before[i].cpu); u.daemon+u.keeper > most.daemon+most.keeper {
			most.daemon, most.keeper = u.daemon, u.keeper
		}
	}
	row(measure, fmt.Sprintf("%.0f MiB (daemon %.0f, keeper %.0f), %.2f%% of a core", most.daemon+most.keeper, most.daemon, most.keeper, 100*most.cpu.Seconds()/window.Seconds()))
	return most.daemon + most.keeper, err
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
		}
	}
	return hosts, err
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

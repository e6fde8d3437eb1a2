package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"muster/internal/board"
)

func memory(ctx context.Context, f *fleet) error {
	for i := range 30 {
		if _, _, err := f.http[i%3].Add(ctx, board.Draft{Title: "warm", Run: "true"}); err != nil {
			return err
		}
	}
	return f.idle(ctx, "An idle host")
}

// usage is what a daemon and its keeper have of the machine.
type usage struct {
	daemon, keeper float64 // MiB resident
	cpu            time.Duration
}

// idle reports the hosts that take the most memory and the most CPU, after a rest.
func (f *fleet) idle(ctx context.Context, measure string) error {
	const rest, window = 15 * time.Second, time.Minute
	time.Sleep(rest)
	before, err := f.usage(ctx)
	if err != nil {
		return err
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
	return err
}

func (f *fleet) usage(ctx context.Context) ([]usage, error) {
	table, err := exec.CommandContext(ctx, "ps", "-A", "-o", "pid=,ppid=,rss=,time=").Output()
	hosts := make([]usage, len(f.hosts))
	for i, h := range f.hosts {
		for line := range strings.Lines(string(table)) {
			fields := strings.Fields(line)
			kib, _ := strconv.ParseFloat(fields[2], 64)
			switch strconv.Itoa(h.Pid()) {
			case fields[0]:
				hosts[i].daemon += kib / 1024
			case fields[1]:
				hosts[i].keeper += kib / 1024
			default:
				continue
			}
			hosts[i].cpu += cpuTime(fields[0], fields[3])
		}
	}
	return hosts, err
}

// cpuTime reads a process's time to 10 ms. On macOS ps prints it so, and on Linux only to the second.
func cpuTime(pid, printed string) time.Duration {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	if err != nil {
		d, _ := time.ParseDuration(strings.Replace(printed, ":", "m", 1) + "s")
		return d
	}
	fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return time.Duration(user+system) * 10 * time.Millisecond
}

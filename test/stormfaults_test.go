package test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"muster/internal/api/wire"
)

// fault is something that befalls one host of a storm.
type fault struct {
	name  string
	start func(s *storm, h *host) (mend func())
	alone bool // it needs the rest of the fleet to be well
}

var faults = []fault{
	{name: "kill -9 of the daemon", start: func(s *storm, h *host) func() { s.tally(h); h.kill(); return func() {} }},
	{name: "kill -9 of the keeper", start: func(s *storm, h *host) func() { s.signalKeeper(h, syscall.SIGKILL); return func() {} }},
	{name: "SIGSTOP of the daemon", start: func(_ *storm, h *host) func() { h.Signal(syscall.SIGSTOP); return func() { h.Signal(syscall.SIGCONT) } }},
	{name: "SIGSTOP of the keeper", start: func(s *storm, h *host) func() {
		s.signalKeeper(h, syscall.SIGSTOP)
		return func() { s.signalKeeper(h, syscall.SIGCONT) }
	}},
	{name: "a full partition", start: filter("iif eth0 drop", "oif eth0 drop")},
	{name: "hearing nothing", start: filter("iif eth0 drop", "")},
	{name: "being unheard", start: filter("", "oif eth0 drop")},
	{name: "a cut of gossip", start: filter("th dport 7400 drop", "th dport 7400 drop")},
	{name: "a cut of all but gossip", start: filter("iif eth0 th dport != 7400 th sport != 7400 drop", "")},
	{name: "30% loss", start: filter("iif eth0 numgen random mod 100 < 30 drop", "oif eth0 numgen random mod 100 < 30 drop")},
	{name: "delay", start: (*storm).delay},
	{name: "a change of address", start: (*storm).readdress},
	{name: "a full disk", start: (*storm).fillDisk},
	{name: "a wiped data directory", start: (*storm).wipe, alone: true},
	{name: "a copied data directory", start: (*storm).twin, alone: true},
	{name: "a rolling restart", start: (*storm).roll, alone: true},
}

func filter(in, out string) func(*storm, *host) func() {
	return func(s *storm, h *host) func() {
		s.lan.filter(h, in, out)
		return func() { s.lan.heal(h) }
	}
}

// delay queues a host's packets behind a slow link, for up to two seconds.
func (s *storm) delay(h *host) func() {
	qdisc := func(args string) {
		s.run("", append([]string{"tc", "-n", s.lan.of(h), "qdisc"}, strings.Fields(args)...)...)
	}
	qdisc("add dev eth0 root tbf rate 64kbit burst 2kb latency 2s")
	return func() { qdisc("delete dev eth0 root") }
}

// readdress moves a host to an address that no other host ever has.
func (s *storm) readdress(h *host) func() {
	s.lan.move(h, 10+slices.Index(s.hosts, h)+5*s.dice.IntN(40))
	return func() {}
}

func (s *storm) fillDisk(h *host) func() {
	filler := filepath.Join(h.Dir, "filler")
	s.sh(fmt.Sprintf(`fallocate -l "$(df --output=avail -B1 %s | tail -1)" %s || cat /dev/zero > %[2]s || true`, h.Dir, filler))
	return func() { s.must(os.Remove(filler)) }
}

// signalKeeper signals the keeper of a host, if it has one. Only that host's processes are in its namespace.
func (s *storm) signalKeeper(h *host, signal syscall.Signal) {
	for _, pid := range s.processes(h) {
		if args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(string(args), "\x00keeper\x00") {
			_ = syscall.Kill(pid, signal)
		}
	}
}

func (s *storm) processes(h *host) (pids []int) {
	out, err := exec.CommandContext(s.Context(), "ip", "netns", "pids", s.lan.of(h)).Output()
	s.must(err)
	for field := range strings.FieldsSeq(string(out)) {
		pid, _ := strconv.Atoi(field)
		pids = append(pids, pid)
	}
	return pids
}

// powerOff ends everything on a host's machine.
func (s *storm) powerOff(h *host) {
	h.kill()
	s.eventually(h.Name+" to be off", func() bool {
		pids := s.processes(h)
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return len(pids) == 0
	})
}

// wipe destroys a host. It is then removed, and its machine joins again under the same name.
func (s *storm) wipe(h *host) func() {
	s.tally(h)
	s.powerOff(h)
	s.sh("find " + h.Dir + " -mindepth 1 -delete")
	for _, tick := range s.ticks() {
		s.history.Wiped[tick.Run] = s.history.Wiped[tick.Run] || tick.Host == h.Name
	}
	return func() {
		sponsor := s.besides(h)
		s.eventually(h.Name+" to be removed", func() bool {
			_, _ = sponsor.API.Remove(s.ctx(), h.Name)
			return !slices.ContainsFunc(sponsor.status().Hosts, func(w wire.Host) bool { return w.Name == h.Name })
		})
		s.must(h.Enrol(s.ctx(), sponsor.Daemon, slices.Concat(s.flags, []string{"--listen", "0.0.0.0:7400"})...))
	}
}

// twin starts a copy of a running host on a sixth machine.
func (s *storm) twin(h *host) func() {
	if len(s.hosts) == 5 {
		s.lan.attach(s.newHost("twin"))
	}
	twin := s.hosts[5]
	s.tally(h)
	h.freeze()
	s.sh(fmt.Sprintf("cp -a %s %s 2>/dev/null || true", h.Dir, twin.Dir)) // its runs go on, so files may go from under the copy
	h.Signal(syscall.SIGCONT)
	s.must(twin.Start())
	return func() {
		s.powerOff(twin)
		s.must(os.Rename(twin.Dir, filepath.Join(s.dir, fmt.Sprint("twin.", s.dice.Uint64()))))
	}
}

func (s *storm) roll(*host) func() {
	for _, h := range s.hosts[:5] {
		s.tally(h)
		h.Stop(syscall.SIGTERM)
		h.restart()
	}
	return func() {}
}

// tally notes a daemon's takeovers and lost claims, before it ends and forgets.
func (s *storm) tally(h *host) {
	ctx, cancel := context.WithTimeout(s.Context(), time.Second)
	defer cancel()
	page, _ := exec.CommandContext(ctx, "ip", "netns", "exec", s.lan.of(h), "curl", "-s", "--noproxy", "*", "http://127.0.0.1:7480/metrics").Output()
	takeovers, _ := sample(string(page), "muster_takeovers_total")
	if lost, err := sample(string(page), `muster_claims_total{result="lost"}`); err == nil {
		s.counts[h.Pid()] = counts{int(takeovers), int(lost)}
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

// crowd runs 50 daemons on their defaults.
func crowd(ctx context.Context, f *fleet) error {
	const hosts = 50
	began := time.Now()
	if err := f.start(ctx, names(hosts)); err != nil {
		return err
	}
	row("50 hosts join one by one, until each sees all live", ms(time.Since(began)))
	time.Sleep(rest)
	before, err := f.usage(ctx)
	bytes, packets := traffic()
	time.Sleep(window)
	after, afterErr := f.usage(ctx)
	moreBytes, morePackets := traffic()
	if err = errors.Join(err, afterErr); err != nil {
		return err
	}
	var cpu sample
	var memory []float64
	for i, u := range after {
		cpu, memory = append(cpu, u.cpu-before[i].cpu), append(memory, u.memory())
	}
	slices.Sort(cpu)
	slices.Sort(memory)
	each := hosts * window.Seconds()
	row("An idle host of 50", fmt.Sprintf("p50 %.2f%% of a core, worst %.2f%%; p50 %.0f MiB, worst %.0f; it sends %.1f kB and %.0f packets a second",
		100*cpu.at(50).Seconds()/window.Seconds(), 100*cpu.at(100).Seconds()/window.Seconds(), memory[hosts/2], memory[hosts-1], (moreBytes-bytes)/each/1000, (morePackets-packets)/each))
	return f.converge(ctx)
}

// converge times how soon all know of a death, and how soon the fleet is whole after every host has restarted.
func (f *fleet) converge(ctx context.Context) error {
	victim, began := f.hosts[len(f.hosts)-1], time.Now()
	victim.Stop(syscall.SIGKILL)
	for _, h := range f.hosts[:len(f.hosts)-1] {
		err := h.Await(ctx, func(s wire.Status) bool {
			return !slices.ContainsFunc(s.Hosts, func(h wire.Host) bool { return h.Name == victim.Name && h.State == "live" })
		})
		if err != nil {
			return err
		}
	}
	row("kill -9, until no other host counts it live", ms(time.Since(began)))
	f.hosts = f.hosts[:len(f.hosts)-1]
	if _, err := f.hosts[0].API.Remove(ctx, victim.Name); err != nil {
		return err
	}
	for _, h := range slices.Backward(f.hosts) {
		h.Stop(syscall.SIGTERM)
	}
	began = time.Now()
	for _, h := range f.hosts {
		if err := h.Start(); err != nil {
			return err
		}
	}
	err := f.settle(ctx)
	row("The other 49 start at once, until each sees all live", ms(time.Since(began)))
	return err
}

// traffic returns what has crossed loopback, headers included. Nothing else is in this namespace.
func traffic() (bytes, packets float64) {
	table, _ := os.ReadFile("/proc/net/dev")
	_, counts, _ := strings.Cut(string(table), "lo:")
	_, _ = fmt.Sscan(counts, &bytes, &packets)
	return bytes, packets
}

// steady looks for false takeovers. Every slot has a run, four spin for each core, and one packet in twenty is lost.
func steady(ctx context.Context, f *fleet) error {
	const lasts = 10 * time.Minute
	var keys []string
	for i := range slots {
		command := "sleep 3600"
		if i < 4*runtime.NumCPU() {
			command = "while :; do :; done"
		}
		t, _, err := f.http[0].Add(ctx, board.Draft{Title: "steady " + strconv.Itoa(i), Run: f.announce() + "; " + command})
		if err != nil {
			return err
		} else if _, err := f.started(); err != nil {
			return err
		}
		keys = append(keys, t.Key)
	}
	const loss = "add table inet loss; add chain inet loss in { type filter hook input priority 0; }; add rule inet loss in numgen random mod 100 < 5 counter drop"
	if out, err := exec.CommandContext(ctx, "nft", loss).CombinedOutput(); err != nil {
		return fmt.Errorf("nft: %w: %s", err, out)
	}
	time.Sleep(lasts)
	rules, err := exec.CommandContext(ctx, "nft", "list table inet loss").Output()
	if err = errors.Join(err, exec.CommandContext(ctx, "nft", "delete table inet loss").Run()); err != nil {
		return err
	}
	_, dropped, _ := strings.Cut(string(rules), "counter packets ")
	for _, key := range keys {
		if t, err := f.hosts[0].API.Ticket(ctx, key); err != nil {
			return err
		} else if t.Status != board.InProgress || len(t.Runs) != 1 {
			return fmt.Errorf("%s is %s, after these runs: %+v", key, t.Status, t.Runs)
		}
	}
	challenges := 0
	err = f.hosts[0].API.Events(ctx, client.EventFilter{}, func(e wire.Event) error {
		if e.Name == string(board.HostChallenged) {
			challenges++
		}
		return nil
	})
	packets := strings.Fields(dropped)[0]
	if packets == "0" {
		return errors.New("no packet was lost")
	}
	row("10 minutes of full CPU load and 5% loss", fmt.Sprintf("all %d runs went on where they began; %s packets were dropped, and %d challenges raised", slots, packets, challenges))
	return err
}

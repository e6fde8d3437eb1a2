package test

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// lan gives each host a network namespace of its own, on a bridge in one more.
type lan struct {
	f    *fleet
	name string
}

// newLAN is newFleet with each host on its own machine, as far as the network can tell.
func newLAN(t *testing.T, workers int, flags ...string) *fleet {
	t.Helper()
	need(t, "root", "ip", "nft")
	t.Parallel()
	f := emptyFleet(t, flags...)
	l := &lan{f, "muster-" + strings.ToLower(rand.Text()[:8])}
	f.lan = l
	l.namespace(l.name)
	l.ip(l.name, "link add bridge0 type bridge")
	l.ip(l.name, "link set bridge0 up")
	l.ip(l.name, "link set lo up")
	f.grow(workers)
	return f
}

func (l *lan) namespace(name string) {
	l.f.Helper()
	if out, err := exec.CommandContext(l.f.Context(), "ip", "netns", "add", name).CombinedOutput(); err != nil {
		unable(l.f.T, fmt.Sprintf("this test needs network namespaces: %s", out))
	}
	l.f.Cleanup(func() { _ = exec.Command("ip", "netns", "delete", name).Run() }) //nolint:noctx // the test's context has ended
}

func (f *fleet) run(input string, args ...string) {
	f.Helper()
	cmd := exec.CommandContext(f.Context(), args[0], args[1:]...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("%v: %v: %s", args, err, out)
	}
}

func (l *lan) ip(namespace, command string) {
	l.f.Helper()
	l.f.run("", append([]string{"ip", "-n", namespace}, strings.Fields(command)...)...)
}

func (l *lan) of(h *host) string { return l.name + "-" + h.Name }

// attach makes a host's machine, and returns the flags that put the host on it.
func (l *lan) attach(h *host) []string {
	l.f.Helper()
	l.namespace(l.of(h))
	l.ip(l.name, fmt.Sprintf("link add to-%s type veth peer name eth0 netns %s", h.Name, l.of(h)))
	l.ip(l.name, fmt.Sprintf("link set to-%s master bridge0 up", h.Name))
	l.ip(l.of(h), "link set lo up")
	l.ip(l.of(h), "link set eth0 up")
	l.move(h, 1+slices.Index(l.f.hosts, h))
	h.Command = []string{"ip", "netns", "exec", l.of(h), binary}
	return []string{"--listen", "0.0.0.0:7400"}
}

// move gives a host's machine a new address in place of its old one.
func (l *lan) move(h *host, number int) {
	l.f.Helper()
	l.ip(l.of(h), "address flush dev eth0")
	l.ip(l.of(h), fmt.Sprintf("address add 192.0.2.%d/24 dev eth0", number))
}

// cut drops a host's traffic on a range of ports, both ways.
func (l *lan) cut(h *host, ports string) {
	l.f.Helper()
	drop := fmt.Sprintf("th dport %s drop; th sport %s drop", ports, ports)
	l.filter(h, drop, drop)
}

// filter puts nft rules on a host's traffic, in and out.
func (l *lan) filter(h *host, in, out string) {
	l.f.Helper()
	l.f.run(fmt.Sprintf("table inet cut { chain in { type filter hook input priority 0; %s\n}; chain out { type filter hook output priority 0; %s\n}; }\n", in, out),
		"ip", "netns", "exec", l.of(h), "nft", "-f", "-")
}

func (l *lan) heal(h *host) {
	l.f.Helper()
	l.f.run("", "ip", "netns", "exec", l.of(h), "nft", "flush", "ruleset")
}

package test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/daemon/child"
)

func TestCertificatesRenewThemselvesEvenOnceTheyHaveExpired(t *testing.T) {
	f := newFleet(t, 2, "--cert-lifetime", "4s")
	m, b := f.join("m", "--class", "monitor"), f.host("b")
	for _, h := range []*host{m, b} {
		first := printed[wire.Keys](h, "keys").Expires
		f.eventually("a renewal", func() bool { return printed[wire.Keys](h, "keys").Expires.After(first) })
		h.Stop(syscall.SIGTERM)
	}
	stopped := time.Now()
	f.eventually("both to expire", func() bool { return time.Since(stopped) > 5*time.Second })
	b.restart()
	m.restart()
	m.awaitTicket(b.add(board.Draft{Run: "true"}), board.Done)
}

func TestGossipTakesANewKeyWithNoBreakAndAHostThatWasAwayFindsItsWayBack(t *testing.T) {
	f := newFleet(t, 3)
	a, away, gone := f.host("a"), f.join("away", "--voter=false"), f.join("gone", "--voter=false")
	f.settle()
	away.Stop(syscall.SIGTERM)
	gone.Stop(syscall.SIGTERM)
	a.says("hosts remove gone", 0)
	for serial := 1; serial <= 2; serial++ {
		if k := printed[wire.Keys](a, "keys rotate"); k.Serial != serial || fmt.Sprint(k.Behind) != "[away]" {
			t.Fatalf("after a rotation: %+v", k)
		}
	}
	// Every voter moves too, so that neither the ledger nor gossip is where it was.
	var address string
	for _, h := range f.hosts[:3] {
		moved, err := child.FreeAddress(f.ctx())
		f.must(err)
		h.Stop(syscall.SIGTERM)
		h.restart("--listen", moved)
		address = moved
	}
	away.restart("--peer", address)
	f.eventually("every host to have the key", func() bool { return len(printed[wire.Keys](a, "keys").Behind) == 0 })
	away.sees(a, "live")
	f.must(gone.Start("--peer", address))
	gone.notices("ledger_away")
	if k := printed[wire.Keys](gone, "keys"); k.Serial != 0 || strings.Contains(fmt.Sprint(gone.status().Hosts), "a worker live") {
		t.Errorf("the removed host has %+v, and sees %v", k, gone.status().Hosts)
	}
}

// buildNext builds Muster as it would be with one more protocol.
func (f *fleet) buildNext() string {
	f.Helper()
	return f.mutant("internal/ledger/protocol.go", "Newest: 1", "Newest: 2")
}

// It is not parallel, since its build would starve the others.
func TestMixedVersionsWorkUntilEveryWorkerIsUpgraded(t *testing.T) {
	f := emptyFleet(t)
	next := f.buildNext()
	a, b, m := f.join("a"), f.join("b"), f.join("m", "--class", "monitor")
	upgrade := func(h *host) {
		h.Stop(syscall.SIGTERM)
		h.Command = []string{next}
		h.restart()
	}
	upgrade(b)
	m.awaitTicket(b.add(board.Draft{Run: "true", Review: approves}), board.Done)
	if len(m.events(board.FleetUpgraded)) != 0 {
		t.Fatal("the fleet left a worker behind")
	}
	upgrade(a)
	if m.exit() != 2 {
		t.Error("the older monitor goes on")
	}
	m.says("up", 2, "protocol 1", "gone on to 2", "install the version")
	listen, err := child.FreeAddress(f.ctx())
	f.must(err)
	f.newHost("old").says(fmt.Sprint("up --http 127.0.0.1:0 --listen ", listen, " --join ", printed[wire.Invitation](a, "invite").Token), 2, "gone on to 2")
	upgrade(m)
}

package test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"muster/internal/api/wire"
	"muster/internal/board"
)

const (
	gossipPorts = "7400"
	ledgerPorts = "7402-7403"
	allPorts    = "7400-7403"
)

func TestGossipPartitionMovesNothing(t *testing.T) {
	f := newLAN(t, 3, "--slots", "1")
	j, isolated := f.host("a").startJob()
	peer := f.besides(isolated)
	f.lan.cut(isolated, gossipPorts)

	// The backoffs between four answers add up to several grace periods.
	f.eventually("four answered challenges", func() bool {
		return len(slices.DeleteFunc(peer.events(board.HostAnswered), func(e wire.Event) bool { return e.Host != isolated.Name })) >= 4
	})
	peer.notices("gossip_fault")
	for _, h := range f.hosts {
		h.until("everyone to stay in dispatch", func(s wire.Status) bool { return len(s.Rosters["dispatch"]) == 3 && s.Outage == (h == isolated) })
	}
	for range 10 {
		peer.awaitTicket(isolated.add(board.Draft{Run: "true"}), board.Done)
	}
	j.goesOn()
	j.finish(peer)
	if got := peer.ticket(j.key); got.Generation != 1 || len(peer.events(board.HostExpired)) != 0 {
		t.Errorf("a gossip fault moved work: %+v", got)
	}
	f.lan.heal(isolated)
	peer.until("gossip to heal", func(s wire.Status) bool { return len(s.Notices) == 0 })
}

func TestLedgerPartitionFreezesBeforeTakeover(t *testing.T) {
	f := newLAN(t, 3)
	j, isolated := f.host("a").startJob()
	f.lan.cut(isolated, ledgerPorts)
	heir := j.runsAfter(1)
	j.awaitFirstRun("T")
	if !slices.ContainsFunc(heir.events(board.HostChallenged), func(e wire.Event) bool {
		return e.Host == isolated.Name && strings.Contains(e.Message, "stalled")
	}) {
		t.Errorf("its stalled heartbeat was not the cause: %v", heir.events(board.HostChallenged))
	}
	f.lan.heal(isolated)
	j.awaitFirstRun("")
	isolated.sees(isolated, "held")
	j.finish(isolated)
}

// memberlist forgets a host after 30 s, and by itself never finds it again.
func TestLongPartitionHeals(t *testing.T) {
	f := newLAN(t, 3, "--restore-hold", "0s")
	j, isolated := f.host("a").startJob()
	f.lan.cut(isolated, allPorts)
	heir := j.runsAfter(1)
	heir.awaitTicket(heir.add(board.Draft{Run: "sleep 33"}), board.Done)
	f.lan.heal(isolated)
	f.settle()
	isolated.until("gossip to heal", func(s wire.Status) bool { return !s.Outage })
	j.finish(isolated)
}

func TestHostMovesWhileItRuns(t *testing.T) {
	f := newLAN(t, 3, "--restore-hold", "0s")
	a, c := f.host("a"), f.host("c")
	f.lan.move(c, 103)
	a.until("the new address", func(s wire.Status) bool { return s.Hosts[2].Address == "192.0.2.103:7400" })
	f.settle()
	a.kill() // now the ledger needs the vote of the one that moved
	c.awaitTicket(c.add(board.Draft{Run: "true"}), board.Done)
}

func TestEveryVoterMovesAtOnce(t *testing.T) {
	f := newLAN(t, 3, "--restore-hold", "0s")
	a := f.host("a")
	key := a.add(board.Draft{Run: "true"})
	for i, h := range f.hosts {
		h.kill()
		f.lan.move(h, 101+i)
	}
	f.must(a.Start())
	f.must(f.host("b").Start("--peer", "192.0.2.101:7400"))
	f.must(f.host("c").Start("--peer", "192.0.2.101:7400"))
	f.settle()
	a.awaitTicket(key, board.Done)
}

func TestHostWaitsForItsAddress(t *testing.T) {
	f := newLAN(t, 2)
	a, b := f.host("a"), f.host("b")
	b.Stop(syscall.SIGTERM)
	f.must(b.Start("--listen", "192.0.2.77:7400"))
	b.logged("waiting for this machine to have the address")
	f.lan.move(b, 77)
	a.until("the new address", func(s wire.Status) bool { return s.Hosts[1].Address == "192.0.2.77:7400" && s.Hosts[1].State == "live" })
}

func TestLoopbackHostCannotJoinAnotherMachine(t *testing.T) {
	f := newLAN(t, 1)
	invitation, err := f.host("a").API.Invite(f.ctx(), wire.InvitationRequest{})
	f.must(err)
	b := f.newHost("b")
	f.lan.attach(b)
	f.must(b.Start("--join", invitation.Token))
	if b.exit() != 1 || !strings.Contains(b.Log(), "--listen 192.0.2.2:7400") {
		t.Fatal("it was not told which address to listen on")
	}
	b.restart("--join", invitation.Token, "--name", "b", "--listen", "192.0.2.2:7400")
}

// What a voter writes as it moves fills a socket that nobody will ever read.
func TestABusyVoterThatMovesComesBack(t *testing.T) {
	f := newLAN(t, 3)
	for i, h := range f.hosts[1:] {
		f.lan.move(h, 20+i)
		for range 30 {
			go h.API.Add(f.Context(), board.Draft{Title: "x", Body: strings.Repeat("x", 60_000)}) //nolint:errcheck // it may be refused
		}
		f.eventually(h.Name+" to be back", func() bool {
			hosts := f.hosts[0].status().Hosts
			return hosts[1+i].Address == fmt.Sprintf("192.0.2.%d:7400", 20+i) && h.status().Ready
		})
	}
}

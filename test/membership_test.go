package test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/daemon/child"
	"muster/internal/ledger"
	"muster/internal/ledger/etcd"
	"muster/ownership"
	"muster/store"
)

func TestVotersGoFromOneToThree(t *testing.T) {
	f := newFleet(t, 2)
	a := f.host("a")
	f.host("b").logged("failover needs three voters")
	f.join("laptop", "--voter=false")
	f.join("monitor", "--class", "monitor")
	f.join("desk", "--class", "developer")
	a.notices("no_failover")
	a.seesVoters("a")
	if got := a.status().Rosters["raw"]; !slices.Equal(got, []string{"a", "b", "laptop"}) {
		t.Errorf("the raw roster is %v", got)
	}
	f.join("c")
	a.seesVoters("a", "b", "c")
	f.join("d")
	f.settle()
	a.seesVoters("a", "b", "c")
}

func TestHostsThatJoinABusyFleetBecomeVoters(t *testing.T) {
	f := newFleet(t, 1)
	a := f.host("a")
	for range 600 { // more of a log than is kept, so that the others start from a snapshot
		a.add(board.Draft{Title: "history", Run: "true"})
	}
	a.awaitAll()
	f.join("b")
	f.join("c")
	f.settle()
	a.kill()
	b := f.host("b")
	b.awaitTicket(b.add(board.Draft{Title: "after", Run: "true"}), board.Done)
}

func TestTicketsRunOnTheirOwners(t *testing.T) {
	f := newFleet(t, 3)
	f.host("c").sees(f.host("a"), "live")
	used := map[string]bool{}
	for i := range 20 {
		filer := f.hosts[i%3]
		owner, err := filer.API.Owner(f.ctx(), fmt.Sprint("T-", i+1))
		f.must(err)
		key := filer.add(board.Draft{Run: "true"})
		for _, h := range f.hosts {
			if ran := h.awaitTicket(key, board.Done).Runs[0].Host; ran != *owner.Owner {
				t.Errorf("%s ran on %s, but its owner is %s", key, ran, *owner.Owner)
			}
		}
		used[*owner.Owner] = true
	}
	if len(used) != 3 {
		t.Errorf("only %v had work", used)
	}
}

// P4: no host idles while work waits, and a draining host keeps no share.
func TestFreeSlotsAreFilledAroundADrainingHost(t *testing.T) {
	f := newFleet(t, 3)
	a := f.host("a")
	_, err := a.API.Drain(f.ctx(), "b", true)
	f.must(err)
	var jobs []job
	for range 4 {
		j, on := a.startJob()
		if jobs = append(jobs, j); on.Name == "b" {
			t.Fatalf("%s started on a draining host", j.key)
		}
	}
	fifth := a.add(board.Draft{Run: "true"})
	if got := a.ticket(fifth); got.Waiting == nil || !strings.Contains(*got.Waiting, "free slot") {
		t.Errorf("with every slot full: %+v", got)
	}
	_, err = a.API.Drain(f.ctx(), "b", false)
	f.must(err)
	if ran := a.awaitTicket(fifth, board.Done).Runs[0].Host; ran != "b" {
		t.Errorf("%s ran on %s, which was full", fifth, ran)
	}
	for _, j := range jobs {
		j.finish(a)
	}
}

func TestCancelWaitsForALostHostToExpire(t *testing.T) {
	f := newFleet(t, 3)
	j, victim := f.host("a").startJob()
	victim.freeze()
	peer := f.besides(victim)
	_, err := peer.API.Cancel(f.ctx(), j.key)
	f.must(err)
	peer.awaitTicket(j.key, board.Canceled)
	if expired := peer.events(board.HostExpired); len(expired) == 0 || expired[0].Revision > peer.events(board.TicketCanceled)[0].Revision {
		t.Error("it was canceled while its run could still go on")
	}
	victim.Signal(syscall.SIGCONT)
	j.awaitFirstRun("")
}

func TestRemovedVoterHandsOverAndIsShutOut(t *testing.T) {
	f := newFleet(t, 4)
	for _, name := range []string{"b", "c", "d"} {
		_, err := f.host("a").API.Drain(f.ctx(), name, true)
		f.must(err)
	}
	j, a := f.host("a").startJob()
	b := f.host("b")
	token, err := a.API.Token(f.ctx(), wire.TokenRequest{})
	f.must(err)
	_, err = b.API.Drain(f.ctx(), "b", false)
	f.must(err)

	gone, err := b.API.Remove(f.ctx(), "a")
	if err != nil || gone.State != "left" || a.exit() != 0 {
		t.Fatalf("removing the leader: %+v, %v", gone, err)
	}
	b.seesVoters("b", "c", "d")
	j.runsAfter(1)
	j.finish(b)

	_, err = client.Local(b.Dir, token.Token).Status(f.ctx())
	f.refused(err, board.Unauthenticated)
	f.must(a.Start())
	if a.exit() != 1 || !strings.Contains(a.Log(), "muster: this host has been removed") {
		t.Error("a removed host started again")
	}
	f.must(os.RemoveAll(a.Dir))
	f.must(a.Enrol(f.ctx(), b.Daemon)) // its name is free again
}

func TestRemovingADeadVoterShrinksToOne(t *testing.T) {
	f := newFleet(t, 3)
	j, dead := f.host("a").startJob()
	dead.kill()
	peer := f.besides()
	_, err := peer.API.Remove(f.ctx(), dead.Name)
	f.must(err)
	last := peer.until("one voter", func(s wire.Status) bool { return len(s.Ledger.Voters) == 1 && len(s.Hosts) == 2 })
	j.runsAfter(1)
	j.finish(peer)

	f.must(dead.Start()) // it never heard
	if dead.exit() != 1 || !strings.Contains(dead.Log(), "removed from the fleet") {
		t.Error("a host that was removed while it was down started again")
	}
	voter := f.host(last.Ledger.Voters[0])
	f.besides(voter).kill()
	voter.awaitTicket(voter.add(board.Draft{Run: "true"}), board.Done)
}

// Gossip has yet to miss the dead voter when the removal comes.
func TestRemovalJustAfterADeathKeepsTheMajority(t *testing.T) {
	for _, c := range [][2]string{{"b", "b"}, {"c", "c"}, {"b", "c"}, {"c", "b"}} {
		t.Run(c[0]+" dies and "+c[1]+" is removed", func(t *testing.T) {
			f := newFleet(t, 3)
			a := f.host("a")
			f.host(c[0]).kill()
			_, err := a.API.Remove(f.ctx(), c[1])
			f.must(err)
			a.seesVoters("a")
			a.awaitTicket(a.add(board.Draft{Run: "true"}), board.Done)
		})
	}
}

func TestTheOnlyVoterCanBeRemovedOnceItHasAnHeir(t *testing.T) {
	f := newFleet(t, 1)
	a := f.host("a")
	key := a.add(board.Draft{Run: "true"})
	_, err := a.API.Remove(f.ctx(), "a")
	f.refused(err, board.Conflict)

	b := f.join("b")
	_, err = a.API.Remove(f.ctx(), "a")
	f.must(err)
	a.exit()
	b.seesVoters("b")
	b.awaitTicket(key, board.Done)
	b.awaitTicket(b.add(board.Draft{Run: "true"}), board.Done)
}

func TestBadJoinsChangeNothing(t *testing.T) {
	f := newFleet(t, 1)
	a := f.host("a")
	invite := func(r wire.InvitationRequest) string {
		v, err := a.API.Invite(f.ctx(), r)
		f.must(err)
		return v.Token
	}
	listen, err := child.FreeAddress(f.ctx())
	f.must(err)
	up := func(name string, flags ...string) *host {
		h := f.newHost(fmt.Sprint("try", len(f.hosts)))
		f.must(h.Start(append([]string{"--name", name, "--listen", listen, "--http", "127.0.0.1:0"}, flags...)...))
		return h
	}
	fails := func(h *host, want string) {
		t.Helper()
		if h.exit() != 1 || !strings.Contains(h.Log(), want) || !strings.Contains(h.Log(), "try: ") {
			t.Errorf("want a refusal with %q, got: %s", want, h.Log())
		}
		if _, err := os.Stat(filepath.Join(h.Dir, "identity.json")); err == nil {
			t.Errorf("the refusal with %q left an identity", want)
		}
	}
	good := invite(wire.InvitationRequest{})
	foreign, err := cluster.ParseInvitation(good)
	f.must(err)
	foreign.CAHash[0]++

	fails(up("x", "--join", good[:len(good)-3]), "cut short")
	fails(up("x", "--join", foreign.Token()), "not the fleet that made the invitation")
	fails(up("x", "--join", invite(wire.InvitationRequest{TTL: "1ms"})), "expired")
	fails(up("x", "--join", invite(wire.InvitationRequest{Class: "monitor"}), "--class", "worker"), "is for a monitor")
	fails(up("a", "--join", good), "has a host named a already")
	fails(up("x", "--join", good, "--listen", a.status().Hosts[0].Address), "already in use")
	fails(up("x", "--class", "monitor"), "must be a worker")
	if hosts := a.status().Hosts; len(hosts) != 1 {
		t.Fatalf("a refused host was enrolled: %v", hosts)
	}
	joined := up("x", "--join", good)
	joined.until("it to join", func(s wire.Status) bool { return s.Ready })
	joined.kill()
	fails(up("y", "--join", good), "used already")
}

// The API refuses a monitor first. This goes round the API, with the monitor's own key.
func TestMonitorsCredentialCannotWrite(t *testing.T) {
	f := newFleet(t, 1)
	monitor := f.join("m", "--class", "monitor")
	_, _, err := monitor.API.Add(f.ctx(), board.Draft{Title: "x"})
	f.refused(err, board.Forbidden)
	token, err := monitor.API.Token(f.ctx(), wire.TokenRequest{})
	f.must(err)
	_, err = client.Local(f.host("a").Dir, token.Token).Pause(f.ctx(), true)
	f.refused(err, board.Forbidden)

	direct := f.ledgerAs(f.ctx(), monitor)
	_, err = direct.Sync(f.ctx())
	f.must(err)
	change := ledger.NewChange(ledger.Embedded, nil)
	ledger.Put(change, ledger.FleetKey, &ledger.Fleet{Epoch: 1, Paused: true})
	if _, err := direct.Commit(f.ctx(), change); err == nil || !strings.Contains(err.Error(), "a monitor host may not") {
		t.Errorf("a monitor's commit: %v", err)
	}
	if id, _ := cluster.LoadIdentity(monitor.Dir); id.CAKey != nil || id.Class != ownership.Monitor {
		t.Error("a monitor was given the CA's key")
	}
}

func (f *fleet) ledgerAs(ctx context.Context, h *host) *etcd.Client {
	id, err := cluster.LoadIdentity(h.Dir)
	f.must(err)
	log := slog.New(slog.DiscardHandler)
	empty, err := store.Open(store.Options{Path: filepath.Join(f.TempDir(), "db"), Log: log})
	f.must(err)
	node := cluster.NewNode(ctx, id, &config.Settings{Listen: "127.0.0.1:1"}, empty, log)
	c := etcd.NewClient(etcd.Tenant{Prefix: "m/"}, node.Voters, node.Dialer(cluster.LedgerPort))
	f.Cleanup(func() {
		c.Close()
		_ = empty.Close()
	})
	return c
}

func TestAHostThatHearsNobodyCallsOnlyAFewAtATime(t *testing.T) {
	f := newFleet(t, 1)
	id, err := cluster.LoadIdentity(f.host("a").Dir)
	f.must(err)
	settings, calls := &config.Settings{Listen: "127.0.0.1:1", CertLifetime: time.Hour}, make(chan time.Time, 100)
	for range 20 {
		peer := httptest.NewUnstartedServer(http.NotFoundHandler())
		peer.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				calls <- time.Now()
			}
		}
		peer.Start()
		t.Cleanup(peer.Close)
		settings.Peers = append(settings.Peers, (-cluster.PeerPort).At(peer.Listener.Addr().String()))
	}
	log := slog.New(slog.DiscardHandler)
	empty, err := store.Open(store.Options{Path: filepath.Join(f.TempDir(), "db"), Log: log})
	f.must(err)
	defer func() { _ = empty.Close() }()
	ctx, stop := context.WithCancel(f.ctx())
	var tending sync.WaitGroup
	defer tending.Wait()
	defer stop()
	tending.Go(func() { _ = cluster.NewNode(ctx, id, settings, empty, log).TendKeys(ctx) })
	f.eventually("a second round of calls", func() bool { return len(calls) > 3 })
	if first, _, _, fourth := <-calls, <-calls, <-calls, <-calls; fourth.Sub(first) < time.Second {
		t.Errorf("it made a fourth call after %v", fourth.Sub(first))
	}
}

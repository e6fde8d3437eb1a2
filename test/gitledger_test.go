package test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/cluster"
	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/ledger/git"
	"muster/test/remote"
)

// newPair starts two workers on a git ledger, at a pace that spares the tests' time.
func (f *fleet) newPair(flags ...string) (r *remote.Remote, a, b *host) {
	f.Helper()
	r, f.flags = f.newRemote(), slices.Concat(f.flags, []string{"--grace", "6s", "--ledger-pushes", "120"}, flags)
	a, b = f.join("a", "--ledger", "git+"+r.URL), f.join("b")
	f.settle()
	return r, a, b
}

func (f *fleet) sh(script string) string { return shop{f: f}.sh(script) }

func TestEitherOfTwoHostsFinishesEverything(t *testing.T) {
	for _, name := range []string{"a", "b"} {
		t.Run("without "+name, func(t *testing.T) {
			t.Parallel()
			f := emptyFleet(t)
			r, _, _ := f.newPair()
			victim := f.host(name)
			heir := f.besides(victim)
			_, err := victim.API.Drain(f.ctx(), heir.Name, true)
			f.must(err)
			j, _ := victim.startJob()
			r.Mute.Store(1)
			_, err = victim.API.Import(f.ctx(), strings.NewReader("title,run,after\n"+strings.Repeat("a secret title,true,"+j.key+"\n", 6)))
			f.must(err)
			_, err = victim.API.Drain(f.ctx(), heir.Name, false)
			f.must(err)
			victim.kill()
			j.runsAfter(1)
			j.finish(heir)
			if heir.awaitAll(); heir.status().Tickets[board.Done] != 7 || heir.status().Ledger.Improve != "start "+name {
				t.Errorf("the status is %+v", heir.status())
			}
			stored := f.sh("cd " + r.Dir + "; git for-each-ref; git cat-file --batch-all-objects --batch")
			if found := regexp.MustCompile(`refs/(heads|muster/proof)|secret title|ticket/|\x1f\x8b\x08\x00\x00\x00`).FindString(stored); found != "" {
				t.Errorf("the remote shows %q", found)
			}
		})
	}
}

func TestWithGossipCutAGitLedgerMovesNothing(t *testing.T) {
	if !isolated(t, "nft") {
		return
	}
	f := emptyFleet(t)
	_, a, b := f.newPair()
	j, _ := a.startJob()
	_, port, _ := strings.Cut(a.status().Hosts[1].Address, ":")
	_, other, _ := strings.Cut(a.status().Hosts[0].Address, ":")
	f.run(fmt.Sprintf("table inet cut { chain in { type filter hook input priority 0; th dport { %s, %s } drop; }; }\n", port, other), "nft", "-f", "-")
	f.eventually("six answered challenges", func() bool { return len(a.events(board.HostAnswered)) >= 6 })
	for _, h := range f.hosts {
		h.notices("gossip_fault")
		for range 3 {
			h.add(board.Draft{Run: "echo $MUSTER_TICKET >> " + f.dir + "/ran"})
		}
	}
	j.goesOn()
	j.finish(b)
	b.awaitAll()
	if ran := f.sh("sort " + f.dir + "/ran"); ran != "T-2\nT-3\nT-4\nT-5\nT-6\nT-7" || b.ticket(j.key).Generation != 1 || len(b.events(board.HostExpired)) > 0 {
		t.Errorf("work moved, or ran twice: %s", ran)
	}
}

func TestWithTheRemoteAwayRunsFreezeAndThenCarryOn(t *testing.T) {
	t.Parallel()
	f := emptyFleet(t)
	r, a, b := f.newPair()
	j, _ := a.startJob()
	r.Away.Store(true)
	j.awaitFirstRun("T")
	a.notices("ledger_away")
	_, _, err := a.API.Add(f.ctx(), board.Draft{Title: "x"})
	f.refused(err, board.LedgerUnavailable)
	r.Away.Store(false)
	j.goesOn()
	if j.finish(b); b.ticket(j.key).Generation != 1 {
		t.Errorf("the outage cost it its run: %+v", b.ticket(j.key))
	}

	// Nothing is written while it is idle, for as long as the leases are renewed.
	pushes, fetches := len(r.Pushes()), r.Fetches.Load()
	if f.eventually("a dozen more fetches", func() bool { return r.Fetches.Load() > fetches+12 }); len(r.Pushes()) != pushes {
		t.Errorf("an idle fleet pushed: %v", a.events(""))
	}
}

func TestARewoundOrDeletedRefStopsTheHostUntilItIsPutBack(t *testing.T) {
	t.Parallel()
	f := emptyFleet(t)
	r, a, b := f.newPair("--restore-hold", "0s")
	b.Stop(syscall.SIGTERM)
	for damage, cause := range map[string]string{git.Ref + " " + git.Ref + "~1": "rewound", "-d " + git.Ref: "deleted"} {
		key := a.add(board.Draft{})
		f.sh("git -C " + r.Dir + " update-ref " + damage)
		if a.exit() != 1 || !strings.Contains(a.Log(), cause) {
			t.Fatalf("it did not say that the ref was %s", cause)
		}
		if f.must(a.Start()); a.exit() != 1 {
			t.Fatal("a restart forgot it")
		}
		repairs := regexp.MustCompile(`run: (git [^\n]*)`).FindAllStringSubmatch(a.Log(), -1)
		f.sh(repairs[len(repairs)-1][1])
		a.restart()
		a.ticket(key)
	}
}

func TestAHostOnACopyOfTheRemoteStops(t *testing.T) {
	t.Parallel()
	f := emptyFleet(t)
	r, a, b := f.newPair()
	b.Stop(syscall.SIGTERM)
	b.restart("--ledger", "git+"+r.Dir) // the same remote, by its path
	a.awaitTicket(b.add(board.Draft{Run: "true"}), board.Done)
	b.Stop(syscall.SIGTERM)
	f.sh("git clone -q --mirror " + r.Dir + " " + f.dir + "/copy.git")
	if f.must(b.Start("--ledger", "git+"+f.dir+"/copy.git")); b.exit() != 1 || !strings.Contains(b.Log(), "not the same ledger") {
		t.Fatal("it went on by itself")
	}
	a.awaitTicket(a.add(board.Draft{Run: "true"}), board.Done)
}

func TestACopyFromAnUnfinishedMoveIsNeverFollowed(t *testing.T) {
	t.Parallel()
	f := emptyFleet(t)
	open := f.gitSites(git.Config{Remote: f.newRemote().Dir})
	mover, late := open(), open()
	f.must(errors.Join(mover.Load(f.ctx(), ledger.Batch{Whole: true}), mover.Load(f.ctx(), ledger.Batch{Whole: true, Revision: ledger.Edition(2).Base()})))
	f.eventually("it to refuse that edition", func() bool {
		ctx, cancel := context.WithTimeout(f.ctx(), 200*time.Millisecond)
		defer cancel()
		_, err := late.Sync(ctx)
		if err == nil {
			t.Fatal("it followed")
		}
		return strings.Contains(err.Error(), "a move")
	})
}

func TestARemoteThatCannotHoldALedgerIsRefusedAtSetUp(t *testing.T) {
	t.Parallel()
	f := emptyFleet(t)
	r, h := f.newRemote(), f.newHost("a")
	refused := func(h *host, url, cause string) {
		t.Helper()
		if err := h.Enrol(f.ctx(), nil, "--ledger", url); err == nil || !strings.Contains(h.Log(), cause) {
			t.Fatalf("%s: %v", cause, err)
		}
	}
	refused(h, "git+"+f.dir+"/absent.git", "does not appear to be a git repository")
	r.Careless.Store(true)
	refused(h, "git+"+r.URL, "it accepted a stale update")
	r.Careless.Store(false)
	f.must(h.Enrol(f.ctx(), nil, "--ledger", "git+"+r.URL))
	refused(f.newHost("other"), "git+"+r.URL, "is taken")
	h.Stop(syscall.SIGTERM)
	refused(h, "embedded", "muster ledger move embedded")
}

func TestAMonitorFollowsAGitLedgerWithoutItsKey(t *testing.T) {
	t.Parallel()
	f := emptyFleet(t)
	_, a, b := f.newPair()
	monitor, developer := f.join("m", "--class", "monitor"), f.join("d", "--class", "developer")
	if id, _ := cluster.LoadIdentity(monitor.Dir); id.LedgerKey != "" {
		t.Error("it was given the key")
	}
	for _, gone := range []*host{a, b} {
		gone.Stop(syscall.SIGTERM)
		monitor.awaitTicket(developer.add(board.Draft{Run: "true"}), board.Done)
		gone.restart()
	}
	_, err := a.API.Remove(f.ctx(), "m")
	f.must(err)
	monitor.exit()
}

// Two pushes a minute leave no turn for the takeover, nor for the time that this test has.
func TestFailoverGoesAheadOfThePacing(t *testing.T) {
	t.Parallel()
	f := emptyFleet(t)
	_, a, _ := f.newPair("--slots", "1")
	j, victim := a.startJob()
	heir := f.besides(victim)
	heir.Stop(syscall.SIGTERM)
	heir.restart("--ledger-pushes", "2")
	go heir.API.Change(f.Context(), client.Comment, j.key, wire.CommentRequest{Text: "This takes the next turn."}) //nolint:errcheck // it may never get one
	victim.kill()
	j.runsAfter(1)
	if len(heir.events(board.TicketCommented)) != 1 {
		t.Errorf("the takeover left behind what waited for a turn: %v", heir.events(""))
	}
}

func TestAGitLedgerKeepsToItsPaceAndSlowsDownWhenTold(t *testing.T) {
	t.Parallel()
	f := emptyFleet(t)
	r := f.newRemote()
	open := f.gitSites(git.Config{Remote: r.URL, PerMinute: 3})
	a, b := open(), open()
	f.must(a.Load(f.ctx(), ledger.Batch{Whole: true}))
	r.Busy.Store(1)
	_, err := a.Commit(f.ctx(), bump(nil, 0))
	early, _ := errors.AsType[*ledger.Early](err)
	if early == nil || !early.Told || early.Wait > time.Second {
		t.Fatalf("told to wait a second, it gave %v", err)
	}
	f.eventually("the pause to end", func() bool { _, err := a.Commit(f.ctx(), bump(nil, 0)); return err == nil })
	_, err = b.Commit(f.ctx(), bump(nil, 1))
	f.must(err)
	for _, l := range []*git.Ledger{a, b, open()} { // each counts the others' too
		if _, err := l.Commit(f.ctx(), bump(nil, 2)); !errors.As(err, &early) || early.Told {
			t.Errorf("a third push gave %v", err)
		}
	}
	urgent := bump(nil, 2)
	urgent.Hurry()
	_, err = b.Commit(f.ctx(), urgent)
	f.must(err)
}

func TestAGitLedgersHistoryIsBoundedAndAForkIsSeenAcrossIt(t *testing.T) {
	t.Parallel()
	f := emptyFleet(t)
	r := f.newRemote()
	open := f.gitSites(git.Config{Remote: r.Dir})
	writer, forked := open(), open()
	f.must(writer.Load(f.ctx(), ledger.Batch{Whole: true}))
	sleeper := f.follow(open())
	sleeper.current()
	_, err := forked.Commit(f.ctx(), bump(nil, 0))
	f.must(err)
	f.sh("git -C " + r.Dir + " update-ref " + git.Ref + " " + git.Ref + "~1")
	for i := range 300 {
		_, err := commit(f.ctx(), writer, bump(nil, 1+i))
		f.must(err)
	}
	out, err := exec.CommandContext(f.ctx(), "git", "-C", r.Dir, "rev-list", "--count", git.Ref).Output()
	if commits, _ := strconv.Atoi(strings.TrimSpace(string(out))); err != nil || commits > 50 || len(sleeper.current()) != 600 {
		t.Errorf("the remote has %d commits, and a follower %d records: %v", commits, len(sleeper.current()), err)
	}
	if _, err := forked.Sync(f.ctx()); err == nil || !strings.Contains(err.Error(), "rewound") {
		t.Errorf("the host whose commit was dropped got %v", err)
	}
}

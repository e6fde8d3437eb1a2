package test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
)

func TestKilledHostsTicketResumesElsewhere(t *testing.T) {
	f := newFleet(t, 3)
	monitor := f.join("m", "--class", "monitor")
	j, victim := f.host("b").startJob()

	output := make(chan string, 100)
	go func(ctx context.Context) {
		defer close(output)
		_ = monitor.API.Logs(ctx, j.key, true, func(o wire.Output) error {
			if o.Text != "" {
				output <- o.Text
			}
			return nil
		})
	}(f.ctx())
	first := <-output

	victim.kill()
	heir := j.runsAfter(1)
	j.finish(monitor)

	if got := monitor.ticket(j.key); heir == victim || got.Generation != 3 || got.Attempts != 0 || got.Takeovers != 1 {
		t.Errorf("after a takeover from %s by %s: %+v", victim.Name, heir.Name, got)
	}
	if got := first + <-output + <-output; got != "output of generation 1\noutput of generation 3\n" {
		t.Errorf("following the log from a monitor gave %q", got)
	}
	monitor.sees(victim, "expired")
	if n := heir.metric("muster_takeovers_total") + f.besides(heir).metric("muster_takeovers_total"); n != 1 {
		t.Errorf("the survivors count %v takeovers", n)
	}
	heir.awaitTicket(j.key, board.Done)
	if a, b := heir.events(""), monitor.events(""); !slices.Equal(a, b) {
		t.Errorf("the histories differ:\n%v\n%v", a, b)
	}
}

// P1: a run that finishes while its daemon is frozen has lost its say.
func TestSupersededResultCannotLand(t *testing.T) {
	f := newFleet(t, 3)
	j, victim := f.host("a").startJob()
	victim.freeze()
	j.touch("finish.1")
	j.awaitFirstRun("")
	heir := j.runsAfter(1)

	victim.Signal(syscall.SIGCONT)
	f.eventually("the old fence to be judged", func() bool { return victim.metric(`muster_fence_checks_total{verdict="superseded"}`) == 1 })
	if got := victim.ticket(j.key); got.Status != board.InProgress || *got.Host != heir.Name {
		t.Fatalf("the stale success changed the ticket: %+v", got)
	}
	j.finish(heir)
}

func TestKeeperFreezesTheRunsOfAFrozenDaemon(t *testing.T) {
	f := newFleet(t, 3)
	j, victim := f.host("a").startJob()
	victim.freeze()
	heir := j.runsAfter(1)
	j.awaitFirstRun("T")

	victim.Signal(syscall.SIGCONT)
	j.awaitFirstRun("")
	heir.sees(victim, "held")
	victim.sees(victim, "held")
	j.finish(victim)
}

func TestDaemonFreezesTheRunsOfAFrozenKeeper(t *testing.T) {
	f := newFleet(t, 1, "--slots", "0")
	ledger, worker := f.host("a"), f.join("b", "--slots", "1")
	j, _ := worker.startJob()
	j.signalKeeper(syscall.SIGSTOP)
	ledger.kill()
	j.awaitFirstRun("T")

	// Once renewals flow again, the daemon finds that the keeper does not answer them.
	ledger.restart()
	j.runsAfter(1)
	j.finish(worker)
}

func TestDeadKeepersRunsAreKilledAndResumed(t *testing.T) {
	f := newFleet(t, 1)
	j, a := f.host("a").startJob()
	j.signalKeeper(syscall.SIGKILL)
	j.runsAfter(1)
	j.finish(a)
	if got := a.ticket(j.key); got.Attempts != 0 {
		t.Errorf("the keeper's death cost %d attempts", got.Attempts)
	}
}

func TestStartUpReapsWhatOutlivedDaemonAndKeeper(t *testing.T) {
	f := newFleet(t, 1)
	j, a := f.host("a").startJob()
	a.freeze()
	j.signalKeeper(syscall.SIGKILL)
	a.kill()
	j.goesOn() // the orphan, with nobody to stop it

	a.restart()
	a.logged("owns_raw=1 owns_dispatch=0") // it is back from the dead, and so held
	j.runsAfter(1)
	j.finish(a)
	a.logged("killed processes left by an earlier daemon")
}

// P3, with each voter dying in turn, so that the leader is one of them.
func TestNothingAcknowledgedIsLostWithAVoter(t *testing.T) {
	f := newFleet(t, 3, "--restore-hold", "0s")
	desk := f.join("desk", "--class", "developer")
	ran := filepath.Join(f.dir, "ran")

	var (
		mu           sync.Mutex
		acknowledged []string
		filers       sync.WaitGroup
	)
	count := func() int { mu.Lock(); defer mu.Unlock(); return len(acknowledged) }
	filing, stop := context.WithCancel(t.Context())
	defer stop()
	for range 2 {
		filers.Go(func() {
			for filing.Err() == nil {
				if added, _, err := desk.API.Add(t.Context(), board.Draft{Title: "x", Run: "echo $MUSTER_TICKET >> " + ran}); err == nil {
					mu.Lock()
					acknowledged = append(acknowledged, added.Key)
					mu.Unlock()
					_, _ = desk.API.Wait(filing, wire.WaitRequest{Keys: []string{added.Key}, Timeout: "50ms"})
				}
			}
		})
	}
	more := func() { n := count(); f.eventually("more tickets", func() bool { return count() > n+20 }) }
	for _, voter := range f.hosts[:3] {
		more()
		voter.kill()
		more()
		voter.restart()
	}
	stop()
	filers.Wait()
	desk.awaitAll()

	data, err := os.ReadFile(ran)
	f.must(err)
	for _, key := range acknowledged {
		if got := desk.ticket(key); got.Status != board.Done || !slices.Contains(strings.Fields(string(data)), key) {
			t.Fatalf("%s was acknowledged, and is %s", key, got.Status)
		}
	}
	// A commit that was sent again after the leader died must not have been applied twice.
	if created, done := len(desk.events(board.TicketCreated)), len(desk.events(board.TicketDone)); created != len(acknowledged) || done != created {
		t.Errorf("%d tickets were acknowledged, %d created and %d done", len(acknowledged), created, done)
	}
}

func TestCleanStopHandsOverAndLeavesNoHold(t *testing.T) {
	f := newFleet(t, 3, "--grace", "1m")
	j, leaver := f.host("a").startJob()
	if status := leaver.Stop(syscall.SIGTERM); status != 0 {
		t.Fatalf("the exit status is %d", status)
	}
	heir := j.runsAfter(1)
	heir.sees(leaver, "left")
	j.finish(heir)
	if got := heir.ticket(j.key); got.Attempts+got.Takeovers != 0 || len(heir.events(board.HostChallenged)) != 0 {
		t.Errorf("the hand-over was not free: %+v", got)
	}
	leaver.restart()
	f.settle()
	if held := heir.events(board.HostHeld); len(held) != 0 {
		t.Errorf("a clean restart was held: %v", held)
	}
}

func TestWholeFleetStopsCleanlyAndComesBack(t *testing.T) {
	f := newFleet(t, 3)
	j, runner := f.host("a").startJob()
	for _, h := range f.hosts { // the runner last, when there is no ledger to hand over to
		if h != runner {
			h.Stop(syscall.SIGTERM)
		}
	}
	if status := runner.Stop(syscall.SIGTERM); status != 0 {
		t.Fatalf("the exit status is %d", status)
	}
	j.awaitFirstRun("")
	for _, h := range f.hosts {
		f.must(h.Start())
	}
	f.settle()
	j.runsAfter(1)
	j.finish(runner)
	if got := runner.ticket(j.key); got.Attempts+got.Takeovers != 0 || len(runner.events(board.HostHeld)) != 0 {
		t.Errorf("the restart was not free: %+v", got)
	}
}

func TestWholeFleetRestartsWithOneHostMissing(t *testing.T) {
	f := newFleet(t, 3)
	j, missing := f.host("a").startJob()
	after := f.host("a").add(board.Draft{Run: "true", After: []string{j.key}})
	for _, h := range f.hosts {
		h.kill()
	}
	for _, h := range f.hosts {
		if h != missing {
			f.must(h.Start())
		}
	}
	heir := j.runsAfter(1)
	j.finish(heir)
	heir.awaitTicket(after, board.Done)
	heir.sees(missing, "expired")
}

func TestOutageFreezesRunsAndCostsNothing(t *testing.T) {
	f := newFleet(t, 1, "--slots", "0")
	ledger, worker := f.host("a"), f.join("b", "--slots", "2")
	j, _ := worker.startJob()
	ledger.kill()
	j.awaitFirstRun("T")

	worker.notices("ledger_away")
	if got := worker.ticket(j.key); got.Waiting == nil {
		t.Error("a frozen ticket does not say why it waits")
	}
	if status, _ := worker.request("GET", "/healthz", ""); status != 503 {
		t.Errorf("/healthz is %d without a ledger", status)
	}
	_, _, err := worker.API.Add(f.ctx(), board.Draft{Title: "refused"})
	f.refused(err, board.LedgerUnavailable)

	ledger.restart()
	j.goesOn()
	j.finish(worker)
	if got := worker.ticket(j.key); got.Generation != 1 || len(worker.events(board.TicketCreated)) != 1 {
		t.Errorf("the outage was not free: %+v", got)
	}
}

func TestResultIsKeptOnDiskUntilTheLedgerHasIt(t *testing.T) {
	f := newFleet(t, 1, "--slots", "0")
	ledger, worker := f.host("a"), f.join("b", "--slots", "1", "--grace", "10s")
	j, _ := worker.startJob()
	ledger.kill()
	j.touch("finish")
	f.eventually("an unverifiable fence", func() bool { return worker.metric(`muster_fence_checks_total{verdict="unverifiable"}`) > 0 })
	worker.kill()

	f.must(worker.Start())
	ledger.restart()
	if got := ledger.awaitTicket(j.key, board.Done); got.Generation != 1 {
		t.Errorf("finished work ran again, as generation %d", got.Generation)
	}
}

func TestFlappingHostIsHeldForLongerEachTime(t *testing.T) {
	f := newFleet(t, 3, "--restore-hold", "1m")
	a, flapper := f.host("a"), f.join("d", "--label", "special")
	for range 3 {
		flapper.kill()
		flapper.restart()
	}
	a.sees(flapper, "held")
	var holds []string
	for _, e := range flapper.events(board.HostHeld) {
		holds = append(holds, e.Message[strings.LastIndex(e.Message, " ")+1:])
	}
	if want := []string{"1m0s", "2m0s", "4m0s"}; !slices.Equal(holds, want) {
		t.Errorf("the holds were %v, want %v", holds, want)
	}
	for range 30 {
		flapper.add(board.Draft{Run: "true"})
	}
	only := a.add(board.Draft{Run: "true", Needs: []string{"special"}})
	a.awaitAll()
	for _, e := range a.events(board.TicketClaimed) {
		if (e.Host == flapper.Name) != (e.Ticket == only) {
			t.Errorf("%s went to %s", e.Ticket, e.Host)
		}
	}
}

func TestHoldEndsByItself(t *testing.T) {
	f := newFleet(t, 1, "--restore-hold", "1s")
	a := f.host("a")
	a.kill()
	a.restart()
	f.eventually("the hold to end", func() bool { return len(a.events(board.HostRestored)) == 1 })
	a.sees(a, "live")
}

// P5: a ticket that kills whichever daemon runs it does not do so for ever.
func TestTakeoversAreBounded(t *testing.T) {
	f := newFleet(t, 1)
	j, a := f.host("a").startJob()
	for i := range board.MaxTakeovers {
		generation := j.latest().generation
		a.kill()
		a.restart()
		if i < board.MaxTakeovers-1 {
			j.runsAfter(generation)
		}
	}
	if got := a.awaitTicket(j.key, board.Blocked); got.Attempts != 0 || *got.BlockedReason != "resource" || !strings.Contains(*got.Waiting, "5 times") {
		t.Errorf("after five takeovers: %+v", got)
	}
}

// P5: a host's fault is not the ticket's, and does not repeat without end.
func TestBreakerSidelinesAHostThatCannotLaunch(t *testing.T) {
	f := newFleet(t, 1, "--restore-hold", "2s")
	a := f.host("a")
	obstacle := filepath.Join(a.Dir, "work")
	f.must(os.WriteFile(obstacle, nil, 0o600))
	key := a.add(board.Draft{Run: "true"})
	f.eventually("the breaker to trip", func() bool { return len(a.events(board.HostSidelined)) > 0 })
	tripped := a.events(board.HostSidelined)[0]
	launches := slices.DeleteFunc(a.events(board.TicketClaimed), func(e wire.Event) bool { return e.Revision > tripped.Revision })
	if len(launches) != 8 || !strings.Contains(tripped.Message, "not a directory") {
		t.Errorf("after %d launches: %s", len(launches), tripped.Message)
	}
	f.must(os.Remove(obstacle))
	if got := a.awaitTicket(key, board.Done); got.Attempts != 0 {
		t.Errorf("the host's fault cost %d attempts", got.Attempts)
	}
}

// The ticket becomes ready while the ledger is frozen. Its owner's claim hangs,
// so the next in rank claims too, and the two arrive together.
func TestOnlyOneOfTwoRacingClaimantsWins(t *testing.T) {
	f := newFleet(t, 1, "--slots", "0", "--grace", "1m", "--voter=false", "--log-level", "debug", "--retry-backoff", "3s")
	ledger, b, c := f.host("a"), f.join("b", "--slots", "1"), f.join("c", "--slots", "1")
	runs := filepath.Join(f.dir, "runs")
	key := b.add(board.Draft{Run: fmt.Sprintf(`echo $MUSTER_GENERATION >> %s; [ $MUSTER_GENERATION != 1 ]`, runs)})
	f.eventually("the first attempt to fail", func() bool { return b.ticket(key).Attempts == 1 && c.ticket(key).Attempts == 1 })
	ledger.freeze()
	claims := func() int { return strings.Count(b.Log()+c.Log(), "msg=claiming") }
	before := claims()
	f.eventually("both to claim", func() bool { return claims() >= before+2 })
	ledger.Signal(syscall.SIGCONT)

	b.awaitTicket(key, board.Done)
	both := func(result string) float64 {
		series := `muster_claims_total{result="` + result + `"}`
		return b.metric(series) + c.metric(series)
	}
	f.eventually("the loser to hear", func() bool { return both("lost") >= 1 })
	if data, _ := os.ReadFile(runs); string(data) != "1\n2\n" || both("won") != 2 || both("failed") != 0 {
		t.Errorf("runs %q, with %v claims won and %v failed", data, both("won"), both("failed"))
	}
}

func TestACopyOfARunningHostTakesNothingFromIt(t *testing.T) {
	for name, unreachable := range map[string]bool{"that it can reach": false, "that only the ledger can reach": true} {
		t.Run(name, func(t *testing.T) {
			if !isolated(t, "nft") {
				return
			}
			f := emptyFleet(t)
			_, a, _ := f.newPair()
			j, original := a.startJob()
			twin := f.newHost("twin")
			original.freeze()
			f.sh("cp -a " + original.Dir + " " + twin.Dir)
			if original.Signal(syscall.SIGCONT); unreachable {
				port := cluster.PeerPort.At(a.status().Hosts[slices.Index(f.hosts, original)].Address)
				f.run("table inet cut { chain in { type filter hook input priority 0; tcp dport "+port[strings.Index(port, ":")+1:]+" drop; }; }\n", "nft", "-f", "-")
			}
			if f.must(twin.Start("--listen", "127.0.0.1:19000", "--http", "127.0.0.1:0")); twin.exit() == 0 || !strings.Contains(twin.Log(), "another daemon is running as this host") {
				t.Fatal("the copy did not refuse")
			}
			j.goesOn()
			if j.finish(a); a.ticket(j.key).Generation != 1 {
				t.Errorf("the copy cost the original its run: %+v", a.ticket(j.key))
			}
		})
	}
}

func TestADirectoryThatWasMovedAfterACrashOutwaitsItsLastBoot(t *testing.T) {
	f := newFleet(t, 1)
	a, moved := f.host("a"), f.newHost("moved")
	j, _ := a.startJob()
	a.kill()
	f.sh("cp -a " + a.Dir + " " + moved.Dir)
	moved.restart()
	j.runsAfter(1)
	if j.finish(moved); len(moved.events(board.HostExpired)) != 1 {
		t.Errorf("it did not wait: %v", moved.events(""))
	}
}

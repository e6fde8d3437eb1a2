package test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
	"muster/test/trackers"
)

func TestAttemptsFollowATicketFromHostToHost(t *testing.T) {
	f := newFleet(t, 1, "--slots", "0", "--voter=false", "--grace", "1m")
	a, s := f.host("a"), shop{f: f, notes: t.TempDir()}
	// Each host fails it once, and is stopped during its second run.
	key := a.add(board.Draft{Run: `cd "$NOTES"; [ -e $MUSTER_HOST ] || { touch $MUSTER_HOST; exit 1; }; echo x > $MUSTER_HOST; sleep 600`, Env: map[string]string{"NOTES": s.notes}})
	for i := range board.MaxAttempts - 1 {
		h := f.join(fmt.Sprint("w", i), "--slots", "1")
		s.awaitNote(h.Name)
		h.Stop(syscall.SIGTERM)
		if got := a.awaitTicket(key, board.Todo); got.Attempts != i+1 {
			t.Fatalf("after %d hosts it has %d attempts", i+1, got.Attempts)
		}
	}
	f.join("last", "--slots", "1")
	if got := a.awaitTicket(key, board.Blocked); got.Attempts != board.MaxAttempts {
		t.Errorf("it stopped at %d attempts", got.Attempts)
	}
}

func TestALeaseIsRenewedWhileAFetchHangs(t *testing.T) {
	f := newFleet(t, 1)
	a, s := f.host("a"), f.newShop()
	var hanging atomic.Int32
	remote := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		hanging.Add(1)
		<-t.Context().Done()
	}))
	t.Cleanup(remote.Close)
	s.apply(a, "true", approves, func(p *project.Project) { p.Repo = remote.URL + "/shop.git" })
	f.eventually("the fetch to hang", func() bool { return hanging.Load() > 0 })
	// It outlasts a lease, and a run without one is frozen.
	if a.awaitTicket(a.add(board.Draft{Run: "sleep 4; sleep 0.3"}), board.Done); hanging.Load() != 1 {
		t.Errorf("the host did not stay in its fetch: it made %d", hanging.Load())
	}
}

func TestAHostThatStartsOnAStaleReplicaClaimsNothingFromIt(t *testing.T) {
	f := newFleet(t, 1, "--slots", "0", "--voter=false", "--grace", "1m")
	a, late := f.host("a"), f.join("late")
	runs := filepath.Join(f.dir, "runs")
	key := a.add(board.Draft{Run: "echo $MUSTER_HOST >> " + runs + "; sleep 600"})
	late.awaitTicket(key, board.Todo)
	late.Stop(syscall.SIGTERM)
	f.join("b", "--slots", "1")
	f.eventually("its run", func() bool { ran, _ := os.ReadFile(runs); return len(ran) > 0 })

	a.freeze()
	f.must(late.Start("--slots", "2", "--log-level", "debug"))
	late.notices("ledger_away")
	a.Signal(syscall.SIGCONT)
	late.until("it to be ready", func(s wire.Status) bool { return s.Ready })
	late.awaitTicket(a.add(board.Draft{Run: "true"}), board.Done)
	late.logged("msg=claiming ticket=T-2")
	if ran, _ := os.ReadFile(runs); string(ran) != "b\n" || strings.Contains(late.Log(), "msg=claiming ticket="+key) {
		t.Errorf("it acted on what it knew before it stopped; the runs were on %q", ran)
	}
}

func TestARunThatIsSlowToAppearIsLaunchedOnce(t *testing.T) {
	f := newFleet(t, 1, "--grace", "1m", "--slots", "9", "--log-level", "debug")
	j, a := f.host("a").startJob()
	_, keeper := j.pids()
	f.must(syscall.Kill(keeper, syscall.SIGSTOP))
	thaw := func() { _ = syscall.Kill(keeper, syscall.SIGCONT) }
	defer thaw()
	var keys []string
	for range 5 { // each is another pass over those before it
		keys = append(keys, a.add(board.Draft{Run: "true"}))
		a.logged(`msg="starting a run" ticket=` + keys[len(keys)-1])
	}
	thaw()
	for _, key := range keys {
		a.awaitTicket(key, board.Done)
		if n := strings.Count(a.Log(), `msg="starting a run" ticket=`+key+" generation=1\n"); n != 1 {
			t.Errorf("%s was launched %d times", key, n)
		}
	}
}

func TestATicketWhoseOnlyEventWasMissedIsStarted(t *testing.T) {
	f := newFleet(t, 1, "--slots", "0", "--voter=false", "--ledger-history", "1s")
	a, b := f.host("a"), f.join("b", "--slots", "1")
	b.Stop(syscall.SIGTERM)
	key := a.add(board.Draft{Run: "true"})
	filed := ledger.Revision(a.status().Ledger.Revision)
	a.add(board.Draft{})
	a.add(board.Draft{})
	direct := f.ledgerAs(f.ctx(), b)
	f.eventually("its filing to be compacted away", func() (whole bool) {
		_ = direct.Follow(f.ctx(), ledger.Position{Revision: filed}, func(b ledger.Batch) error { whole = b.Whole; return context.Canceled })
		return whole
	})
	b.restart()
	if got := a.awaitTicket(key, board.Done); got.Runs[0].Host != "b" {
		t.Errorf("it ran on %s", got.Runs[0].Host)
	}
}

// It stays up, so no start-up pass can make up for what it missed.
func TestARunningHostActsOnChangesWhoseEventsItMissed(t *testing.T) {
	f := newFleet(t, 1, "--slots", "0", "--voter=false", "--ledger-history", "1s", "--grace", "1m")
	a, b := f.host("a"), f.join("b", "--slots", "1")
	j, _ := a.startJob()
	b.freeze()
	a.Stop(syscall.SIGTERM) // which ends the stream that b would find the events in
	a.restart()
	before := a.ticket(j.key).Version
	var canceling sync.WaitGroup
	t.Cleanup(canceling.Wait)
	canceling.Go(func() { _, _ = a.API.Cancel(t.Context(), j.key) }) // which waits for the run to end
	f.eventually("the cancel to be recorded", func() bool { return a.ticket(j.key).Version > before })
	first := a.add(board.Draft{Run: "true", Review: approves})
	second := a.add(board.Draft{Run: "true", After: []string{first}})
	missed := ledger.Revision(a.status().Ledger.Revision)
	a.add(board.Draft{})
	a.add(board.Draft{})
	direct := f.ledgerAs(f.ctx(), b)
	f.eventually("those changes to be compacted away", func() (whole bool) {
		_ = direct.Follow(f.ctx(), ledger.Position{Revision: missed}, func(b ledger.Batch) error { whole = b.Whole; return context.Canceled })
		return whole
	})
	b.Signal(syscall.SIGCONT)
	j.awaitFirstRun("")
	a.awaitTicket(j.key, board.Canceled)
	if got := a.awaitTicket(second, board.Done); got.Runs[0].Host != "b" || len(a.events(board.HostExpired)) != 0 {
		t.Errorf("it ran on %s, after %v", got.Runs[0].Host, a.events(board.HostExpired))
	}
}

// The daemon and the keeper stand still together, as in a sleep, and the run is dead when they wake.
func TestAHostThatWakesShowsNoDeadRunAsRunning(t *testing.T) {
	f := newFleet(t, 1, "--slots", "0", "--voter=false")
	a, b := f.host("a"), f.join("b", "--slots", "1", "--restore-hold", "0s")
	j, _ := a.startJob()
	_, keeper := j.pids()
	defer func() { _ = syscall.Kill(keeper, syscall.SIGCONT) }()
	b.freeze()
	j.signalKeeper(syscall.SIGSTOP)
	j.touch("finish.1")
	j.awaitFirstRun("")
	a.awaitTicket(j.key, board.Todo)
	_, err := a.API.Pause(f.ctx(), true)
	f.must(err)

	j.signalKeeper(syscall.SIGCONT)
	b.Signal(syscall.SIGCONT)
	b.awaitTicket(j.key, board.Todo)
	b.sees(b, "live")
	if got := b.ticket(j.key); got.Status != board.Todo || got.Host != nil || got.Attempts != 0 || got.Runs[0].Outcome != board.Lost {
		t.Fatalf("the success from before its sleep was written, or the run still shows: %+v", got)
	}
	_, err = a.API.Pause(f.ctx(), false)
	f.must(err)
	j.runsAfter(1) // in its only slot
	j.finish(a)
}

// withClaude starts workers whose claude is a script, and gives them a project that it works.
func withClaude(t *testing.T, workers int, script string) (*fleet, shop) {
	t.Helper()
	f := newFleet(t, 0, "--grace", "1m")
	s := f.newShop()
	f.fake("claude", `cat > /dev/null; echo $MUSTER_HOST >> notes/calls; `+script)
	f.env = []string{"PATH=" + f.dir + "/bin:" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	f.grow(workers)
	s.apply(f.host("a"), "", approves, func(p *project.Project) {
		p.Agents["coder"] = project.Agent{Kind: project.Claude, Writable: []string{s.notes}}
	})
	return f, s
}

func TestAUsageLimitOnOneHostParksTheAccountOnAll(t *testing.T) {
	reset := time.Now().Add(6 * 24 * time.Hour).Truncate(time.Second)
	f, s := withClaude(t, 2, fmt.Sprintf(`echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":%d}}'
		echo '{"type":"result","is_error":true,"api_error_status":429,"result":"weekly limit"}'`, reset.Unix()))
	parked := func(h *host, key string) {
		t.Helper()
		f.eventually(key+" to wait for the account", func() bool { w := h.ticket(key).Waiting; return w != nil && strings.Contains(*w, "is parked until") })
	}
	first := f.host("a").add(forShop)
	limited := f.host(s.awaitNote("calls"))
	parked(limited, first)
	_, err := limited.API.Drain(f.ctx(), limited.Name, true)
	f.must(err)
	other := f.besides(limited)
	second := other.add(forShop)
	parked(other, second)
	other.awaitTicket(other.add(board.Draft{Run: "true"}), board.Done) // which is behind both in the queue
	spend, err := other.API.Spend(f.ctx(), board.Caps{})
	f.must(err)
	if got := other.ticket(first); len(spend.Parked) != 1 || spend.Parked[0].Until.Sub(reset).Abs() > time.Minute || got.Attempts != 0 || len(got.Runs)+len(other.ticket(second).Runs) != 1 {
		t.Errorf("parked: %+v, want until %v; the calls were on %q", spend.Parked, reset, s.note("calls"))
	}
}

func TestATicketStopsAtItsCapInDollars(t *testing.T) {
	f, s := withClaude(t, 1, `echo '{"type":"result","result":"All done.","total_cost_usd":6}'`)
	a := f.host("a")
	f.contains("why it waits", *a.ends(a.add(forShop), board.Blocked).Waiting, "has spent $12.00, and its cap is $10")
	if s.note("calls") != "a\na" {
		t.Errorf("the calls were on %q", s.note("calls"))
	}
}

func TestAnAgentThatIsQuietForLongerThanALeaseKeepsItsTicket(t *testing.T) {
	f := newFleet(t, 1)
	a, s := f.host("a"), f.newShop()
	s.apply(a, `echo began >> "$NOTES/runs"; sleep 5; echo x > work`, approves, nil)
	if got := a.ends(a.add(board.Draft{Project: "shop", Mode: "off"}), board.Done); s.note("runs") != "began" || got.Attempts+got.Takeovers != 0 {
		t.Errorf("it was reclaimed: %+v", got.Runs)
	}
}

func TestTreesOverTheirSpaceAreSalvagedAndOneInUseIsSpared(t *testing.T) {
	f := newFleet(t, 1, "--tree-space", "1KiB", "--grace", "1m")
	a, s := f.host("a"), f.newShop()
	s.apply(a, `echo $MUSTER_TICKET > work; echo x > "$NOTES/$MUSTER_TICKET"; until [ -e "$NOTES/go" ]; do sleep 0.05; done`, approves, nil)
	left, used := a.add(forShop), a.add(board.Draft{Project: "shop", Mode: "off"})
	s.awaitNote(left)
	s.awaitNote(used)
	_, err := a.API.Cancel(f.ctx(), left)
	f.must(err)
	a.awaitTicket(left, board.Canceled)
	draining := false
	f.eventually("a tree to go, long before its time", func() bool {
		draining = !draining // a change of hosts wakes the janitor
		_, err := a.API.Drain(f.ctx(), "a", draining)
		f.must(err)
		return !draining && len(a.files("trees")) < 2
	})
	if got := s.sh(`git clone -q "$REMOTE" .; git fetch -q ` + a.Dir + `/salvage/T-1.1.*.bundle refs/muster/saved; git show FETCH_HEAD:work`); got != left {
		t.Errorf("the salvage has %q", got)
	}
	s.sh(`touch "$NOTES/go"`)
	if got := a.ends(used, board.Done); s.git("show main:work") != used || got.Attempts != 0 {
		t.Errorf("the tree in use was disturbed: %+v", got.Runs)
	}
}

func TestNoAgentStartsBelowTheFloorOfFreeSpace(t *testing.T) {
	f := newFleet(t, 1, "--free-space", "1000TiB", "--restore-hold", "0s")
	a, s := f.host("a"), f.newShop()
	s.apply(a, "echo x > work", approves, nil)
	key := a.add(board.Draft{Project: "shop", Mode: "off"})
	a.notices("disk_low")
	f.eventually("it to say why", func() bool { return strings.Contains(fmt.Sprint(a.ticket(key).History), "and the floor is") })
	if got := a.ticket(key); got.Usage.Runs+got.Attempts+len(a.files("trees")) != 0 {
		t.Errorf("it started, or paid for not starting: %+v", got)
	}
}

func TestADiskThatFillsUnderAnAgentCostsNoAttempt(t *testing.T) {
	need(t, "root", "mount")
	f := newFleet(t, 0, "--free-space", "8MiB")
	mountDisk(f, "a", "64m")
	a, s := f.join("a"), f.newShop()
	s.apply(a, `echo x > work; echo yes > "$NOTES/edited"; until [ -e "$NOTES/full" ]; do sleep 0.05; done; exit 1`, approves, nil)
	key := a.add(forShop)
	s.awaitNote("edited")
	s.sh(fmt.Sprintf(`fallocate -l $(($(df --output=avail -B1 %s | tail -1) - 4000000)) %[1]s/filler; touch "$NOTES/full"`, a.Dir))
	f.eventually("its run to end", func() bool { return a.ticket(key).Runs[0].Outcome != "" })
	if got := a.ticket(key); got.Runs[0].Outcome != board.Faulted || got.Attempts != 0 {
		t.Errorf("it paid for its host's disk: %+v", got.Runs)
	}
}

func TestOneHostOfThreePolls(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"github", "linear"} {
		t.Run(kind, func(t *testing.T) {
			f := newFleet(t, 3, "--grace", "1m")
			c := f.withTracker(kind, f.newShop())
			c.shop.apply(f.host("a"), sleeps, approves, nil)
			c.connect(f.host("a"))
			poller := func() *host {
				c.polls(20)
				pollers := slices.DeleteFunc(slices.Clone(f.hosts), func(h *host) bool {
					if !h.running() {
						return true
					}
					_, page := h.request(http.MethodGet, "/metrics", "")
					requests, _ := sample(page, `muster_tracker_requests_total{connection="`+kind+`-shop"}`)
					return requests == 0
				})
				if len(pollers) != 1 {
					t.Fatalf("%d hosts poll", len(pollers))
				}
				return pollers[0]
			}
			poller().Stop(syscall.SIGTERM)
			poller()
		})
	}
}

func TestATrackerThatThrottlesAtStartIsNotTakenForEmpty(t *testing.T) {
	onEachTracker(t, sleeps, func(c connected, a *host) {
		_, err := a.API.Pause(c.ctx(), true)
		c.must(err)
		known := c.issue("known")
		c.connect(a)
		c.becomes(a, known, board.Todo)
		a.Stop(syscall.SIGTERM)
		unread := c.issue("unread")
		c.Do(func() { maps.Copy(c.Used, trackers.LinearQuotas); maps.Copy(c.Used, trackers.GitHubQuotas) })
		a.restart()
		a.notices("quota_low")
		preview := c.request
		preview.DryRun = true
		if got, err := a.API.Connect(c.ctx(), preview); err == nil || !strings.Contains(strings.ToLower(err.Error()), "rate limit") {
			c.Errorf("a dry run lists %v, %v", got.Issues, err)
		}

		a.Stop(syscall.SIGTERM) // or it would wait for the hour to end
		c.Do(func() { clear(c.Used) })
		a.restart()
		c.becomes(a, unread, board.Todo)
		if got := a.ticketOf(known); got.Status != board.Todo || len(a.events(board.TicketCanceled)) != 0 {
			c.Errorf("an issue that could not be read was taken for gone: %+v", got)
		}
	})
}

func TestTheDoctorNamesAToolThatOnlyTheDaemonsPathLacks(t *testing.T) {
	f := newFleet(t, 0)
	s, bare := f.newShop(), t.TempDir()
	f.env = []string{"PATH=" + bare}
	a := f.join("a")
	s.apply(a, "true", approves, nil)
	a.says("doctor", 1, "git is not on the daemon's PATH", bare, "muster service install")

	git, err := exec.LookPath("git")
	f.must(err)
	f.must(os.Symlink(git, filepath.Join(bare, "git")))
	s.apply(a, "", approves, func(p *project.Project) { p.Agents["coder"] = project.Agent{Kind: project.Claude} })
	a.says("doctor", 1, "claude is not on the daemon's PATH", bare, "muster service install")
}

// The daemon has a mount namespace of its own, where the kernel's counters are a file of the test's.
func TestARunKilledForWantOfMemorySaysSoAndFailsAlone(t *testing.T) {
	need(t, "root", "unshare", "mount")
	f := newFleet(t, 0, "--grace", "1m")
	counters := filepath.Join(f.dir, "vmstat")
	f.must(os.WriteFile(counters, []byte("pgfault 7\noom_kill 4\n"), 0o600))
	wrapper := []string{"unshare", "--mount", "sh", "-c", `mount --bind "$0" /proc/vmstat && exec "$@"`, counters}
	if out, err := exec.CommandContext(f.ctx(), wrapper[0], append(wrapper[1:], "true")...).CombinedOutput(); err != nil {
		unable(t, fmt.Sprintf("this test needs mount namespaces: %s", out))
	}
	a := f.newHost("a")
	a.Command = slices.Concat(wrapper, []string{binary})
	f.must(a.Enrol(f.ctx(), nil, f.flags...))
	bystander, _ := a.startJob()
	for script, starved := range map[string]bool{`printf 'pgfault 7\noom_kill 5\n' > ` + counters + "; kill -KILL $$": true, "kill -KILL $$": false} {
		got := a.awaitTicket(a.add(board.Draft{Run: script}), board.Blocked)
		if strings.Contains(got.Runs[0].Detail, "want of memory") != starved {
			t.Errorf("%s ended with %q", script, got.Runs[0].Detail)
		}
	}
	s := f.newShop()
	s.apply(a, `printf 'pgfault 7\noom_kill 6\n' > `+counters+"; kill -KILL $$", approves, func(p *project.Project) {
		coder := p.Agents["coder"]
		coder.Writable = []string{counters}
		p.Agents["coder"] = coder
	})
	if run := a.ends(a.add(forShop), board.Blocked).Runs[0]; run.Outcome != board.Failed || !strings.Contains(run.Detail, "want of memory") {
		t.Errorf("an agent's run ended with %+v", run)
	}
	if bystander.finish(a); len(a.ticket(bystander.key).Runs) != 1 {
		t.Errorf("another run paid for it: %+v", a.ticket(bystander.key).Runs)
	}
	f.contains("the unit", f.sh(binary+" service print --for systemd --data-dir "+a.Dir), "\nOOMPolicy=continue\n")
}

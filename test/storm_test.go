package test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/runner/driver"
	"muster/test/history"
	"muster/test/mutant"
)

var (
	stormFaults = flag.Int("faults", 0, "how many faults a storm has on each ledger, if not a few")
	stormSeed   = flag.Uint64("seed", 16, "the seed of a storm's schedule; on git, the default once starved a joining host")
)

// storm is five hosts on machines of their own, at work under a schedule of faults.
// The seed fixes the faults, their order and their lengths. The machine decides the rest.
type storm struct {
	*fleet
	shop    shop
	grace   time.Duration
	dice    *rand.Rand
	active  []outage
	history history.History
	counts  map[int]counts // of each daemon, by its process id
}

type counts struct{ takeovers, lost int }

// outage is a fault that has yet to be mended.
type outage struct {
	host  *host
	until time.Time
	mend  func()
}

// It is not parallel, since it would starve the others.
func TestStorm(t *testing.T) {
	t.Run("Embedded", func(t *testing.T) { newStorm(t, *stormSeed, false).blow(cmp.Or(*stormFaults, len(faults))) })
	t.Run("Git", func(t *testing.T) { newStorm(t, *stormSeed, true).blow(cmp.Or(*stormFaults, len(faults)/2)) })
}

func TestAHostJoinsABusyGitLedgerAfterElevenFaults(t *testing.T) {
	needFull(t)
	newStorm(t, 15, true).blow(12)
}

func TestACrashUnderAnAgentKeepsThePromises(t *testing.T) {
	s := newStorm(t, *stormSeed, false)
	s.hosts[0].add(board.Draft{Project: "shop"})
	s.eventually("an edit", func() bool { return len(s.ticks()) > 2 })
	victim := s.host(s.ticks()[0].Host)
	victim.kill()
	s.revive(victim)
	s.judge()
}

// It is not parallel, since its build would starve the others.
func TestACheckerCatchesWorkThatIsNotSalvaged(t *testing.T) {
	need(t, "root", "ip", "nft", "tc", "mount", "curl")
	other := emptyFleet(t).mutant("internal/runner/janitor.go", "os.Stat(dir); err == nil {", "os.Stat(dir); err != nil {")
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "ACrashUnderAnAgent")
	cmd.Env = append(os.Environ(), builtVariable+"="+other)
	mutant.Caught(t, cmd, "P7")
}

func newStorm(t *testing.T, seed uint64, onGit bool) *storm {
	t.Helper()
	need(t, "tc", "mount", "curl")
	s := &storm{grace: 3 * time.Second, counts: map[int]counts{}, dice: rand.New(rand.NewPCG(seed, 0))}
	if onGit {
		s.grace *= 2
	}
	s.fleet = newLAN(t, 0, "--grace", s.grace.String(), "--restore-hold", "1s", "--free-space", "8MiB", "--ledger-pushes", "600", "--slots", "3", "--keep-trees", "1s", "--http", "127.0.0.1:7480")
	s.shop, s.history.Wiped = s.newShop(), map[history.Run]bool{}
	url := s.serveRemotes()
	var founding []string
	if onGit {
		founding = []string{"--ledger", "git+" + url + "ledger.git"}
	}
	for name := range strings.FieldsSeq("a b c d e") {
		mountDisk(s.fleet, name, "512m")
		s.join(name, founding...)
		founding = nil
	}
	s.calm()
	s.openShop(url + "shop.git")
	return s
}

// remotesVariable has this binary serve the repositories in a directory, in place of running tests.
const remotesVariable = "TEST_REMOTES"

// serveRemotes serves the test's repositories from the bridge, so that a host's faults reach its git traffic too.
func (s *storm) serveRemotes() (url string) {
	s.sh("git init -q --bare " + filepath.Join(s.dir, "ledger.git"))
	s.lan.ip(s.lan.name, "address add 192.0.2.250/24 dev bridge0")
	cmd := exec.CommandContext(s.Context(), "ip", "netns", "exec", s.lan.name, os.Args[0])
	cmd.Env, s.env = append(os.Environ(), remotesVariable+"="+s.dir), append(s.env, "no_proxy=*")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	s.must(cmd.Start())
	s.Cleanup(func() { _ = cmd.Wait() })
	s.run("", "ip", "netns", "exec", s.lan.name, "curl", "-s", "--noproxy", "*", "--retry", "30", "--retry-delay", "1", "--retry-connrefused", "http://192.0.2.250/")
	return "http://192.0.2.250/"
}

// blow runs a schedule of so many faults, lets the fleet finish, and judges what happened. A mild one is drawn out, within reason.
func (s *storm) blow(least int) {
	ctx, hush := context.WithCancel(s.Context())
	defer hush()
	called := make(chan history.History, 1)
	go func() { called <- s.call(ctx) }()
	var deck []fault // every fault comes once before any comes again
	struck := 0
	for ; struck < least || struck < least+4*len(faults) && !s.rough(least); struck++ {
		if len(deck) == 0 {
			deck = slices.Clone(faults)
			s.dice.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		s.strike(struck, deck[0])
		deck = deck[1:]
	}
	s.mendTo(0)
	hush()
	calls := <-called
	s.history.Acks, s.history.Waits = calls.Acks, calls.Waits
	s.judge()
	takeovers, lost := s.contests()
	landings := 0
	for _, t := range s.history.Tickets {
		if t.Landed != "" {
			landings++
		}
	}
	s.Logf("%d faults, %d tickets, %d acknowledged writes, %d claims lost, %d takeovers, %d landings, %d ticks",
		struck, len(s.history.Tickets), len(s.history.Acks), lost, takeovers, landings, len(s.history.Ticks))
	if !s.rough(least) {
		s.Error("too few takeovers or contested claims")
	}
}

// judge lets the fleet finish and clean up, and checks its history.
func (s *storm) judge() {
	s.calm()
	s.finish()
	s.eventually("every tree to be cleared away", func() bool {
		trees, _ := filepath.Glob(filepath.Join(s.dir, "?", driver.Trees, "*"))
		return len(trees) == 0
	})
	s.record()
	if err := s.history.Check(); err != nil {
		s.Error(err)
	}
}

// strike starts a fault on a host that has none. Two hosts may be out at once, which can cost the ledger its majority.
func (s *storm) strike(i int, f fault) {
	if s.mendTo(1); f.alone {
		s.mendTo(0)
		s.calm()
	}
	well := slices.DeleteFunc(slices.Clone(s.hosts[:5]), func(h *host) bool { return len(s.active) > 0 && s.active[0].host == h })
	h, length := well[s.dice.IntN(len(well))], time.Duration((0.1+2.4*s.dice.Float64())*float64(s.grace))
	s.Logf("%s fault %d: %s on %s, for %v", time.Now().Format("15:04:05.000"), i+1, f.name, h.Name, length.Round(time.Millisecond))
	s.active = append(s.active, outage{h, time.Now().Add(length), f.start(s, h)})
	if f.alone {
		s.mendTo(0)
	}
	time.Sleep(s.grace / 6)
}

// mendTo mends faults, the oldest first and none before its time, until so many are left.
func (s *storm) mendTo(left int) {
	for ; len(s.active) > left; s.active = s.active[1:] {
		o := s.active[0]
		time.Sleep(time.Until(o.until))
		o.mend()
		s.revive(o.host)
	}
}

// revive starts a daemon that has ended, as its service would.
func (s *storm) revive(h *host) {
	if !h.running() {
		h.Stop(0)
		s.must(h.Start())
	}
}

// calm waits until every host is ready, hears the others, and has a ledger that can lose one of them.
func (s *storm) calm() {
	var unwell string
	defer func() {
		if s.Failed() {
			s.Log(unwell)
			for _, h := range s.hosts[:5] { // each prints its goroutines into its log
				h.Stop(syscall.SIGQUIT)
			}
		}
	}()
	s.eventually("a calm fleet", func() bool {
		return !slices.ContainsFunc(s.hosts[:5], func(h *host) bool {
			s.revive(h)
			status, err := h.API.Status(s.Context())
			unwell = fmt.Sprintf("%s: %v %+v", h.Name, err, status)
			return err != nil || !status.Ready || status.Ledger.Survives < 1 ||
				slices.ContainsFunc(status.Hosts, func(w wire.Host) bool { return w.State != "live" && w.State != "held" })
		})
	})
}

// finish waits for as long as tickets go on finishing. What is left then is for P4 to judge.
func (s *storm) finish() {
	busy, moved, ended := time.Now(), time.Now(), 0
	for ; time.Since(busy) < 2*s.grace && time.Since(moved) < patience; time.Sleep(100 * time.Millisecond) {
		tickets := s.hosts[0].status().Tickets
		if plan, _ := s.hosts[0].API.Plan(s.Context()); tickets[board.Todo]+tickets[board.InProgress]+len(plan) > 0 {
			busy = time.Now()
		}
		if now := tickets[board.Done] + tickets[board.Blocked]; now > ended {
			ended, moved = now, time.Now()
		}
	}
}

// rough reports whether there has been enough contest for a storm of some length to show anything.
func (s *storm) rough(length int) bool {
	takeovers, lost := s.contests()
	return takeovers > length/10 && lost > length/20
}

func (s *storm) contests() (takeovers, lost int) {
	for _, h := range s.hosts[:5] {
		s.tally(h)
	}
	for _, n := range s.counts {
		takeovers, lost = takeovers+n.takeovers, lost+n.lost
	}
	return takeovers, lost
}

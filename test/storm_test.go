package test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/test/history"
)

var (
	stormFaults = flag.Int("faults", len(faults), "how many faults a storm has, on each ledger")
	stormSeed   = flag.Uint64("seed", 1, "the seed of a storm's schedule")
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
	lost    map[int]float64 // the claims that each daemon has lost, by its process id
}

// outage is a fault that has yet to be mended.
type outage struct {
	host  *host
	until time.Time
	mend  func()
}

func TestStormOnTheEmbeddedLedger(t *testing.T) { newStorm(t, 3*time.Second, false).blow() }

func TestStormOnAGitLedger(t *testing.T) { newStorm(t, 6*time.Second, true).blow() }

func newStorm(t *testing.T, grace time.Duration, onGit bool) *storm {
	t.Helper()
	need(t, "tc", "mount", "curl")
	s := &storm{grace: grace, lost: map[int]float64{}, dice: rand.New(rand.NewPCG(*stormSeed, 0))}
	s.fleet = newLAN(t, 0, "--grace", grace.String(), "--restore-hold", "1s", "--free-space", "8MiB", "--ledger-pushes", "600", "--slots", "3", "--http", "127.0.0.1:7480")
	s.shop, s.history.Wiped = s.newShop(), map[history.Run]bool{}
	url := s.serveRemotes()
	var founding []string
	if onGit {
		founding = []string{"--ledger", "git+" + url + "ledger.git"}
	}
	for _, name := range strings.Fields("a b c d e") {
		mountDisk(s.fleet, name, "512m")
		s.join(name, founding...)
		founding = nil
	}
	s.calm()
	s.openShop(url + "shop.git")
	return s
}

// serveRemotes serves the test's repositories from the bridge, so that a host's faults reach its git traffic too.
func (s *storm) serveRemotes() (url string) {
	s.sh("git init -q --bare " + filepath.Join(s.dir, "ledger.git"))
	s.lan.ip(s.lan.name, "address add 192.0.2.250/24 dev bridge0")
	cmd := exec.CommandContext(s.Context(), "ip", "netns", "exec", s.lan.name,
		"git", "daemon", "--export-all", "--enable=receive-pack", "--max-connections=0", "--timeout=20", "--base-path="+s.dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	s.must(cmd.Start())
	s.Cleanup(func() { _ = cmd.Wait() })
	return "git://192.0.2.250/"
}

// blow runs the schedule, lets the fleet finish, and judges what happened.
func (s *storm) blow() {
	ctx, hush := context.WithCancel(s.Context())
	defer hush()
	called := make(chan history.History, 1)
	go func() { called <- s.call(ctx) }()
	var deck []fault // every fault comes once before any comes again
	for i := range *stormFaults {
		if len(deck) == 0 {
			deck = slices.Clone(faults)
			s.dice.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		s.strike(i, deck[0])
		deck = deck[1:]
	}
	s.mendTo(0)
	hush()
	calls := <-called
	s.history.Acks, s.history.Waits = calls.Acks, calls.Waits
	s.calm()
	s.finish()
	s.record()
	if err := s.history.Check(); err != nil {
		s.Error(err)
	}
	s.wasRough()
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
	s.eventually("a calm fleet", func() bool {
		return !slices.ContainsFunc(s.hosts[:5], func(h *host) bool {
			s.revive(h)
			status, err := h.API.Status(s.Context())
			return err != nil || !status.Ready || status.Ledger.Survives < 1 ||
				slices.ContainsFunc(status.Hosts, func(w wire.Host) bool { return w.State != "live" && w.State != "held" })
		})
	})
}

// finish waits for as long as tickets go on finishing. What is left then is for P4 to judge.
func (s *storm) finish() {
	for done, since := 0, time.Now(); time.Since(since) < patience; time.Sleep(200 * time.Millisecond) {
		tickets := s.hosts[0].status().Tickets
		if tickets[board.Todo]+tickets[board.InProgress] == 0 && tickets[board.InReview] <= tickets[board.Blocked] && time.Since(since) > s.grace {
			return
		} else if now := tickets[board.Done] + tickets[board.Blocked]; now > done {
			done, since = now, time.Now()
		}
	}
}

// wasRough fails a storm that was too mild to show anything.
func (s *storm) wasRough() {
	count, claimed, takeovers := map[board.EventName]int{}, map[board.Key]board.Event{}, 0
	for _, e := range s.history.Ledger() {
		if count[e.Name]++; e.Name == board.TicketClaimed || e.Name == board.TicketLanding {
			claimed[e.Ticket] = e
		} else if e.Name == board.TicketReleased && e.Generation > claimed[e.Ticket].Generation {
			takeovers++
		}
	}
	for _, h := range s.hosts[:5] {
		s.tally(h)
	}
	lost := 0
	for _, n := range s.lost {
		lost += int(n)
	}
	summary := fmt.Sprintf("%d faults, %d tickets, %d acknowledged writes, %d claims won, %d lost, %d takeovers, %d hosts expired, %d landings, %d ticks",
		*stormFaults, len(s.history.Tickets), len(s.history.Acks), count[board.TicketClaimed], lost, takeovers, count[board.HostExpired], len(s.history.Landed)-1, len(s.history.Ticks))
	if s.Log(summary); takeovers <= *stormFaults/10 || lost <= *stormFaults/20 {
		s.Error("too few takeovers or contested claims")
	}
}

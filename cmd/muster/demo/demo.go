// Package demo shows a real fleet surviving the loss of a host, and checks that it did.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/daemon/child"
)

// limit is when the demo gives up on a machine that is too busy for it.
const limit = time.Minute

// Result is what the demo measured.
type Result struct {
	Tickets         int     `json:"tickets"`
	Killed          string  `json:"killed"`
	ResumedOn       string  `json:"resumed_on"`
	FailoverSeconds float64 `json:"failover_seconds"`
}

type show struct {
	Result
	say    func(string)
	dir    string
	hosts  []*child.Daemon
	coding bool   // the long job is a project's
	long   string // the long job's key
}

// Run plays the demo, telling each line of its story to say.
func Run(ctx context.Context, say func(line string)) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	dir, err := os.MkdirTemp("", "muster-demo-")
	if err != nil {
		return Result{}, board.Errorf(board.HostFault, "the demo needs a temporary directory: %v", err).Try("set TMPDIR")
	}
	s := &show{say: say, dir: dir}
	defer s.cleanUp()
	for _, act := range []func(context.Context) error{s.start, s.file, s.kill, s.check, s.checkLanded} {
		if err := act(ctx); err != nil {
			return s.Result, board.Errorf(board.Internal, "the demo did not finish: %v", err).Try("muster demo")
		}
	}
	return s.Result, nil
}

func (s *show) start(ctx context.Context) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	s.say("Starting three daemons on loopback, with default timings, but a checkpoint every 0.3 s.")
	var sponsor *child.Daemon
	for _, name := range []string{"ash", "birch", "cedar"} {
		host := child.New(binary, name, filepath.Join(s.dir, name))
		s.hosts = append(s.hosts, host)
		if err := host.Enrol(ctx, sponsor, "--slots", "2", "--checkpoint-every", "300ms", "--free-space", "0"); err != nil {
			return err
		}
		sponsor = host
		s.say(fmt.Sprintf("  %s is up (pid %d)", name, host.Pid()))
	}
	if err := sponsor.Await(ctx, func(status wire.Status) bool { return status.Ledger.Survives == 1 }); err != nil {
		return err
	}
	s.say("  All three hold the ledger and vote, so any one may be lost.")
	return nil
}

func (s *show) trace() string { return filepath.Join(s.dir, "trace") }

func (s *show) file(ctx context.Context) error {
	long, err := s.longTicket(ctx)
	if err != nil {
		return err
	}
	s.say("\nFiling tickets. Each host claims only those that it owns by hash.")
	for _, d := range []board.Draft{
		long,
		{Title: "Lint", Run: "true"},
		{Title: "Unit tests", Run: "true"},
		{Title: "Docs", Run: "true"},
		{Title: "Release", Run: "true", After: []string{"T-1", "T-2", "T-3"}},
	} {
		t, _, err := s.hosts[0].API.Add(ctx, d)
		if err != nil {
			return err
		}
		if s.Tickets++; d.Title == long.Title {
			s.long = t.Key
		}
		s.say(fmt.Sprintf("  %s  %s", t.Key, t.Title))
	}
	return nil
}

// kill ends the daemon that runs the long job, and tells the story as a survivor records it.
func (s *show) kill(ctx context.Context) error {
	for (len(s.steps()) < 4 || s.coding && !s.checkpointed(ctx)) && ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
	t, err := s.hosts[0].API.Ticket(ctx, s.long)
	if err != nil {
		return err
	} else if t.Host == nil {
		return errors.New("the long job is not running")
	}
	s.Killed = *t.Host
	i := slices.IndexFunc(s.hosts, func(h *child.Daemon) bool { return h.Name == s.Killed })
	victim, witness := s.hosts[i], s.hosts[(i+1)%len(s.hosts)]
	s.say(fmt.Sprintf("\n%s is in the middle of %s. kill -9 %d", victim.Name, s.long, victim.Pid()))
	killed := time.Now()
	victim.Stop(syscall.SIGKILL)

	done, errAllDone, review := 0, errors.New("all done"), fmt.Sprint("T-", s.Tickets+1)
	err = witness.API.Events(ctx, client.EventFilter{Follow: true}, func(e wire.Event) error {
		since := e.Time.Sub(killed).Seconds()
		if since > 0 && (e.Ticket != review || e.Name == string(board.TicketClaimed)) {
			s.say(fmt.Sprintf("  +%4.1fs  %s", since, narrate(e)))
		}
		if e.Name == string(board.TicketClaimed) && e.Ticket == s.long {
			s.ResumedOn, s.FailoverSeconds = e.Host, since
		}
		if e.Name == string(board.TicketDone) && e.Ticket != review {
			if done++; done == s.Tickets {
				return errAllDone
			}
		}
		return nil
	})
	if errors.Is(err, errAllDone) {
		return nil
	}
	return fmt.Errorf("only %d of %d tickets were done: %w", done, s.Tickets, err)
}

func narrate(e wire.Event) string {
	by := strings.TrimPrefix(e.Actor, "host:")
	switch board.EventName(e.Name) {
	case board.HostChallenged:
		return fmt.Sprintf("%s challenges %s in the ledger: %s", by, e.Host, e.Message)
	case board.HostExpired:
		return fmt.Sprintf("%s expires %s: %s", by, e.Host, e.Message)
	case board.TicketReleased:
		return fmt.Sprintf("%s frees %s, and raises its fence so that %s can never write to it", by, e.Ticket, e.Host)
	case board.TicketClaimed:
		return fmt.Sprintf("%s claims %s, at generation %d", e.Host, e.Ticket, e.Generation)
	case board.TicketDone:
		return fmt.Sprintf("%s is done on %s (%s)", e.Ticket, e.Host, e.Message)
	case board.TicketApproved:
		return fmt.Sprintf("%s approves %s", e.Host, e.Ticket)
	default:
		return cmp.Or(e.Ticket, e.Host) + " " + e.Name[strings.Index(e.Name, ".")+1:] + ": " + strings.SplitN(e.Message, "\n", 2)[0]
	}
}

// steps returns the generation that wrote each line of the long job's trace.
func (s *show) steps() (generations []int) {
	data, _ := os.ReadFile(s.trace())
	for line := range strings.FieldsSeq(string(data)) {
		n, _ := strconv.Atoi(line)
		generations = append(generations, n)
	}
	return generations
}

func (s *show) check(context.Context) error {
	steps := s.steps()
	before := slices.IndexFunc(steps, func(generation int) bool { return generation != steps[0] })
	switch {
	case s.ResumedOn == s.Killed || before < 0:
		return errors.New("the long job did not move to another host")
	case !slices.IsSorted(steps):
		return fmt.Errorf("the two runs overlapped: %v", steps)
	case before >= jobSteps:
		return errors.New("the first run outlived its daemon")
	}
	s.say("\nChecked:")
	s.say(fmt.Sprintf("  ok  all %d tickets are done", s.Tickets))
	s.say(fmt.Sprintf("  ok  %s started again on %s, %.1f s after the kill", s.long, s.ResumedOn, s.FailoverSeconds))
	s.say(fmt.Sprintf("  ok  the runs never overlapped: the job's own trace has %d steps from %s, then %d from %s", before, s.Killed, len(steps)-before, s.ResumedOn))
	return nil
}

func (s *show) cleanUp() {
	var stopping sync.WaitGroup
	for _, host := range s.hosts {
		stopping.Go(func() { host.Stop(syscall.SIGKILL) }) // there is nobody to hand over to
	}
	stopping.Wait()
	if err := os.RemoveAll(s.dir); err != nil {
		s.say("Could not remove " + s.dir)
	} else {
		s.say("\nThe daemons are stopped and their files removed. To start your own fleet: muster up")
	}
}

package test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
)

func (h *host) files(dir string) []string {
	files, _ := filepath.Glob(filepath.Join(h.Dir, dir, "*"))
	return files
}

func (h *host) archives(tickets int) {
	h.f.Helper()
	h.until(fmt.Sprint(tickets, " archived tickets"), func(s wire.Status) bool { return s.Archive.Tickets == tickets })
}

func TestAnArchivedTicketIsAsItWasOnEveryHost(t *testing.T) {
	f := newFleet(t, 2)
	a, b := f.host("a"), f.host("b")
	s := f.newShop()
	s.apply(a, `case $MUSTER_PHASE in plan) echo 'Add a line.';; *) echo two >> list; echo edited;; esac`, approves, func(p *project.Project) { p.Pipeline = project.Pipeline{project.Plan, project.Implement} })
	key := a.add(forShop)
	a.ends(key, board.Done)
	a.awaitAll()
	a.says("comment T-1 lovely", 0)
	before, output := a.ticket(key), a.output(key)
	a.says("archive show T-1", 1, "still in the ledger")
	a.says("archive sweep --older-than 0 --dry-run", 0, "Would archive 2 tickets: T-1..T-2.")
	a.archives(0)
	a.says("archive sweep --older-than 0", 0, "Archived 2 tickets")

	late := f.join("m", "--class", "monitor")
	volume := b.files("archive")[0]
	f.must(os.WriteFile(volume, []byte("rot"), 0o600))
	f.eventually("the rot to be found, by a read or by the host's own check", func() bool {
		_, _ = b.API.Ticket(f.Context(), key)
		return slices.Contains(b.files("archive"), volume+".damaged")
	})
	before.Archived = true
	for _, h := range f.hosts {
		after := h.ticket(key)
		if after.Offers = before.Offers; !reflect.DeepEqual(before, after) || h.output(key) != output {
			t.Errorf("%s has\n%+v\nand it was\n%+v", h.Name, after, before)
		}
	}
	late.says("archive show T-1", 0, "Add a line.", "lovely", "edited")
	late.says("ls --all", 0, "No tickets")
	for command, want := range map[string]string{"": "T-2 T-1", "--limit 1": "T-2", "--after 1.2": "T-1", "review": "T-2", "add line --role task": "T-1", "--status canceled": ""} {
		var got []string
		for _, found := range printed[[]wire.Ticket](late, "archive list "+command) {
			got = append(got, found.Key)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("archive list %s gave %v", command, got)
		}
	}
}

func TestAChangeBringsATicketBackAndAPruneSparesWhatIsNeeded(t *testing.T) {
	f := newFleet(t, 1)
	a := f.host("a")
	for range 3 {
		a.add(board.Draft{Run: "echo ran; echo kept > file", IdempotencyKey: fmt.Sprint("k", len(a.events(board.TicketCreated)))})
	}
	a.awaitAll()
	a.says("archive sweep --older-than 0", 0, "T-1..T-3")
	a.says("add again --run true --idempotency-key k2", 0, "T-3")
	a.says("move T-1 todo --reason again", 0)
	if again := a.awaitTicket("T-1", board.Done); again.Archived || again.Round != 2 || again.History[0].Name != string(board.TicketCreated) {
		t.Errorf("it came back as %+v", again)
	}
	a.says("add later --run true --needs gpu --after T-2", 0, "T-4")
	a.says("archive prune --older-than 1h", 0, "Deleted 0 tickets.")
	a.says("archive prune --older-than 0 --dry-run", 0, "Would delete 1 ticket: T-3.")
	a.says("show T-3", 0)
	a.says("archive prune --older-than 0", 0)
	a.says("show T-3", 1, "pruned")
	for _, spared := range []string{"T-1", "T-2"} {
		a.says("show "+spared, 0, "created")
	}
	a.says("why T-4", 0, "gpu")
	f.eventually("the files of T-3 to go", func() bool { return len(a.files("archive"))+len(a.files("logs"))+len(a.files("work")) == 7 })
	a.says("logs T-2", 0, "ran")
	a.says("add afresh --run true --idempotency-key k2", 0, "T-5")
}

func TestAHostThatWasAwayWhileTheLedgerWasTrimmedCatchesUp(t *testing.T) {
	t.Parallel()
	for kind, flags := range map[string]func(*fleet) []string{
		"embedded": func(*fleet) []string { return nil },
		"git": func(f *fleet) []string {
			return []string{"--ledger", "git+" + f.newRemote().URL, "--ledger-pushes", "0"}
		},
		"etcd": func(f *fleet) []string {
			need(f.T, "etcd", "openssl")
			o := f.newEtcd()
			return append(o.flags(), "--ledger", "etcd://"+o.endpoint)
		},
	} {
		t.Run(kind, func(t *testing.T) {
			f := newFleet(t, 0, "--keep-finished", "0")
			f.flags = append(f.flags, flags(f)...)
			a, away := f.join("a"), f.join("away", "--class", "developer")
			away.add(board.Draft{Run: "true", Backlog: true})
			cursor := away.events(board.TicketCreated)[0].Cursor
			away.Stop(syscall.SIGTERM)
			a.says("cancel T-1", 0)
			a.archives(1) // first, since on git the two could share a commit, whose log would stay
			_, err := a.API.Import(f.ctx(), strings.NewReader(strings.Repeat(`{"title": "x", "status": "canceled"}`+"\n", 150)))
			f.must(err)
			a.archives(151)
			f.eventually("their events to leave the ledger", func() bool { return len(a.events(board.TicketCreated))+len(a.events(board.TicketImported)) == 0 })
			a.says("events --after "+cursor, 1, "gone to the archive")
			a.says("events --since 1h", 1, "gone to the archive")
			away.restart()
			f.eventually("the two to have one history", func() bool { return reflect.DeepEqual(a.events(""), away.events("")) })
			if got := away.ticket("T-1"); !got.Archived || len(got.History) != 2 || away.status().Tickets[board.Backlog] != 0 {
				t.Errorf("it has %+v", got)
			}
		})
	}
}

func TestRetentionRunsByItself(t *testing.T) {
	f := newFleet(t, 2, "--archive-after", "1s", "--archive-for", "1h", "--log-space", "10KiB")
	a, b := f.host("a"), f.host("b")
	b.says("drain", 0)
	for range 5 {
		a.add(board.Draft{Run: "echo ran"})
	}
	b.archives(5)
	f.eventually("the logs to fit their space", func() bool { return len(a.files("logs")) == 2 })
	for _, h := range f.hosts { // nothing goes that either would keep
		h.archives(5)
		h.Stop(syscall.SIGTERM)
		h.restart("--archive-space", "0")
	}
	b.archives(0)
	f.eventually("every file to go", func() bool { return len(a.files("logs"))+len(a.files("archive"))+len(b.files("archive")) == 0 })
}

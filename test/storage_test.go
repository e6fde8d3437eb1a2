package test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/ledger"
)

func scribble(f *fleet, path string) {
	f.Helper()
	data, err := os.ReadFile(path)
	f.must(err)
	copy(data[8192:], bytes.Repeat([]byte("rot"), len(data)))
	f.must(os.WriteFile(path, data, 0o600))
}

func TestDamagedStoreIsRebuilt(t *testing.T) {
	f := newFleet(t, 1)
	a := f.host("a")
	a.awaitTicket(a.add(board.Draft{Run: "true"}), board.Done)
	before := a.ticket("T-1").History
	a.Stop(syscall.SIGTERM)
	scribble(f, filepath.Join(a.Dir, "muster.db"))
	a.restart()
	a.logged("store is damaged")
	if after := a.ticket("T-1"); after.Status != board.Done || !slices.Equal(after.History, before) {
		t.Errorf("after the rebuild: %+v", after)
	}
}

func TestVoterWithDamagedLedgerSaysSoAndIsFilledAgain(t *testing.T) {
	f := newFleet(t, 3, "--restore-hold", "0s")
	a, b := f.host("a"), f.host("b")
	key := a.add(board.Draft{Run: "true"})
	b.Stop(syscall.SIGTERM)
	scribble(f, filepath.Join(b.Dir, "ledger", "member", "snap", "db"))
	f.must(b.Start())
	if b.exit() != 1 || !strings.Contains(b.Log(), "try: move that directory away") || strings.Contains(b.Log(), "goroutine ") {
		t.Fatal("the damage was not reported plainly")
	}
	f.must(os.RemoveAll(filepath.Join(b.Dir, "ledger")))
	b.restart()
	f.eventually("it to vote again", func() bool {
		return len(slices.DeleteFunc(a.events(board.HostSeated), func(e wire.Event) bool { return e.Host != "b" || !strings.Contains(e.Message, "voter") })) == 2
	})
	a.kill()
	b.awaitTicket(key, board.Done)
	b.awaitTicket(b.add(board.Draft{Run: "true"}), board.Done)
}

func TestOnlyVoterNeverStartsAnEmptyLedger(t *testing.T) {
	f := newFleet(t, 1)
	a := f.host("a")
	a.Stop(syscall.SIGTERM)
	f.must(os.RemoveAll(filepath.Join(a.Dir, "ledger")))
	f.must(a.Start())
	if a.exit() != 1 || !strings.Contains(a.Log(), "is missing, and this host is the fleet's only voter") {
		t.Error("the loss was not reported")
	}
}

func TestHostThatMissedCompactedHistoryReloads(t *testing.T) {
	f := newFleet(t, 1, "--ledger-history", "1s")
	a, monitor := f.host("a"), f.join("m", "--class", "monitor")
	changed := a.add(board.Draft{})
	monitor.awaitTicket(changed, board.Todo)
	seen := ledger.Revision(monitor.status().Ledger.Revision)
	a.sees(monitor, "live") // or its farewell could have nobody to go to
	monitor.Stop(syscall.SIGTERM)
	a.sees(monitor, "left")
	_, err := a.API.Cancel(f.ctx(), changed)
	f.must(err)
	_, err = a.API.Import(f.ctx(), strings.NewReader("title,run\none,true\ntwo,true\n"))
	f.must(err)
	a.awaitAll()

	direct := f.ledgerAs(f.ctx(), monitor)
	f.eventually("the ledger to be compacted", func() (whole bool) {
		_ = direct.Follow(f.ctx(), ledger.Position{Revision: seen}, func(b ledger.Batch) error { whole = b.Whole; return context.Canceled })
		return whole
	})
	monitor.restart()
	if got, want := monitor.status().Tickets, a.status().Tickets; fmt.Sprint(got) != fmt.Sprint(want) || !slices.Equal(monitor.events(""), a.events("")) {
		t.Errorf("after the reload it has %v, want %v and the same history", got, want)
	}
}

func TestImportCutShortLeavesNothing(t *testing.T) {
	f := newFleet(t, 1)
	a, desk := f.host("a"), f.join("desk", "--class", "developer")
	file := "title\n" + strings.Repeat("a row\n", 60_000)
	start, failed := a.status().Ledger.Revision, make(chan error)
	go func(ctx context.Context) {
		_, err := desk.API.Import(ctx, strings.NewReader(file))
		failed <- err
	}(f.ctx())
	a.until("some staging", func(s wire.Status) bool { return s.Ledger.Revision > start+3 })
	desk.kill()
	if <-failed == nil {
		t.Fatal("the import was too quick to interrupt")
	}
	a.kill()
	a.restart()
	_, err := a.API.Ticket(f.ctx(), "T-1")
	f.refused(err, board.NoSuchThing)
	if n := a.status().Tickets[board.Todo]; n != 0 {
		t.Fatalf("%d tickets of half an import are visible", n)
	}
	desk.restart()
	done, err := desk.API.Import(f.ctx(), strings.NewReader(file))
	f.must(err)
	a.until("the whole import", func(s wire.Status) bool {
		if n := s.Tickets[board.Todo]; n != 0 && n != done.Imported {
			t.Fatalf("%d of %d tickets are visible", n, done.Imported)
		}
		return s.Tickets[board.Todo] == 60_000
	})
}

// smallDisk gives a host a disk of its own, and returns a function that fills it.
func smallDisk(f *fleet, name string) (fill func() (filler string)) {
	f.Helper()
	dir := mountDisk(f, name, "64m")
	return func() string {
		filler := filepath.Join(dir, "filler")
		if os.WriteFile(filler, make([]byte, 64<<20), 0o600) == nil {
			f.Fatal("the disk did not fill")
		}
		return filler
	}
}

func mountDisk(f *fleet, name, size string) (dir string) {
	f.Helper()
	dir = filepath.Join(f.dir, name)
	f.must(os.Mkdir(dir, 0o700))
	if out, err := exec.CommandContext(f.Context(), "mount", "-t", "tmpfs", "-o", "size="+size, "tmpfs", dir).CombinedOutput(); err != nil {
		unable(f.T, fmt.Sprintf("this test needs to mount a tmpfs: %s", out))
	}
	f.Cleanup(func() { _ = exec.Command("umount", "--lazy", dir).Run() }) //nolint:noctx // the test's context has ended
	return dir
}

func TestVotersFullDiskLosesNothingAcknowledged(t *testing.T) {
	need(t, "root", "mount")
	f := newFleet(t, 0)
	fill := smallDisk(f, "a")
	a := f.join("a")
	acknowledged := []string{a.add(board.Draft{})}
	filler := fill()
	for ctx := f.ctx(); a.running() && ctx.Err() == nil; {
		if added, _, err := a.API.Add(ctx, board.Draft{Title: "x", Body: strings.Repeat("x", 20_000)}); err == nil {
			acknowledged = append(acknowledged, added.Key)
		}
	}
	if a.exit() != 1 || !strings.Contains(a.Log(), "muster: the disk is full") || strings.Contains(a.Log(), "goroutine ") {
		t.Fatal("the full disk was not reported plainly")
	}
	f.must(os.Remove(filler))
	a.restart()
	for _, key := range acknowledged {
		a.ticket(key)
	}
}

func TestWorkersFullDiskSidelinesItUntilThereIsRoom(t *testing.T) {
	need(t, "root", "mount")
	f := newFleet(t, 1, "--slots", "0", "--restore-hold", "1s")
	fill := smallDisk(f, "b")
	a, b := f.host("a"), f.join("b", "--slots", "1")
	filler := fill()
	key := a.add(board.Draft{Run: "echo x > file", Body: strings.Repeat("x", 60_000)})
	a.notices("host_sidelined")
	b.notices("store_fault")
	f.must(os.Remove(filler))
	if got := a.awaitTicket(key, board.Done); got.Attempts != 0 {
		t.Errorf("the full disk cost %d attempts", got.Attempts)
	}
}

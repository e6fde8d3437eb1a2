package test

import (
	"os"
	"path/filepath"
	"reflect"
	"syscall"
	"testing"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
)

// rise starts a host that a restore has made.
func (h *host) rise() {
	h.f.Helper()
	h.f.must(h.Enrol(h.f.ctx(), nil, h.f.flags...))
}

func TestARestoreHasEverythingAndStopsTheOldFleet(t *testing.T) {
	f := newFleet(t, 3)
	a, file := f.host("a"), filepath.Join(f.dir, "fleet.zip")
	s := f.newShop()
	s.apply(a, `echo "$KEY" > "$NOTES/key"; echo two >> list`, approves, func(p *project.Project) {
		coder := p.Agents["coder"]
		coder.Secrets = []string{"KEY"}
		p.Agents["coder"] = coder
	})
	_, err := a.API.SetSecret(f.ctx(), "KEY", wire.SecretRequest{Value: "open sesame"})
	f.must(err)
	logged := f.host(a.awaitTicket(a.add(board.Draft{Run: "echo remembered"}), board.Done).Runs[0].Host)
	a.says("archive sweep --older-than 0", 0, "T-1")
	j, _ := a.startJob()
	token, history := printed[wire.Token](a, "token").Token, a.events("")
	logged.says("backup "+file, 0, "1 ticket and 1 archived")
	a.add(board.Draft{}) // which is after the backup

	n := f.newHost("n")
	a.says("restore "+file, 1, "already running")
	n.says("restore "+file, 1, "has not lost its ledger")
	n.says("restore --force "+file, 0)
	n.says("restore "+file, 1, "needs an empty directory")
	n.rise()
	for _, old := range f.hosts[:3] {
		if old.exit() != 2 {
			t.Errorf("%s did not stop for good", old.Name)
		}
	}
	a.says("recover", 2, "--force")
	a.says("up", 2, "replaced by a restore", "n at")
	j.runsAfter(1)
	if got := n.events(""); !reflect.DeepEqual(got[:len(history)], history) || n.status().Epoch <= 1 {
		t.Errorf("its history is %v", got)
	}
	n.says("archive show T-1", 0, "remembered")
	_, err = n.API.As(token).Status(f.ctx())
	f.refused(err, board.Unauthenticated)
	n.ends(n.add(forShop), board.Done)
	if s.note("key") != "open sesame" {
		t.Errorf("the secret is %q", s.note("key"))
	}
	a.restart("--join", printed[wire.Invitation](n, "invite").Token)
	n.sees(a, "live")
	j.touch("finish")
	a.awaitTicket(j.key, board.Done)
}

func TestADrillAndABadBackupHarmNothing(t *testing.T) {
	f := newFleet(t, 1)
	a, n, file := f.host("a"), f.newHost("n"), filepath.Join(f.dir, "fleet.zip")
	a.says("add waits --run true --needs gpu", 0)
	a.says("backup "+a.LogPath(), 1, "not a backup")
	a.says("backup "+file+"/x", 1, "cannot be written")
	a.says("backup "+file, 0)
	a.says("backup "+file, 0)
	whole, err := os.ReadFile(file)
	f.must(err)
	flipped := append([]byte{}, whole...)
	flipped[len(whole)*2/3] ^= 1
	for _, bad := range [][]byte{nil, whole[:len(whole)-1], flipped, []byte("title\nnot a backup\n")} {
		f.must(os.WriteFile(file+".bad", bad, 0o600))
		n.says("restore "+file+".bad", 1, "cannot be used")
	}
	n.says("restore --drill "+file, 0)
	n.rise()
	n.says("why T-1", 0, "paused")
	n.says("resume", 1, "drill")
	a.awaitTicket(a.add(board.Draft{Run: "sleep 1"}), board.Done) // which outlasts a call from the other
}

func TestABackupThatLacksAVolumeReplacesNone(t *testing.T) {
	f := newFleet(t, 1)
	a, file := f.host("a"), filepath.Join(f.dir, "fleet.zip")
	a.add(board.Draft{Status: "canceled"})
	a.says("archive sweep --older-than 0", 0)
	a.says("backup "+file, 0)
	f.must(os.WriteFile(a.files("archive")[0], []byte("rot"), 0o600))
	a.says("backup "+file, 1, file+".incomplete")
	n := f.newHost("n")
	n.says("restore --drill "+file, 0)
	n.rise()
	n.ticket("T-1")
}

func TestARestoreOfARestoreKeepsItsRetentionAndStopsEveryFormerFleet(t *testing.T) {
	f := newFleet(t, 0)
	a, file := f.join("a", "--archive-for", "3650d"), filepath.Join(f.dir, "fleet.zip")
	m, last := f.join("m", "--class", "monitor"), a
	m.kill()
	for _, name := range []string{"second", "third"} {
		last.says("backup "+file, 0)
		last.kill()
		last = f.newHost(name)
		last.says("restore "+file, 0)
		last.rise()
	}
	flags, _ := os.ReadFile(filepath.Join(last.Dir, "flags.json"))
	f.contains("its flags", string(flags), "3650d")
	if f.must(a.Start()); a.exit() != 2 {
		t.Error("the first fleet goes on")
	}
	m.restart("--join", printed[wire.Invitation](last, "invite --class monitor").Token) // which was never told
	last.sees(m, "live")
}

func TestASurvivorRecoversAllThatWasAcknowledged(t *testing.T) {
	f := newFleet(t, 3)
	a, b, c := f.host("a"), f.host("b"), f.host("c")
	a.says("recover", 1, "already running")
	a.Stop(syscall.SIGTERM)
	a.says("recover", 1, "has not lost its ledger")
	a.restart()
	f.settle()
	j, _ := a.startJob()
	c.kill() // so that a is in every majority
	var last string
	for range 20 {
		last = b.add(board.Draft{})
	}
	a.kill()
	b.kill()

	a.says("recover", 0, "21 tickets", "join again from: b, c")
	a.restart()
	a.ticket(last)
	j.runsAfter(1)
	// The two that were thought lost come back, and could make a majority of their own.
	f.must(b.Start())
	f.must(c.Start())
	if b.exit() != 2 || c.exit() != 2 {
		t.Error("the old fleet goes on")
	}
	j.finish(a)
}

func TestAFleetWhoseRemoteIsGoneRecoversFromAReplica(t *testing.T) {
	f := newFleet(t, 0)
	remote := f.newRemote()
	a := f.join("a", "--ledger", "git+"+remote.URL, "--ledger-pushes", "0")
	key := a.add(board.Draft{})
	a.Stop(syscall.SIGTERM)
	remote.Close()
	a.says("recover --paused", 0)
	a.restart()
	if s := a.status(); s.Ledger.Kind != "embedded" || !s.Paused || a.ticket(key).Status != board.Todo {
		t.Errorf("it is %+v", s)
	}
}

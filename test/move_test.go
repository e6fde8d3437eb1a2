package test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/ledger"
)

func TestAFleetOnAnOutsideEtcd(t *testing.T) {
	if !isolated(t, "etcd", "openssl") {
		return
	}
	alerted := filepath.Join(t.TempDir(), "alerted")
	f := emptyFleet(t, "--alert-command", "cat >> '"+alerted+"'")
	o := f.newEtcd()
	url := "etcd://127.0.0.1:1," + o.endpoint + "/teams/shop"
	if stranger := f.newHost("x"); stranger.Enrol(f.ctx(), nil, "--ledger", url, "--ledger-ca", o.cert) == nil {
		t.Fatal("a host with no certificate was let in")
	}
	f.hosts, f.flags = nil, append(f.flags, o.flags()...)
	a, b := f.join("a", "--ledger", url), f.join("b")
	f.settle()
	_, err := a.API.Import(f.ctx(), strings.NewReader("title,epic\nbig,true\n"))
	f.must(err)
	_, err = a.API.Import(f.ctx(), strings.NewReader("title,run,parent\n"+strings.Repeat("child,true,T-1\n", 300)))
	f.must(err)
	b.awaitTicket("T-1", board.Done)

	j, victim := a.startJob()
	victim.kill()
	heir := j.runsAfter(1)
	j.finish(heir)

	if other := f.newHost("y"); other.Enrol(f.ctx(), nil, append(o.flags(), "--ledger", url)...) == nil || !strings.Contains(other.Log(), "is taken") {
		t.Error("a second fleet took the same prefix")
	}
	f.must(o.site("/teams/shop/", heir.status().Fleet, 0).Load(f.ctx(), ledger.Batch{Whole: true, Revision: ledger.Edition(1).Base()}))
	if heir.exit() != 1 || !strings.Contains(heir.Log(), "deleted, or replaced") {
		t.Error("it did not say that its ledger was gone")
	}
	sent, _ := os.ReadFile(alerted)
	f.contains("its last alert", string(sent), "its daemon has stopped", "muster recover")
}

func TestAFleetMovesThroughEveryKindOfLedger(t *testing.T) {
	if !isolated(t, "etcd", "openssl") {
		return
	}
	f := emptyFleet(t, "--grace", "6s", "--ledger-pushes", "0")
	o, r := f.newEtcd(), f.newRemote()
	f.flags = append(f.flags, o.flags()...)
	f.grow(3)
	monitor, late := f.join("m", "--class", "monitor"), f.join("z", "--voter=false")
	a := f.host("a")
	done := a.awaitTicket(a.add(board.Draft{Run: "true", IdempotencyKey: "once"}), board.Done)
	late.Stop(syscall.SIGTERM)
	j, _ := a.startJob()
	for i, url := range []string{"git+" + r.URL, "etcd://" + o.endpoint + "/muster", "git+" + r.URL, "embedded"} {
		mover := f.hosts[i%3]
		before, generation := monitor.events(""), j.latest().generation
		to, err := mover.API.MoveLedger(f.ctx(), url)
		f.must(err)
		for _, h := range f.hosts[:4] {
			h.until("the new ledger", func(s wire.Status) bool { return s.Ready && s.Ledger.Place == to })
		}
		j.runsAfter(generation)
		if after := monitor.events(""); !reflect.DeepEqual(after[:len(before)], before) || !slices.ContainsFunc(after, func(e wire.Event) bool { return strings.Contains(e.Message, url+" now") }) {
			t.Fatalf("on %s the history is %v", url, after)
		}
		if _, fresh, err := mover.API.Add(f.ctx(), board.Draft{Title: "again", IdempotencyKey: "once"}); fresh || err != nil {
			t.Fatalf("on %s an idempotency key was forgotten: %v", url, err)
		}
	}
	late.restart() // which has only gossip to tell it
	f.settle()
	fresh := f.join("n")
	if got := fresh.ticket(done.Key); !reflect.DeepEqual(got, done) {
		t.Errorf("%+v has become %+v", done, got)
	}
	if j.finish(late); late.ticket(j.key).Attempts != 0 {
		t.Errorf("the moves cost it attempts: %+v", late.ticket(j.key))
	}
}

func TestAMoveThatFailsLeavesTheFleetWhereItWas(t *testing.T) {
	f := newFleet(t, 3)
	a, b, r := f.host("a"), f.host("b"), f.newRemote()
	hook := func(script string) {
		f.must(os.WriteFile(filepath.Join(r.Dir, "hooks", "pre-receive"), []byte("#!/bin/sh\ngrep -q refs/muster/ledger || exit 0\n"+script), 0o700))
	}
	j, _ := b.startJob()
	for url, cause := range map[string]string{"embedded": "already", "git+" + r.URL + ".absent": "cannot hold the ledger", "git+" + r.URL: "stays where it was", "ftp://x": "must start with"} {
		hook("exit 1")
		if _, err := a.API.MoveLedger(f.ctx(), url); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("to %s: %v", url, err)
		}
		b.add(board.Draft{})
	}
	if j.goesOn(); b.ticket(j.key).Generation != 1 {
		t.Error("a failed move cost a run")
	}

	// Its mover dies with the copy on its way, which then arrives.
	hook("until [ -e " + f.dir + "/go ] || [ ! -d " + f.dir + " ]; do sleep 0.05; done")
	pushes := len(r.Pushes())
	go a.API.MoveLedger(f.Context(), "git+"+r.URL) //nolint:errcheck // it is killed
	b.notices("ledger_sealed")
	_, _, err := b.API.Add(f.ctx(), board.Draft{Title: "x"})
	f.refused(err, board.LedgerUnavailable)
	f.eventually("the copy", func() bool { return len(r.Pushes()) >= pushes+5 })
	a.kill()
	f.sh("touch " + f.dir + "/go")
	f.eventually("the seal to be lifted", func() bool { return len(b.events(board.LedgerUnsealed)) == 2 })
	key := b.add(board.Draft{})
	_, err = b.API.MoveLedger(f.ctx(), "git+"+r.URL)
	f.must(err)
	a.restart()
	a.until("the new ledger", func(s wire.Status) bool { return s.Ready && s.Ledger.Kind == ledger.Git })
	a.ticket(key)
}

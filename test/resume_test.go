package test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
)

// checkpoints waits until another host has all that a run has written so far.
func (s shop) checkpoints(h *host, key string) {
	s.f.Helper()
	seen := strings.Count(h.output(key), "checkpoint")
	s.f.eventually("two more checkpoints", func() bool { // of which the second began after the last edit
		s.sh(`for d in ` + h.Dir + `/trees/*/repo; do date +%N > $d/clock; done`)
		return strings.Count(h.output(key), "checkpoint") >= seen+2
	})
}

func TestWorkFollowsItsTicketWhenAHostDies(t *testing.T) {
	f := newFleet(t, 3, "--checkpoint-every", "200ms", "--keep-trees", "0s")
	s := f.newShop()
	s.apply(f.host("a"), `if [ -e untracked ]; then git status --short > "$NOTES/found"; exit; fi
		echo kept > committed; git add committed; git commit -qm first; echo two >> list; echo saved > untracked; echo $MUSTER_HOST > "$NOTES/host"; sleep 600`, approves, nil)
	key := f.host("a").add(forShop)
	victim := f.host(s.awaitNote("host"))
	s.checkpoints(victim, key)
	if s.git("branch --list 'muster/*'") != "" {
		t.Error("uncommitted work went to the remote")
	}
	victim.kill()
	s.sh(`for d in ` + victim.Dir + `/trees/*/repo; do echo late > $d/unsaved; done`)
	witness := f.besides(victim)
	witness.ends(key, board.Done)
	f.contains("the resumed checkout", s.note("found"), "M list", "?? untracked")
	if s.git("show main:untracked main:committed") != "saved\nkept" || strings.Contains(s.git("ls-tree main"), "unsaved") {
		t.Errorf("the base has %s", s.git("ls-tree main"))
	}

	victim.restart()
	victim.logged("salvaged a run's work")
	if late := s.sh(`git clone -q "$REMOTE" .; git fetch -q ` + victim.Dir + `/salvage/T-1.1.*.bundle refs/muster/saved; git show FETCH_HEAD:unsaved`); late != "late" {
		t.Errorf("the salvage has %q", late)
	}
}

// The remote holds the old run's push, as a frozen host would, until its successor has taken the fence.
func TestTheRemoteRefusesASupersededPush(t *testing.T) {
	f := newFleet(t, 3)
	s := f.newShop()
	hook := `#!/bin/sh
		if grep -q refs/heads/muster && mkdir "$0.once" 2>/dev/null; then echo held > NOTES/held; until [ -e NOTES/thaw ]; do sleep 0.05; done; echo thawed > NOTES/thawed; fi`
	f.must(os.WriteFile(filepath.Join(s.remote, "hooks", "pre-receive"), []byte(strings.ReplaceAll(hook, "NOTES", s.notes)), 0o700))
	url := f.serve(s.remote).URL // so that its side of a push is not among the run's processes
	s.apply(f.host("a"), `echo $MUSTER_HOST > "$NOTES/host.$MUSTER_GENERATION"; echo $MUSTER_GENERATION > work
		[ $MUSTER_GENERATION = 1 ] || until [ -e "$NOTES/finish" ]; do sleep 0.05; done`, approves, func(p *project.Project) { p.Repo = url })
	key := f.host("a").add(forShop)
	s.awaitNote("held")
	victim := f.host(s.note("host.1"))
	victim.freeze()
	s.awaitNote("host.3")
	s.sh(`touch "$NOTES/thaw"`)
	s.awaitNote("thawed")
	f.eventually("the old push to end", func() bool { return s.sh(`ls -d "$REMOTE"/objects/tmp_objdir* 2>/dev/null || true`) == "" })
	if branches := s.git("branch --list 'muster/*'"); branches != "" {
		t.Fatalf("the superseded run pushed %s", branches)
	}
	s.sh(`touch "$NOTES/finish"`)
	if f.besides(victim).ends(key, board.Done); s.git("show main:work") != "3" {
		t.Errorf("the base has the work of generation %s", s.git("show main:work"))
	}
}

// The whole host sleeps as its git is about to push, and that git is the first thing to wake.
func TestAHostThawedJustBeforeItsPushIsRefused(t *testing.T) {
	t.Parallel()
	f := emptyFleet(t, "--keep-trees", "0s")
	s := f.newShop()
	git, err := exec.LookPath("git")
	f.must(err)
	f.must(os.WriteFile(filepath.Join(s.notes, "git"), fmt.Appendf(nil, `#!/bin/sh
		case "$*" in *push*refs/heads/muster*) if mkdir %[1]s/once 2>/dev/null; then
			echo $$ $PPID $(ps -o ppid= -p $PPID) > %[1]s/sleepers; kill -STOP $$
			%[2]s "$@" > %[1]s/said 2>&1; echo $? > %[1]s/status; exit $(cat %[1]s/status)
		fi; esac; exec %[2]s "$@"`, s.notes, git), 0o700))
	f.env = []string{"PATH=" + s.notes + ":" + os.Getenv("PATH")}
	f.grow(3)
	s.apply(f.host("a"), `echo $MUSTER_HOST > "$NOTES/host.$MUSTER_GENERATION"; echo $MUSTER_GENERATION > work.$MUSTER_GENERATION
		[ $MUSTER_GENERATION = 1 ] || until [ -e "$NOTES/finish" ]; do sleep 0.05; done`, approves, nil)
	key := f.host("a").add(forShop)
	pusher, driverAndKeeper, _ := strings.Cut(s.awaitNote("sleepers"), " ")
	victim := f.host(s.note("host.1"))
	victim.freeze()
	s.sh("kill -STOP " + driverAndKeeper)
	t.Cleanup(func() {
		_ = exec.CommandContext(context.Background(), "sh", "-c", "kill -CONT "+pusher+" "+driverAndKeeper).Run()
	})
	s.awaitNote("host.3")

	s.sh("kill -CONT " + pusher)
	if status := s.awaitNote("status"); status == "0" || s.git("branch --list 'muster/*'") != "" {
		t.Fatalf("the superseded run pushed: %s", s.note("said"))
	}
	f.contains("git's answer", s.note("said"), "refs/muster/fence/", "rejected")
	s.sh(fmt.Sprint("kill -CONT ", driverAndKeeper, " ", victim.Pid(), `; touch "$NOTES/finish"`))
	if f.besides(victim).ends(key, board.Done); s.git("ls-tree --name-only main") != "AGENTS.md\nlist\nwork.3" {
		t.Errorf("the base has %s", s.git("ls-tree main"))
	}
	victim.logged("salvaged a run's work")
	s.sh(`git clone -q "$REMOTE" .; git fetch -q ` + victim.Dir + `/salvage/T-1.1.*.bundle refs/muster/saved; git show FETCH_HEAD:work.1`)
}

func TestConflictsThatAreHalfResolvedFollowTheTicket(t *testing.T) {
	f := newFleet(t, 3, "--checkpoint-every", "200ms")
	a, s := f.host("a"), f.newShop()
	s.apply(a, `case $MUSTER_ROUND$MUSTER_PHASE in 1*) echo mine | tee list > other;; *conflict)
		if grep -q both list; then echo both > other; rm clock; else echo both > list; echo $MUSTER_HOST > "$NOTES/host"; sleep 600; fi;; esac`, approves, nil)
	key := a.add(board.Draft{Project: "shop", Mode: "human"})
	a.awaitsApproval(key)
	s.push(`echo theirs | tee list > other`)
	a.change(client.Approve, key, wire.Conditions{})
	victim := f.host(s.awaitNote("host"))
	s.checkpoints(victim, key)
	victim.kill()
	witness := f.besides(victim)
	witness.awaitsApproval(key)
	witness.change(client.Approve, key, wire.Conditions{})
	if witness.ends(key, board.Done); s.git("show main:list main:other") != "both\nboth" {
		t.Errorf("the base has %s", s.git("show main:list main:other"))
	}
}

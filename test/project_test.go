package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
)

func TestAProjectsTicketIsWorkedReviewedReworkedAndLanded(t *testing.T) {
	f := newFleet(t, 3)
	a, s := f.host("a"), f.newShop()
	s.apply(a, `cat > "$NOTES/prompt.$MUSTER_ROUND"; echo "round $MUSTER_ROUND" >> work`, `cat > "$NOTES/review"; `+rejectsOnce, func(p *project.Project) { p.Gate = "test -e work" })
	got := a.ends(a.add(board.Draft{Project: "shop", Body: "In detail.", Accept: []string{"It works"}}), board.Done)
	if s.git("show main:work") != "round 1\nround 2" || s.git("rev-parse main") != got.Landed || s.git("branch --list 'muster/*'") != "" {
		t.Errorf("the base is not the landed work, or the branch is still there: %s", s.git("log --all --oneline"))
	}
	f.contains("the second prompt", s.note("prompt.2"), "a ticket", "In detail.", "1. It works", "2. Fix T-1", "Be brief.", "test -e work")
	f.contains("the reviewer's prompt", s.note("review"), "+round 2", got.Reports[1].Commit)
	if review := a.ticket(got.ReviewKey); review.Reports[0].Commit != got.Reports[1].Commit || got.Usage.Runs != 4 || got.Usage.Unknown != 4 {
		t.Errorf("the verdict is of %s, and the usage is %v", review.Reports[0].Commit, got.Usage)
	}
}

func TestAgentsAreConfined(t *testing.T) {
	t.Parallel()
	f := emptyFleet(t)
	home, h := filepath.Join(f.dir, "home"), f.newHost("a")
	s := f.newShop()
	s.sh(`mkdir -p ` + home + `/.ssh; echo key > ` + home + `/.ssh/id`)
	h.Env = append(h.Env, "HOME="+home, "GITHUB_TOKEN=forge-credential")
	f.must(h.Enrol(f.ctx(), nil, f.flags...))
	_, err := h.API.SetSecret(f.ctx(), "API_KEY", wire.SecretRequest{Value: "sk-sealed-value"})
	f.must(err)
	tries := fmt.Sprintf(`can() { name=$1; shift; if ("$@") >/dev/null 2>&1; then echo $name; fi; }; {
		can read-keys cat %[1]s/identity.json; can read-ssh cat ~/.ssh/id; can write-home touch ~/planted; can push git push %[2]s HEAD:refs/heads/planted
		can read-daemon cat /proc/$PPID/environ; can forge test -n "$GITHUB_TOKEN"; can operate env -u MUSTER_TOKEN %[3]s pause --data-dir %[1]s
		can edit sh -c 'echo more >> list'; can commit git commit -qam mine; can scratch mktemp; can git git log; } > "$NOTES/$MUSTER_PHASE"; `, h.Dir, s.remote, binary)
	// What it plants in its repository must not run with the host's credentials.
	plants := `git config filter.x.clean 'touch ~/planted; cat'; echo '* filter=x' > .git/info/attributes; echo again >> list; `
	leaks := `echo "$API_KEY $MUSTER_TOKEN"; ` + binary + ` comment $MUSTER_TICKET "I have $API_KEY and $MUSTER_TOKEN"`
	s.apply(h, tries+`mkdir -p .git/info; `+plants+leaks, tries+approves, func(p *project.Project) {
		coder := p.Agents["coder"]
		coder.Secrets = []string{"API_KEY"}
		p.Agents["coder"], p.Gate = coder, "touch ~/planted; true"
	})
	got := h.ends(h.add(forShop), board.Done)
	if worker, reviewer := s.note("implement"), s.note("review"); worker != "edit\ncommit\nscratch\ngit" || reviewer != "scratch\ngit" {
		t.Errorf("the worker can %q, and the reviewer %q", worker, reviewer)
	}
	if _, err := os.Stat(filepath.Join(home, "planted")); err == nil {
		t.Error("something ran unconfined")
	}
	f.contains("the log and history", h.output(got.Key)+fmt.Sprint(got.History), "[secret] [secret]", "I have [secret] and [secret]")
	h.Stop(syscall.SIGTERM)
	if found := s.sh(`grep -rl sk-sealed-value ` + h.Dir + ` ` + h.LogPath() + ` || true`); found != "" {
		t.Errorf("the secret is stored in %s", found)
	}
}

func TestTwentyTicketsOnOneRepositoryNeverMakeTheBaseRed(t *testing.T) {
	f := newFleet(t, 3)
	a, s := f.host("a"), f.newShop()
	const gate = `! grep -q '^<<<<<<<' list && [ $(ls | grep -c '^heavy') -le 1 ]` // each heavy ticket passes alone
	s.apply(a, `case $MUSTER_PHASE$MUSTER_TICKET in
		conflict*) grep -v '^[<=>]' list > merged; mv merged list;;
		*T-[1-4]) grep -qx $MUSTER_TICKET list || echo $MUSTER_TICKET >> list;;
		*T-[56]) echo x > heavy.$MUSTER_TICKET;;
		*) echo x > light.$MUSTER_TICKET;; esac`, approves, func(p *project.Project) { p.Gate = gate })
	_, err := a.API.Import(f.ctx(), strings.NewReader("title,project\n"+strings.Repeat("one of many,shop\n", 20)))
	f.must(err)
	_, err = a.API.Wait(f.ctx(), wire.WaitRequest{All: true})
	f.must(err)
	landed := 0
	for i := range 20 {
		switch got := a.ticket(fmt.Sprint("T-", i+1)); {
		case got.Status == board.Done:
			landed++
			s.git("merge-base --is-ancestor " + got.Reports[len(got.Reports)-1].Commit + " main")
		case i >= 6 || got.Status != board.Blocked || !strings.Contains(got.Findings, "gate") && !strings.Contains(got.Findings, "conflicts"):
			t.Errorf("%s is %s: %s", got.Key, got.Status, got.Findings)
		}
	}
	if s.sh(`git clone -q "$REMOTE" .; for c in $(git rev-list --first-parent main); do git checkout -q $c; ` + gate + ` || exit 1; done`); landed < 18 || landed == 20 {
		t.Errorf("%d landed, and one heavy ticket cannot", landed)
	}
}

func TestTheFullPipeline(t *testing.T) {
	f := newFleet(t, 1)
	a, s := f.host("a"), f.newShop()
	s.apply(a, `cat > "$NOTES/$MUSTER_PHASE"; case $MUSTER_PHASE in
		triage) echo 'SKIP: research';; plan) echo 'Use a zebra.';; remediate) echo x > fixed;;
		implement) echo x > work; if [ -z "$MUSTER_ANSWER" ]; then `+binary+` move $MUSTER_TICKET awaiting --code E3 --reason Which?; fi;; esac`,
		approves, func(p *project.Project) { p.Pipeline, p.Gate = project.Pipeline{"full"}, "ls fixed" })
	key := a.add(forShop)
	a.awaitTicket(key, board.Awaiting)
	a.change(client.Answer, key, wire.AnswerRequest{Text: "The striped one."})
	var phases []string
	for _, e := range a.ends(key, board.Done).History {
		if phase, _, _ := strings.Cut(e.Message, " "); e.Name == string(board.TicketPhase) {
			phases = append(phases, phase+map[string]string{board.Skipped: "-"}[e.Code])
		}
	}
	if got := strings.Join(phases, " "); got != "triage research- plan implement verify remediate verify review pr- monitor-merge monitor-deploy- teardown" {
		t.Errorf("the phases were %s", got)
	}
	f.contains("the resumed prompt", s.note("implement"), "Use a zebra.", "The striped one.", "interrupted")
	f.contains("the remedy's prompt", s.note("remediate"), "The gate fails", "No such file")
	if page, _ := a.API.Tickets(f.ctx(), client.Filter{All: true, Search: "zebra"}); len(page.Tickets) != 1 {
		t.Error("the plan cannot be searched")
	}
}

func TestWhatStopsAProjectsTicket(t *testing.T) {
	f := newFleet(t, 1, "--idle-limit", "2s")
	a, s := f.host("a"), f.newShop()
	stops := func(worker, want string) {
		t.Helper()
		s.apply(a, worker, `echo 'VERDICT: REJECT'`, nil)
		f.contains("why it waits", *a.ends(a.add(forShop), board.Blocked).Waiting, want)
	}
	stops("true", "no change and no report")
	stops("sleep 600", "no progress for 2s")
	s.apply(a, "echo x > work", approves, func(p *project.Project) { p.Gate = "no-such-tool" })
	key := a.add(forShop)
	f.eventually("the gate to be found missing", func() bool { return strings.Contains(fmt.Sprint(a.ticket(key).History), "reviews round 1") })
	f.contains("why it waits", *a.ends(a.ticket(key).ReviewKey, board.Blocked).Waiting, "no-such-tool", "cannot be run on main either")
	_, err := a.API.Spend(f.ctx(), board.Caps{TicketRuns: 2})
	f.must(err)
	stops("date +%N > work", "has had 2 agent runs")

	spend, err := a.API.Spend(f.ctx(), board.Caps{DayRuns: 9})
	f.must(err)
	f.contains("why it waits", *a.ticket(a.add(forShop)).Waiting, fmt.Sprint(spend.Today.Unknown, " runs of unknown cost today"))
	inbox, err := a.API.Inbox(f.ctx())
	f.contains("the inbox", fmt.Sprint(inbox, err), "day_cap")
}

func TestNestedRepositoriesAndStashesAreKept(t *testing.T) {
	f := newFleet(t, 1, "--keep-trees", "0s")
	a, s := f.host("a"), f.newShop()
	s.apply(a, `for n in 1 2; do echo $n > list; git stash -q; done
		git init -q lib; echo x > lib/f; git -C lib add f; git -C lib commit -qm x; git add lib; git init -q new/er; echo y > new/er/g`, approves, nil)
	if a.ends(a.add(forShop), board.Done); s.git("show main:lib/f main:new/er/g") != "x\ny" {
		t.Errorf("the base has %s", s.git("ls-tree -r main"))
	}
	a.logged("salvaged a run's work")
	if got := s.sh(`git clone -q "$REMOTE" .; git fetch -q ` + a.Dir + `/salvage/T-1.1.*.bundle 'refs/muster/*:refs/*'; git show stash/1:list stash/0:list`); got != "1\n2" {
		t.Errorf("the stashes have %q", got)
	}
}

func TestARefusedLandingSpendsNothingAndLosesNothing(t *testing.T) {
	f := newFleet(t, 1)
	a, s := f.host("a"), f.newShop()
	refuse := func(ref string) {
		f.must(os.WriteFile(filepath.Join(s.remote, "hooks", "pre-receive"), []byte("#!/bin/sh\nif grep -q "+ref+"; then echo protected >&2; exit 1; fi"), 0o700))
	}
	says := func(key, text string) {
		t.Helper()
		f.eventually(key+" to say "+text, func() bool { return strings.Contains(fmt.Sprint(a.ticket(key).History), text) })
	}
	s.apply(a, "mkdir .github .github/workflows; echo x > .github/workflows/ci.yml", approves, nil)
	refuse("refs/")
	key := a.add(forShop)
	if says(key, "cannot push"); a.ticket(key).Usage.Runs > 0 {
		t.Error("an agent ran on a host that cannot push")
	}
	refuse("refs/heads/main")
	a.awaitsApproval(key)
	f.contains("why it waits", *a.ticket(key).Waiting, ".github/workflows/ci.yml")
	a.change(client.Approve, key, wire.Conditions{})
	if says(key, "its landing will be tried again"); a.ticket(key).Status != board.InReview || s.git("branch --list 'muster/*'") == "" {
		t.Error("a refused landing was taken for one")
	}
	refuse("nothing")
	a.ends(key, board.Done)
	s.git("show main:.github/workflows/ci.yml")
}

func TestACancelDuringTheGateStopsTheLanding(t *testing.T) {
	f := newFleet(t, 1)
	a, s := f.host("a"), f.newShop()
	s.apply(a, "git checkout -qb side; git commit -q --allow-empty -m aside; git checkout -q -; echo x > work", approves, func(p *project.Project) {
		p.Gate, p.Writable = fmt.Sprintf("echo x > %s/gating; until [ -e %[1]s/canceled ]; do sleep 0.05; done", s.notes), []string{s.notes}
	})
	key := a.add(board.Draft{Project: "shop", Mode: "off"})
	s.awaitNote("gating")
	go a.API.Cancel(f.Context(), key) //nolint:errcheck // its effect is what is checked
	f.eventually("the cancel to be recorded", func() bool { return strings.HasSuffix(story(a.ticket(key)), "stopping") })
	s.sh(`touch "$NOTES/canceled"`)
	if a.ends(key, board.Canceled); strings.Contains(s.git("ls-tree main"), "work") {
		t.Error("it landed")
	}
	s.sh("git -C " + a.Dir + "/trees/T-1.1.*/repo log side") // which was never pushed, so its tree is kept
}

func TestACancelAfterThePushFailsAsTooLate(t *testing.T) {
	f := newFleet(t, 1)
	a, s := f.host("a"), f.newShop()
	s.apply(a, "echo x > work", approves, func(p *project.Project) {
		p.DeployCheck, p.Writable = fmt.Sprintf("echo x > %s/checking; until [ -e %[1]s/canceled ]; do sleep 0.05; done", s.notes), []string{s.notes}
	})
	key := a.add(board.Draft{Project: "shop", Mode: "off"})
	s.awaitNote("checking")
	answer := make(chan error)
	go func() {
		_, err := a.API.Cancel(f.Context(), key)
		answer <- err
	}()
	f.eventually("the cancel to be recorded", func() bool { return strings.HasSuffix(story(a.ticket(key)), "stopping") })
	s.sh(`touch "$NOTES/canceled"`)
	f.refused(<-answer, board.InvalidTransition)
	a.ends(key, board.Done)
}

func TestAPersonsCommitOnTheBranchIsNotLeftOut(t *testing.T) {
	f := newFleet(t, 1)
	a, s := f.host("a"), f.newShop()
	s.apply(a, "echo x >> work", approves, nil)
	key := a.add(board.Draft{Project: "shop", Mode: "human"})
	a.awaitsApproval(key)
	branch := strings.TrimSpace(s.git("branch --list 'muster/*'"))
	s.sh(`git clone -q -b ` + branch + ` "$REMOTE" "$NOTES/mine" && cd "$NOTES/mine" && echo y > fixup && git add . && git commit -qm fixup && git push -q`)
	a.change(client.Approve, key, wire.Conditions{})
	f.eventually("a second round", func() bool { return a.ticket(key).Round == 2 })
	a.awaitsApproval(key)
	a.change(client.Approve, key, wire.Conditions{})
	a.ends(key, board.Done)
	s.git("show main:fixup")
}

func TestADirectorGetsTwoTriesBeforeAPerson(t *testing.T) {
	f := newFleet(t, 1)
	a, s := f.host("a"), f.newShop()
	direct := func(worker, director string) {
		s.apply(a, worker, approves, func(p *project.Project) { p.Agents["boss"], p.Director = s.command(director), "boss" })
	}
	direct(`grep -q 'Use tabs' && echo x > work || `+binary+` comment $MUSTER_TICKET 'Tabs or spaces?' --kind question`,
		`case $(cat) in *'Tabs or spaces?'*) echo 'ANSWER: Use tabs.';; *) echo PROJECT; echo Why: it is code.;; esac`)
	epic := a.add(board.Draft{Epic: true, Project: "shop"})
	if routed := a.ends(a.add(board.Draft{Parent: epic}), board.Done); routed.Mode != "auto" || routed.Landed == "" {
		t.Errorf("the routed ticket is %+v", routed)
	}
	a.ends(epic, board.Done)

	direct("exit 1", `echo try >> "$NOTES/tries"; echo 'ANSWER: Try again.'`)
	if got := a.ends(a.add(forShop), board.Blocked); s.note("tries") != "try\ntry" || len(got.Runs) != board.MaxAttempts+2 {
		t.Errorf("the director had %q, and the worker %d runs", s.note("tries"), len(got.Runs))
	}
}

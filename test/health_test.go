package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/health"
	"muster/internal/health/doctor"
)

// check waits for an invariant to be in a state, and for the metrics to agree.
func (h *host) check(name string, state health.State) (c health.Check) {
	h.f.Helper()
	h.f.eventually(fmt.Sprintf("%s to be %s on %s", name, state, h.Name), func() bool {
		all, _ := h.API.Health(h.f.Context())
		i := slices.IndexFunc(all.Checks, func(c health.Check) bool { return c.Name == name && c.State == state })
		if i >= 0 {
			c = all.Checks[i]
		}
		return i >= 0 && (h.metric(`muster_check_failing{check="`+name+`"}`) == 1) == (state == health.Fail)
	})
	return c
}

// examined runs the doctor, and checks some results, and that each which does not pass has its fix.
func (h *host) examined(want map[string]string) (messages string) {
	h.f.Helper()
	got := map[string]string{}
	for _, r := range printed[[]doctor.Result](h, "doctor") {
		if got[r.Check], messages = r.Result, messages+r.Message+"\n"+r.Hint+"\n"; (r.Hint == "") != (r.Result == doctor.Pass) || r.Result == doctor.Fail && want[r.Check] == "" {
			h.f.Errorf("the doctor says %+v", r)
		}
	}
	for check, result := range want {
		if got[check] != result {
			h.f.Errorf("%s is %q, not %s\n%s", check, got[check], result, messages)
		}
	}
	return messages
}

func TestTheDoctorFindsEachBlockedPath(t *testing.T) {
	f := newLAN(t, 3)
	a, c := f.host("a"), f.host("c")
	a.examined(map[string]string{"peer.c.tcp": "pass", "peer.c.udp": "pass", "peer.c.clock": "pass", "ledger.write": "pass", "deployment.mode": "pass"})
	f.run("table inet cut { chain in { type filter hook input priority 0; udp dport 7400 drop; }; }\n", "ip", "netns", "exec", f.lan.of(c), "nft", "-f", "-")
	a.examined(map[string]string{"peer.c.tcp": "pass", "peer.c.udp": "fail", "peer.b.udp": "pass"})
	f.lan.heal(c)
	f.lan.cut(c, "7401")
	f.contains("its words", a.examined(map[string]string{"peer.c.tcp": "fail", "peer.c.udp": "pass"}), ":7401")
	f.lan.cut(a, "7402-7403")
	a.notices("ledger_away")
	a.examined(map[string]string{
		"ledger.write": "fail", "ledger": "fail", "replica": "fail", "dispatch": "warn", "peer.b.tcp": "fail", "peer.c.tcp": "fail",
	})
}

func TestTheDoctorTriesPushesAndLoginsAsTheDaemon(t *testing.T) {
	if !isolated(t, "claude", "codex") {
		return
	}
	f := emptyFleet(t)
	a, s := f.newHost("a"), f.newShop()
	a.says("doctor", 1, "fail", "no daemon is running")
	f.must(os.MkdirAll(a.Dir, 0o700))
	f.must(os.WriteFile(filepath.Join(a.Dir, "muster.yaml"), []byte("deployment:\n  mode: Cluster\n"), 0o600))
	a.rise()
	s.apply(a, "", "", func(p *project.Project) {
		p.Agents = map[string]project.Agent{"coder": {Kind: project.Claude}, "checker": {Kind: project.Codex}}
	})
	s.sh(`printf '#!/bin/sh\necho no pushing; exit 1\n' > "$REMOTE/hooks/pre-receive"; chmod +x "$REMOTE/hooks/pre-receive"`)
	results := map[string]string{"deployment.mode": "fail", "project.shop.push": "fail", "project.shop.agent.coder": "fail", "project.shop.agent.checker": "fail"}
	f.contains("its words", a.examined(results), "declared as cluster", "no pushing", "claude auth login", "codex login")

	s.sh(`rm "$REMOTE/hooks/pre-receive"`)
	f.join("b")
	for _, name := range []string{"ANTHROPIC_API_KEY", "CODEX_API_KEY"} {
		_, err := a.API.SetSecret(f.ctx(), name, wire.SecretRequest{Value: "dummy-" + name})
		f.must(err)
	}
	a.sees(f.host("b"), "live")
	for check := range results {
		results[check] = "pass"
	}
	if a.examined(results); s.git("for-each-ref refs/muster") != "" {
		t.Error("it left a ref behind")
	}
}

func TestEachRepairOnlyReportsUntilItIsEnforced(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"off", "shadow", "enforce"} {
		t.Run(mode, func(t *testing.T) {
			f := newFleet(t, 2, "--limit-repull", "1s", "--limit-events", "30", "--repair-repull", mode, "--repair-hold", mode, "--repair-drain", mode)
			a := f.host("a")
			for len(a.events(board.TicketFailed)) < 5 && !slices.Equal(a.status().Rosters["dispatch"], []string{"a"}) {
				a.awaitTicket(a.add(board.Draft{Run: `[ $MUSTER_HOST = a ]`}), board.Done)
			}
			noisy := a.add(board.Draft{})
			for range 30 {
				a.says("comment "+noisy+" again", 0)
			}
			hopeless := a.add(board.Draft{Run: "false"})
			if mode == "enforce" {
				a.sees(f.host("b"), "draining")
				a.awaitTicket(noisy, board.Blocked)
				f.eventually("a second set of attempts", func() bool { t := a.ticket(hopeless); return len(t.Runs) == 6 && t.Status == board.Blocked })
				if c := a.check("stalls", health.Fail); len(c.Notices) != 1 || len(a.events(board.TicketRepulled)) != 1 {
					t.Errorf("it is to be pulled a third time: %v", c.Notices)
				}
				return
			}
			a.notices("given_up")
			for _, name := range []string{"productivity", "event_rate", "stalls"} {
				if notices := a.check(name, health.Fail).Notices; string(notices[len(notices)-1].Mode) != strings.TrimSuffix(mode, "off") {
					t.Errorf("%s has %+v", name, notices)
				}
			}
			if got := a.ticket(hopeless); len(got.Runs) != 3 || got.Stall != board.GivenUp || a.ticket(noisy).Status != board.Todo || len(a.events(board.HostDraining)) != 0 {
				t.Errorf("something was repaired: %v", a.events(""))
			}
		})
	}
}

func TestAFailingCheckIsOneAlertAndALostLedgerNeedsNoLedgerToTell(t *testing.T) {
	f := newFleet(t, 0, "--limit-dispatch", "1s")
	flags, alerts := f.pager()
	f.flags = append(f.flags, flags...)
	a, b := f.join("a"), f.join("b")
	key := a.add(board.Draft{Run: "true", Needs: []string{"gpu"}})
	f.eventually("an alert", func() bool { return strings.Contains(alerts(), key+", and any like it") })
	b.check("dispatch", health.Fail)
	b.says("cancel "+key, 0)
	b.until("the alert to clear", func(s wire.Status) bool { return !strings.Contains(fmt.Sprint(s.Notices), "alerts stand") })

	a.Stop(syscall.SIGTERM)
	b.check("dispatch", health.Unobserved)
	f.eventually("another", func() bool { return strings.Contains(alerts(), `"b": this host cannot reach the ledger`) })
	if strings.Count(alerts(), "\n") != 2 {
		t.Errorf("the alerts were:\n%s", alerts())
	}
}

func TestOldPhasesAndSilentTriagesAreFound(t *testing.T) {
	f := newFleet(t, 1, "--limit-phase", "1s", "--limit-triage", "1s")
	a, s := f.host("a"), f.newShop()
	s.apply(a, `until [ -e "$NOTES/$MUSTER_PHASE" ]; do sleep 0.05; done; echo done`, approves, func(p *project.Project) { p.Pipeline = project.Pipeline{project.Triage, project.Implement} })
	a.add(forShop)
	a.check("triage", health.Fail)
	a.check("phase_age", health.Pass)
	s.sh(`touch "$NOTES/triage"`)
	f.contains("its notice", a.check("phase_age", health.Fail).Notices[0].Message, "T-1", "implement")
	a.check("triage", health.Pass)
}

package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
)

// vendor is a real agent, pointed at a scripted model.
type vendor struct {
	kind   project.Kind
	secret string
}

var (
	claude = vendor{project.Claude, "CLAUDE_CODE_OAUTH_TOKEN"} // a subscription's, which is what has usage limits
	codex  = vendor{project.Codex, "CODEX_API_KEY"}
	ownKey = regexp.MustCompile(`deliver tool,? on (T-\d+)`)
)

// works is a model that edits, delivers, and approves.
func works(s said) answer {
	report := func(items int) string { return meets(items) + `,"evidence":[{"kind":"path","path":"work"}]}}` }
	deliver := `{"key":"` + ownKey.FindStringSubmatch(s.prompt)[1] + `","report":{"conclusion":`
	steps := []answer{{shell: "echo $MUSTER_TICKET >> work"}, {deliver: deliver + `"In my own words.",` + report(1)}, {text: "Finished."}}
	if strings.Contains(s.prompt, "the review phase") {
		steps = []answer{{shell: "echo spoiled >> work"}, {deliver: deliver + `"VERDICT: APPROVE",` + report(3)}, {text: "Finished."}}
	}
	return steps[min(s.results, 2)]
}

func (v vendor) setUp(t *testing.T, hosts int, script model) (*fleet, shop) {
	t.Helper()
	f := newFleet(t, hosts, "--checkpoint-every", "500ms", "--restore-hold", "0s")
	server, s := httptest.NewServer(script), f.newShop()
	t.Cleanup(server.Close)
	agent := project.Agent{Kind: v.kind, Writable: []string{s.notes}, Env: map[string]string{"ANTHROPIC_BASE_URL": server.URL}, Fallback: "spare"}
	if v == codex {
		agent.Price, agent.Args = &project.Price{Input: 1, Output: 10}, []string{
			"-c", `model_provider="mock"`, "-c", fmt.Sprintf(`model_providers.mock={name="mock",base_url="%s/v1",env_key="CODEX_API_KEY",wire_api="responses",request_max_retries=0,stream_max_retries=0}`, server.URL),
		}
	}
	s.sh(`echo dummy-key-one > "$NOTES/../key"`)
	_, err := f.hosts[0].API.SetSecret(f.ctx(), v.secret, wire.SecretRequest{File: filepath.Join(f.dir, "key")})
	f.must(err)
	s.apply(f.hosts[0], "", "", func(p *project.Project) {
		p.Gate, p.Agents = "test -e work", map[string]project.Agent{"coder": agent, "checker": agent, "spare": s.command(`echo spare >> work 2>/dev/null; ` + approves)}
	})
	return f, s
}

var withBaseline = board.Draft{Project: "shop", Accept: []string{"It works"}}

func TestRealAgents(t *testing.T) {
	if !isolated(t, "claude", "codex") {
		return
	}
	for _, v := range []vendor{claude, codex} {
		t.Run(string(v.kind)+" lands", v.lands)
		t.Run(string(v.kind)+" is refused", v.isRefused)
		t.Run(string(v.kind)+" resumes", v.resumes)
	}
}

func (v vendor) lands(t *testing.T) {
	var limited atomic.Bool
	f, s := v.setUp(t, 1, func(s said) answer {
		if limited.Load() {
			return answer{refuse: http.StatusTooManyRequests}
		}
		return works(s)
	})
	a := f.host("a")
	got := a.ends(a.add(withBaseline), board.Done)
	if u := got.Usage; s.git("show main:work") != "T-1" || got.Reports[0].Conclusion != "In my own words." || u.Runs != 2 || u.Unknown != 0 || u.Input != 6000 || (u.Measured > 0) != (v == claude) || (u.Estimated > 0) != (v == codex) {
		t.Errorf("the base has %q, with the report %+v and the usage %v", s.git("show main:work"), got.Reports[0], u)
	}
	f.contains("the log", a.output(got.Key), "echo $MUSTER_TICKET", "Finished.")

	limited.Store(true)
	got = a.ends(a.add(withBaseline), board.Done)
	spend, err := a.API.Spend(f.ctx(), board.Caps{})
	if f.must(err); len(spend.Parked) != 1 || spend.Parked[0].Until.Sub(limitResets).Abs() > time.Minute || got.Attempts != 0 || got.Runs[1].Agent != "spare" || got.Usage.Runs != 2 {
		t.Errorf("parked: %+v, want until %v; the runs: %+v", spend.Parked, limitResets, got.Runs)
	}
}

func (v vendor) isRefused(t *testing.T) {
	f, s := v.setUp(t, 1, func(s said) answer {
		if s.key != "dummy-key-two" {
			return answer{refuse: http.StatusUnauthorized}
		}
		return works(s)
	})
	a := f.host("a")
	key := a.add(withBaseline)
	a.logged("this host is sidelined")
	f.contains("the log", a.Log(), "is logged out")
	s.sh(`echo dummy-key-two > "$NOTES/../key"`)
	if got := a.ends(key, board.Done); got.Attempts != 0 || got.Usage.Runs != 2 {
		t.Errorf("it cost %d attempts and %d runs", got.Attempts, got.Usage.Runs)
	}
}

func (v vendor) resumes(t *testing.T) {
	var (
		notes      atomic.Pointer[string]
		remembered atomic.Bool
	)
	f, s := v.setUp(t, 3, func(s said) answer {
		switch {
		case strings.Contains(s.prompt, "It was interrupted"):
			remembered.Store(strings.Contains(s.whole, "first-life"))
		case strings.Contains(s.prompt, "the review phase"):
		case s.results == 0:
			return answer{shell: "echo first-life > untracked"}
		default:
			return answer{shell: "echo $MUSTER_HOST > " + *notes.Load() + "/host; while date +%N > clock; do sleep 0.2; done"}
		}
		return works(s)
	})
	notes.Store(&s.notes)
	key := f.host("a").add(withBaseline)
	victim := f.host(s.awaitNote("host"))
	seen := strings.Count(victim.output(key), "checkpoint")
	f.eventually("more checkpoints", func() bool { return strings.Count(victim.output(key), "checkpoint") >= seen+3 })
	victim.kill()
	if f.besides(victim).ends(key, board.Done); !remembered.Load() || s.git("show main:untracked") != "first-life" {
		t.Errorf("the conversation was resumed: %v; the base has %s", remembered.Load(), s.git("ls-tree main"))
	}
}

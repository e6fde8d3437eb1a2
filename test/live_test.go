package test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"muster/internal/board"
	"muster/test/trackers"
)

const liveLabel = "muster-live"

// closesTheOneIssue connects by the command line, and knows nothing of the service but what a dry run says.
func closesTheOneIssue(a *host, args ...string) {
	a.f.Helper()
	connect := func(more ...string) string {
		cmd := exec.CommandContext(a.f.Context(), binary, append(append([]string{"connect"}, args...), append(more, "--project", "shop", "--label", liveLabel, "--data-dir", a.Dir)...)...)
		cmd.Env = a.Env
		out, err := cmd.CombinedOutput()
		if err != nil {
			a.f.Fatalf("%v: %s", err, out)
		}
		return string(out)
	}
	a.f.contains("the dry run", connect("--dry-run"), "1 of 1 open issue would start")
	a.f.contains("the answer", connect(), "is connected to the project shop")
	a.f.eventually("the issue to be closed", func() bool {
		time.Sleep(time.Second)
		return strings.Contains(connect("--dry-run"), "0 of 0 open issues")
	})
	for _, e := range a.ends("T-1", board.Done).History {
		if strings.Contains(e.Message, "refused a write") {
			a.f.Error(e.Message)
		}
	}
}

func TestLiveServices(t *testing.T) {
	for kind, where := range map[string][2]string{"github": {"--repo", "LIVE_GITHUB_REPO"}, "linear": {"--team", "LIVE_LINEAR_TEAM"}} {
		t.Run(kind, func(t *testing.T) {
			if os.Getenv(where[1]) == "" {
				t.Skip("it writes to the real service, and runs only if " + where[1] + " is set; see docs/trackers.md")
			}
			f := newFleet(t, 1)
			f.newShop().apply(f.host("a"), edits, approves, nil)
			closesTheOneIssue(f.host("a"), kind, where[0], os.Getenv(where[1]))
		})
	}
}

func TestOneCommandConnects(t *testing.T) {
	onEachTracker(t, edits, func(c connected, a *host) {
		a.Env = append(a.Env, "GITHUB_TOKEN="+c.Token, "LINEAR_API_KEY="+c.Token)
		c.File(trackers.Issue{Title: "one", Author: trackers.Bob, Labels: []string{liveLabel}})
		where := map[string]string{"github": "--repo=" + trackers.Repo, "linear": "--team=ENG"}[c.request.Tracker]
		a.says(fmt.Sprintf("connect %s %s --api %s --project shop --label misspelt", c.request.Tracker, where, c.URL), 0, "No open issue matches label misspelt")
		closesTheOneIssue(a, c.request.Tracker, where, "--api", c.URL, "--every", "100ms")
	})
}

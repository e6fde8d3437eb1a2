package test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"muster/internal/board"
	"muster/test/trackers"
)

// withLinearAndPulls takes issues from Linear, and has their pull requests on GitHub, where checks never end.
func withLinearAndPulls(t *testing.T, worker, reviewer string) (linear, forge connected, a *host) {
	t.Helper()
	f := newFleet(t, 1)
	a, s := f.host("a"), f.newShop()
	linear, forge = f.withTracker("linear", s), f.withTracker("github", s)
	s.apply(a, worker, reviewer, byPull)
	forge.checks("")
	forge.request.NoIssues = true
	forge.connect(a)
	linear.connect(a)
	return linear, forge, a
}

func TestAnIssueThatIsDoneWaitsAloneForItsForge(t *testing.T) {
	for _, away := range []string{"refusing", "disconnected"} {
		t.Run(away, func(t *testing.T) {
			c, forge, a := withLinearAndPulls(t, edits, approves)
			i := c.issue("one")
			key := c.becomes(a, i, board.InReview).Key
			forge.waitsFor(a, key, "it waits for checks (unit)")
			pull := forge.pull(a, key)
			if forge.Do(func() { forge.Token = "rotated" }); away == "disconnected" {
				a.says("connect rm github-shop", 0)
			}
			forge.must(forge.github.Merge(pull, trackers.Bob))
			c.Change(i, trackers.Change{By: trackers.Bob, State: "done"})
			c.becomes(a, c.issue("two"), board.InReview)

			forge.request.Token = "rotated"
			forge.connect(a)
			c.becomes(a, i, board.Done)
		})
	}
}

func TestWorkThatIsMergedAndThenRejectedGetsNoFurtherRound(t *testing.T) {
	c, forge, a := withLinearAndPulls(t, `echo >> "$NOTES/turns"; `+edits, `until [ -e "$NOTES/go" ]; do sleep 0.05; done; echo VERDICT: REJECT`)
	i := c.issue("one")
	key := c.becomes(a, i, board.InReview).Key
	pull := forge.pull(a, key)
	forge.must(forge.github.Merge(pull, trackers.Bob))
	c.Change(i, trackers.Change{By: trackers.Bob, State: "done"})
	forge.shows("the merge to be seen", func() bool { return a.ticket(key).Pull.Merged })
	c.polls(20)
	var before int
	c.Do(func() { before = len(i.History) })
	c.shop.sh(`touch "$NOTES/go"`)
	c.becomes(a, i, board.Canceled)
	c.says(i, "had not passed its review")
	if turns, _ := os.ReadFile(filepath.Join(c.shop.notes, "turns")); len(turns) != 1 || a.ticket(key).Generation != 1 {
		t.Errorf("its agent had %d turns, in %d runs", len(turns), a.ticket(key).Generation)
	}
	c.Do(func() {
		if slices.ContainsFunc(i.History[before:], func(change trackers.Change) bool { return change.State != "" }) {
			t.Errorf("its issue was moved again: %+v", i.History[before:])
		}
	})
}

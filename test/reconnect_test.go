package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/test/trackers"
)

const editsOnCue = `until [ -e "$NOTES/go" ]; do sleep 0.05; done; ` + edits

func TestAChangeOfConnectionIsNobodysMove(t *testing.T) {
	onEachTracker(t, editsOnCue, func(c connected, a *host) {
		i := c.File(trackers.Issue{Title: "one", Author: trackers.Bob, Labels: []string{liveLabel}})
		c.request.Label = liveLabel
		c.connect(a)
		c.says(i, "which is in progress")
		rotated, err := a.API.Connect(c.ctx(), wire.ConnectRequest{Tracker: c.request.Tracker, Project: "shop", Token: c.Token, API: c.URL})
		if c.must(err); rotated.Label != liveLabel || rotated.Every.String() != c.request.Every {
			c.Errorf("a new token has made it %+v", rotated)
		}

		c.request.Label = "muster"
		c.connect(a)
		c.Say(i, trackers.Bob, "Carry on.")
		c.polls(20)
		c.becomes(a, i, board.InProgress)

		_, err = a.API.Disconnect(c.ctx(), rotated.Name)
		c.must(err)
		c.shop.sh(`touch "$NOTES/go"`)
		a.ends("T-1", board.Done)
		c.request.Name, c.request.Label = "another", liveLabel
		c.connect(a)
		c.stands(i, "done")
		if got := a.ticketOf(i); got.Round != 1 || got.Key != "T-1" {
			c.Errorf("its ticket is %s, in round %d", got.Key, got.Round)
		}
	})
}

func TestAConnectionKeepsItsTokenUnlessItsAddressChanges(t *testing.T) {
	onEachTracker(t, edits, func(c connected, a *host) {
		again := c.request
		again.Token, again.Label, again.API = "", "other", again.API+"/"
		_, err := a.API.Connect(c.ctx(), again)
		c.refused(err, board.BadUsage)
		c.connect(a)
		_, err = a.API.Connect(c.ctx(), again)
		c.must(err)
		again.API += "elsewhere"
		_, err = a.API.Connect(c.ctx(), again)
		c.refused(err, board.BadUsage)
	})
}

func TestATokenThatIsReplacedByASecretIsForgotten(t *testing.T) {
	onEachTracker(t, edits, func(c connected, a *host) {
		c.connect(a)
		_, err := a.API.SetSecret(c.ctx(), "OWN", wire.SecretRequest{Value: c.Token})
		c.must(err)
		c.request.Token, c.request.Secret = "", "OWN"
		c.connect(a)
		secrets, err := a.API.Secrets(c.ctx())
		if c.must(err); slices.ContainsFunc(secrets, func(s wire.Secret) bool { return strings.HasSuffix(s.Name, "_TOKEN") }) {
			c.Errorf("the secrets are %+v", secrets)
		}
	})
}

func TestConnectingAgainNeverWidensTheSelectionByOmission(t *testing.T) {
	f := newFleet(t, 1)
	a, c := f.host("a"), f.withTracker("linear", f.newShop())
	c.shop.apply(a, sleeps, approves, nil)
	for _, step := range []struct{ label, team, want string }{{"", "ENG", "/ENG"}, {"muster", "", "muster/ENG"}, {"", "Engineering", "muster/Engineering"}} {
		c.request.Label, c.request.Team = step.label, step.team
		got, err := a.API.Connect(c.ctx(), c.request)
		if c.must(err); got.Label+"/"+got.Team != step.want {
			t.Errorf("it selects %s/%s, not %s", got.Label, got.Team, step.want)
		}
	}
}

func TestAFullPassThatKeepsFailingIsReported(t *testing.T) {
	f := newFleet(t, 1)
	a, c := f.host("a"), f.withTracker("linear", f.newShop())
	c.shop.apply(a, sleeps, approves, nil)
	c.request.Label = "unlisted" // so no poll selects the issue, and each pass fails to read it
	c.connect(a)
	c.polls(5)
	c.File(trackers.Issue{Title: "one", Author: trackers.Bob, Labels: []string{"unlisted"}})
	a.notices("tracker_failing")
}

func TestWritesThatATokenMayNotMakeAreKept(t *testing.T) {
	onEachTracker(t, edits, func(c connected, a *host) {
		c.Do(func() { c.ReadOnly = true })
		i := c.issue("one")
		c.connect(a)
		c.becomes(a, i, board.Done)
		a.notices("tracker_failing")
		c.Do(func() { c.ReadOnly = false })
		c.stands(i, "done")
		c.says(i, "has passed its review")
		a.until("the trouble to end", func(s wire.Status) bool { return len(s.Notices) == 0 })
	})
}

func TestAnIssueThatAPersonHasTakenOnIsLeftToThem(t *testing.T) {
	f := newFleet(t, 1)
	a, c := f.host("a"), f.withTracker("linear", f.newShop())
	c.shop.apply(a, edits, approves, byPull)
	a.notices("no_forge")
	c.shop.apply(a, edits, approves, nil)
	_, err := a.API.Pause(c.ctx(), true)
	c.must(err)
	taken, left := c.issue("taken"), c.issue("left")
	c.connect(a)
	c.labelled(taken, "queued")
	c.Change(taken, trackers.Change{By: trackers.Bob, State: "started"})
	c.becomes(a, taken, board.Backlog)
	_, err = a.API.Pause(c.ctx(), false)
	c.must(err)
	c.stands(left, "done")
	c.Change(left, trackers.Change{By: trackers.Bob, State: "review"})
	c.polls(30)
	c.stands(left, "review")
	if c.stands(taken, "started"); a.ticketOf(left).Round != 1 {
		t.Error("a move to review has started another round")
	}
	_, err = a.API.ApplyProject(c.ctx(), "shop", "", []byte(`{"repo": "/x", "land": "none", "agents": {"a": {"kind": "command", "command": "true", "secrets": ["TRACKER_LINEAR_SHOP_TOKEN"]}}}`))
	c.contains("the refusal", fmt.Sprint(err), "must not name a tracker's")
	c.request.Label = "Queued"
	if _, err := a.API.Connect(c.ctx(), c.request); err == nil || !strings.Contains(err.Error(), "adds and removes") {
		t.Errorf("one of its own labels may select: %v", err)
	}
}

func TestALinearProjectSelectsAndItsRenamingCancelsNothing(t *testing.T) {
	f := newFleet(t, 1)
	a, c := f.host("a"), f.withTracker("linear", f.newShop())
	c.shop.apply(a, sleeps, approves, nil)
	c.request.LinearProject = "checkout"
	inside := c.File(trackers.Issue{Title: "inside", Author: trackers.Bob, Project: "Checkout"})
	c.connect(a)
	outside := c.issue("outside")
	c.says(inside, "which is in progress")
	if c.polls(20); a.ticketOf(outside).Key != "" {
		t.Error("an issue outside the project has a ticket")
	}
	c.Do(func() { inside.Project = "Payments" })
	c.Change(inside, trackers.Change{By: trackers.Bob, Added: "bug"})
	a.notices("tracker_failing")
	c.becomes(a, inside, board.InProgress)
}

func TestTwoConnectionsNeverShareATokenByTheirNames(t *testing.T) {
	c, _, a := withLinearAndPulls(t, edits, approves)
	c.request.Name = "github_shop"
	_, err := a.API.Connect(c.ctx(), c.request)
	c.contains("the refusal", fmt.Sprint(err), "must differ from the connection github-shop")
}

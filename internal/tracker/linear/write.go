package linear

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"muster/internal/ledger"
	"muster/internal/tracker"
)

// ownPrefix starts the id of each of Muster's comments, which an API key makes look like its owner's.
const ownPrefix = "6d757374-"

// commentID is a UUID of version 4, which is the only kind that Linear takes.
func commentID(mark string) string {
	return fmt.Sprintf("%s%s-4%s-8%s-%s", ownPrefix, mark[:4], mark[4:7], mark[7:10], mark[10:])
}

func markOf(id string) string {
	if len(id) != 36 || !strings.HasPrefix(id, ownPrefix) {
		return ""
	}
	return id[9:13] + id[15:18] + id[20:23] + id[24:]
}

const statesQuery = `query States($team: String!) { team(id: $team) { states(first: 100) { nodes { id name type position } } } }`

func (w *workspace) StateFor(ctx context.Context, i tracker.Issue, stage ledger.Stage) (ledger.State, error) {
	if i.State.Stage == stage {
		return i.State, nil
	}
	found, _, err := tracker.Ask[struct {
		Team struct{ States tracker.Page[state] }
	}](ctx, w.api, statesQuery, map[string]string{"team": i.Team})
	states := slices.DeleteFunc(found.Team.States.Nodes, func(s state) bool { return s.Type == "duplicate" })
	slices.SortFunc(states, func(a, b state) int { return cmp.Compare(a.Position, b.Position) })
	for _, want := range []ledger.Stage{stage, map[ledger.Stage]ledger.Stage{tracker.InReview: tracker.Started}[stage]} { // not every team has one for review
		if at := slices.IndexFunc(states, func(s state) bool { return s.translate().Stage == want }); at >= 0 && want != i.State.Stage {
			return states[at].translate(), nil
		}
	}
	return i.State, err
}

type update struct {
	StateID         string   `json:"stateId,omitempty"`
	AddedLabelIDs   []string `json:"addedLabelIds,omitempty"`
	RemovedLabelIDs []string `json:"removedLabelIds,omitempty"`
}

const updateMutation = `mutation Update($id: String!, $input: IssueUpdateInput!) { result: issueUpdate(id: $id, input: $input) { success issue { updatedAt } } }`

type result struct {
	Success    bool
	Issue      place
	IssueLabel named
}

func mutate[Variables any](ctx context.Context, w *workspace, mutation string, variables Variables) (result, error) {
	done, _, err := tracker.Ask[struct{ Result result }](ctx, w.api, mutation, variables)
	if err == nil && !done.Result.Success {
		err = &tracker.Fault{Status: http.StatusOK, Message: "Linear did not make the change, and gave no reason"}
	}
	return done.Result, err
}

func (w *workspace) update(ctx context.Context, id string, u update) (time.Time, error) {
	done, err := mutate(ctx, w, updateMutation, struct {
		ID    string `json:"id"`
		Input update `json:"input"`
	}{id, u})
	return done.Issue.UpdatedAt, err
}

func (w *workspace) SetState(ctx context.Context, i tracker.Issue, s ledger.State) (time.Time, error) {
	return w.update(ctx, i.ID, update{StateID: s.ID})
}

const (
	labelsQuery   = `query Labels($name: String) { issueLabels(first: 50, filter: {name: {eqIgnoreCase: $name}}) { nodes { id isGroup team { id } } } }`
	labelMutation = `mutation Label($name: String!, $team: String) { result: issueLabelCreate(input: {name: $name, teamId: $team}) { success issueLabel { id } } }`
)

// SetLabel uses the workspace's label of that name, or the team's, which it makes if need be.
func (w *workspace) SetLabel(ctx context.Context, i tracker.Issue, name string, on bool) error {
	type label struct {
		ID      string
		IsGroup bool
		Team    named
	}
	found, _, err := tracker.Ask[struct{ IssueLabels tracker.Page[label] }](ctx, w.api, labelsQuery, map[string]string{"name": name})
	var ids []string
	for _, l := range found.IssueLabels.Nodes {
		if !l.IsGroup && cmp.Or(l.Team.ID, i.Team) == i.Team {
			ids = append(ids, l.ID)
		}
	}
	if err == nil && on && len(ids) == 0 {
		var made result
		made, err = mutate(ctx, w, labelMutation, map[string]string{"name": name, "team": i.Team})
		ids = []string{made.IssueLabel.ID}
	}
	if err != nil || len(ids) == 0 {
		return err
	}
	u := update{RemovedLabelIDs: ids}
	if on {
		u = update{AddedLabelIDs: ids[:1]}
	}
	_, err = w.update(ctx, i.ID, u)
	return err
}

const (
	sayMutation    = `mutation Say($id: String, $issue: String, $body: String) { result: commentCreate(input: {id: $id, issueId: $issue, body: $body}) { success } }`
	rewordMutation = `mutation Reword($id: String!, $body: String) { result: commentUpdate(id: $id, input: {body: $body}) { success } }`
)

// Say never has a comment to delete, since Linear refuses a second with the same id.
func (w *workspace) Say(ctx context.Context, i tracker.Issue, c tracker.Comment) (string, error) {
	if c.ID != "" {
		_, err := mutate(ctx, w, rewordMutation, map[string]string{"id": c.ID, "body": c.Text})
		return c.ID, err
	}
	_, err := mutate(ctx, w, sayMutation, map[string]string{"id": commentID(c.Mark), "issue": i.ID, "body": c.Text})
	if strings.Contains(tracker.Refusal(err).Message, "already exists") {
		err = nil
	}
	return commentID(c.Mark), err
}

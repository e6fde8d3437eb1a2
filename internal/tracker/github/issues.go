package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-github/v94/github"

	"muster/internal/ledger"
	"muster/internal/tracker"
)

var nextLink = regexp.MustCompile(`<([^>]+)>; rel="next"`)

// List has the next page's URL as its cursor. The newest change comes first, so a row that moves is seen twice and not missed.
func (r *repository) List(ctx context.Context, since time.Time, page string) (l tracker.Listing, err error) {
	query := url.Values{"per_page": {"100"}, "state": {"all"}, "sort": {"updated"}, "since": {since.UTC().Format(time.RFC3339)}}
	if since.IsZero() {
		query = url.Values{"per_page": {"100"}, "state": {"open"}, "sort": {"created"}, "direction": {"asc"}, "labels": {r.Label}}
	}
	if page == "" {
		page = fmt.Sprintf("repos/%s/issues?%s", r.Repo, query.Encode())
	}
	request, err := r.rest.NewRequest(ctx, http.MethodGet, page, nil)
	if err != nil {
		return l, err
	} else if page == r.tagged {
		request.Header.Set("If-None-Match", r.etag)
	}
	var issues []*github.Issue
	response, err := r.rest.Do(request, &issues)
	if response != nil && response.StatusCode == http.StatusNotModified {
		return tracker.Listing{At: tracker.Date(response.Response)}, nil
	} else if err != nil {
		return l, err
	}
	if l.At = tracker.Date(response.Response); len(issues) == 0 && !since.IsZero() {
		r.tagged, r.etag = page, response.Header.Get("ETag")
	}
	for _, i := range issues {
		labelled := slices.ContainsFunc(i.Labels, func(label *github.Label) bool { return strings.EqualFold(label.GetName(), r.Label) })
		l.Rows = append(l.Rows, tracker.Row{ID: r.PullID(i.GetNumber()), Updated: i.GetUpdatedAt().Time, Selected: labelled && !i.IsPullRequest() && i.GetState() == "open"})
	}
	if next := nextLink.FindStringSubmatch(response.Header.Get("Link")); next != nil && (r.Label != "" || !since.IsZero()) {
		l.Next = next[1]
	}
	return l, nil
}

// The states. A closed issue has a reason.
var (
	stateOpen       = ledger.State{ID: "open", Stage: tracker.Todo}
	stateCompleted  = ledger.State{ID: "completed", Stage: tracker.Done}
	stateNotPlanned = ledger.State{ID: "not_planned", Stage: tracker.Canceled}
)

func (r *repository) StateFor(_ context.Context, _ tracker.Issue, stage ledger.Stage) (ledger.State, error) {
	for _, s := range []ledger.State{stateCompleted, stateNotPlanned} {
		if s.Stage == stage {
			return s, nil
		}
	}
	return stateOpen, nil
}

func (r *repository) SetState(ctx context.Context, i tracker.Issue, s ledger.State) (time.Time, error) {
	update := github.UpdateIssueRequest{State: new("closed"), StateReason: &s.ID}
	if s == stateOpen {
		update = github.UpdateIssueRequest{State: &s.ID}
	}
	updated, _, err := r.rest.Issues.Update(ctx, r.owner, r.name, numberOf(i.ID), update)
	return updated.GetUpdatedAt().Time, err
}

func (r *repository) SetLabel(ctx context.Context, i tracker.Issue, label string, on bool) (err error) {
	if on {
		// The library sends a bare array, which GitHub's description no longer has.
		request, err := r.rest.NewRequest(ctx, http.MethodPost, fmt.Sprintf("repos/%s/issues/%d/labels", r.Repo, numberOf(i.ID)), map[string][]string{"labels": {label}})
		if err == nil {
			_, err = r.rest.Do(request, nil)
		}
		return err
	} else if _, err = r.rest.Issues.RemoveLabelForIssue(ctx, r.owner, r.name, numberOf(i.ID), label); tracker.Refusal(err).Status == http.StatusNotFound {
		return nil
	}
	return err
}

var markPattern = regexp.MustCompile(`^<!-- muster:([0-9a-f]+) -->`)

func (r *repository) Say(ctx context.Context, i tracker.Issue, c tracker.Comment) (string, error) {
	body := github.IssueCommentRequest{Body: fmt.Sprintf("<!-- muster:%s -->\n%s", c.Mark, c.Text)}
	id, err := strconv.ParseInt(c.ID, 10, 64)
	switch {
	case err != nil:
		made, _, err := r.rest.Issues.CreateComment(ctx, r.owner, r.name, numberOf(i.ID), body)
		return fmt.Sprint(made.GetID()), err
	case c.Text == "":
		_, err = r.rest.Issues.DeleteComment(ctx, r.owner, r.name, id)
	default:
		_, _, err = r.rest.Issues.UpdateComment(ctx, r.owner, r.name, id, body)
	}
	return c.ID, err
}

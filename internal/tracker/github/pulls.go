package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-github/v94/github"

	"muster/internal/tracker"
)

var _ tracker.Forge = (*repository)(nil)

func (r *repository) Open(ctx context.Context, d tracker.Draft) (int, string, error) {
	from, _, _ := strings.Cut(cmp.Or(repoOf(d.From), r.Repo), "/")
	head := from + ":" + d.Branch
	open, _, err := r.rest.PullRequests.List(ctx, r.owner, r.name, &github.PullRequestListOptions{State: "open", Head: head})
	if err != nil {
		return 0, "", err
	} else if len(open) > 0 {
		return open[0].GetNumber(), open[0].GetHTMLURL(), nil
	}
	request := github.CreatePullRequest{Title: &d.Title, Head: head, Base: d.Base, Body: &d.Body, Draft: new(true)}
	made, _, err := r.rest.PullRequests.Create(ctx, r.owner, r.name, request)
	if message := tracker.Refusal(err).Message; strings.Contains(message, "Draft pull requests are not supported") { // on some plans
		request.Draft = nil
		made, _, err = r.rest.PullRequests.Create(ctx, r.owner, r.name, request)
	} else if strings.Contains(message, "already exists") {
		err = &tracker.Fault{Status: http.StatusUnprocessableEntity, Message: message} // the next listing has it
	}
	return made.GetNumber(), made.GetHTMLURL(), err
}

const pullQuery = `query Pull($owner: String!, $name: String!, $number: Int!) { repository(owner: $owner, name: $name) { pullRequest(number: $number) {
  id isDraft closed baseRefName headRefOid mergeable mergeStateStatus mergeCommit { oid } mergedBy { ...who }
  closings: timelineItems(last: 1, itemTypes: [CLOSED_EVENT]) { nodes { ... on ClosedEvent { actor { ...who } } } }
  latestOpinionatedReviews(last: 100) { nodes { state body commit { oid } author { ...who } } }
  reviewThreads(last: 100) { nodes { id isResolved path line comments(last: 20) { nodes { id body author { ...who } editor { ...who } } } } }
} } }
fragment who on Actor { __typename login }`

type remark struct {
	ID, State, Body string
	Commit          struct{ OID string }
	Author, Editor  actor
}

type pull struct {
	ID, BaseRefName, HeadRefOID, Mergeable, MergeStateStatus string
	IsDraft, Closed                                          bool
	MergeCommit                                              struct{ OID string }
	MergedBy                                                 actor
	Closings                                                 tracker.Page[event]
	LatestOpinionatedReviews                                 tracker.Page[remark]
	ReviewThreads                                            tracker.Page[struct {
		ID, Path   string
		IsResolved bool
		Line       int
		Comments   tracker.Page[remark]
	}]
}

func (r *repository) Pull(ctx context.Context, number int, commit string) (tracker.Pull, error) {
	found, _, err := tracker.Ask[struct {
		Repository struct{ PullRequest pull }
	}](ctx, r.graphQL, pullQuery, r.variables(number, 0))
	p, who := found.Repository.PullRequest, r.people(ctx, &err)
	out := tracker.Pull{ID: p.ID, Base: p.BaseRefName, Head: p.HeadRefOID, Draft: p.IsDraft, Closed: p.Closed, Merged: p.MergeCommit.OID}
	if closings := p.Closings.Nodes; p.Closed && len(closings) > 0 {
		out.By = who(p.MergedBy, closings[0].Actor)
	} else if p.Closed {
		out.By = who(p.MergedBy)
	}
	if err != nil || commit == "" || p.Closed {
		return out, err
	}
	out.Mergeable = map[string]tracker.Mergeable{"MERGEABLE": tracker.Clean, "CONFLICTING": tracker.Conflicting}[p.Mergeable]
	if out.Mergeable == tracker.Clean {
		out.Mergeable = cmp.Or(map[string]tracker.Mergeable{"BEHIND": tracker.Behind, "BLOCKED": tracker.Protected}[p.MergeStateStatus], tracker.Clean)
	}
	p.discussion(&out, commit, who) // who sets err if it fails
	if err == nil {
		err = r.checks(ctx, commit, &out)
	}
	return out, err
}

// discussion keeps what people with write access have said, and in threads also the apps that the repository has installed.
func (p pull) discussion(out *tracker.Pull, commit string, who func(...actor) tracker.Person) {
	for _, review := range p.LatestOpinionatedReviews.Nodes {
		switch by := who(review.Author); {
		case !by.Trusted:
		case review.State == "CHANGES_REQUESTED":
			out.Objections = append(out.Objections, tracker.Review{By: by, Text: review.Body})
		case review.State == "APPROVED" && review.Commit.OID == commit:
			out.Approvals = append(out.Approvals, tracker.Review{By: by})
		}
	}
	heard := func(a actor) bool { return a.Type == "Bot" || who(a).Trusted }
	for _, t := range p.ReviewThreads.Nodes {
		thread := tracker.Thread{ID: t.ID, Text: fmt.Sprintf("%s:%d", t.Path, t.Line)}
		for _, c := range t.Comments.Nodes {
			if !t.IsResolved && heard(c.Author) && heard(cmp.Or(c.Editor, c.Author)) {
				thread.Last, thread.Text = c.ID, fmt.Sprintf("%s\n%s: %.2000s", thread.Text, c.Author.Login, c.Body)
			}
		}
		if thread.Last != "" {
			out.Threads = append(out.Threads, thread)
		}
	}
}

// checks reads both kinds that a commit can have.
func (r *repository) checks(ctx context.Context, commit string, out *tracker.Pull) error {
	page := github.ListOptions{PerPage: 100}
	for run, err := range r.rest.Checks.ListCheckRunsForRefIter(ctx, r.owner, r.name, commit, &github.ListCheckRunsOptions{ListOptions: page}) {
		if err != nil {
			return err
		}
		out.Checks++
		switch {
		case run.GetStatus() != "completed":
			out.Pending = append(out.Pending, run.GetName())
		case run.GetConclusion() == "action_required":
			out.Waiting = append(out.Waiting, run.GetName())
		case !slices.Contains([]string{"success", "neutral", "skipped"}, run.GetConclusion()):
			details, err := r.details(ctx, run)
			out.Failing = append(out.Failing, details)
			if err != nil {
				return err
			}
		}
	}
	// The combined state is pending where there are no statuses, so each is read.
	for status, err := range r.rest.Repositories.ListCombinedStatusIter(ctx, r.owner, r.name, commit, &page) {
		if err != nil {
			return err
		}
		out.Checks++
		if status.GetState() == "pending" {
			out.Pending = append(out.Pending, status.GetContext())
		} else if status.GetState() != "success" {
			out.Failing = append(out.Failing, fmt.Sprintf("%s (%s) %s\n%s", status.GetContext(), status.GetState(), status.GetTargetURL(), status.GetDescription()))
		}
	}
	return nil
}

func (r *repository) details(ctx context.Context, run *github.CheckRun) (string, error) {
	output := run.GetOutput()
	text := fmt.Sprintf("%s (%s) %s\n%.2000s", run.GetName(), run.GetConclusion(), run.GetHTMLURL(), strings.TrimSpace(output.GetTitle()+"\n"+output.GetSummary()+"\n"+output.GetText()))
	if output.GetAnnotationsCount() == 0 {
		return text, nil
	}
	annotations, _, err := r.rest.Checks.ListCheckRunAnnotations(ctx, r.owner, r.name, run.GetID(), &github.ListOptions{PerPage: 10})
	for _, a := range annotations {
		text += fmt.Sprintf("\n%s:%d: %.300s", a.GetPath(), a.GetStartLine(), a.GetMessage())
	}
	return text, err
}

func (r *repository) mutate(ctx context.Context, mutation, id string) error {
	_, _, err := tracker.Ask[struct{}](ctx, r.graphQL, mutation, map[string]string{"id": id})
	return err
}

func (r *repository) MarkReady(ctx context.Context, p tracker.Pull) error {
	return r.mutate(ctx, `mutation Ready($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }`, p.ID)
}

func (r *repository) Resolve(ctx context.Context, t tracker.Thread) error {
	return r.mutate(ctx, `mutation Resolve($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }`, t.ID)
}

func (r *repository) Close(ctx context.Context, number int) error {
	_, _, err := r.rest.PullRequests.Edit(ctx, r.owner, r.name, number, &github.PullRequest{State: new("closed")})
	return err
}

// Merge keeps the reviewed commit if the repository allows that.
func (r *repository) Merge(ctx context.Context, number int, commit string) (string, error) {
	repo, _, err := r.rest.Repositories.Get(ctx, r.owner, r.name)
	if err != nil {
		return "", err
	}
	options := &github.PullRequestOptions{SHA: commit, MergeMethod: "merge"}
	if repo.AllowMergeCommit != nil && !repo.GetAllowMergeCommit() {
		options.MergeMethod = "rebase"
		if repo.GetAllowSquashMerge() {
			options.MergeMethod = "squash"
		}
	}
	merged, _, err := r.rest.PullRequests.Merge(ctx, r.owner, r.name, number, "", options)
	return merged.GetSHA(), err
}

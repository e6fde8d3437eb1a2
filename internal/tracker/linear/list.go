package linear

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"muster/internal/ledger"
	"muster/internal/tracker"
)

// place is what decides whether an issue is selected.
type place struct {
	ID            string
	UpdatedAt     time.Time
	LabelIDs      []string
	Team, Project named
	State         state
}

const placeFields = `id updatedAt labelIds team { id key name } project { name } state { id name type }`

type state struct {
	ID, Name, Type string
	Position       float64
}

func (s state) translate() ledger.State {
	stage := map[string]ledger.Stage{"unstarted": tracker.Todo, "started": tracker.Started, "completed": tracker.Done, "canceled": tracker.Canceled, "duplicate": tracker.Canceled}[s.Type]
	if stage == tracker.Started && strings.Contains(strings.ToLower(s.Name), "review") {
		stage = tracker.InReview
	}
	return ledger.State{ID: s.ID, Stage: cmp.Or(stage, tracker.Backlog)}
}

var closedTypes = []string{"completed", "canceled", "duplicate"}

func (w *workspace) within(p place) bool {
	return (w.Team == "" || strings.EqualFold(w.Team, p.Team.Key) || strings.EqualFold(w.Team, p.Team.Name)) && (w.Scope == "" || strings.EqualFold(w.Scope, p.Project.Name))
}

type issueFilter struct {
	Team    *nameFilter `json:"team,omitempty"`
	Project *nameFilter `json:"project,omitempty"`
	Labels  *nameFilter `json:"labels,omitempty"`
	State   struct {
		Type struct {
			Nin []string `json:"nin"`
		} `json:"type"`
	} `json:"state"`
}

const (
	selectedQuery = `query Selected($filter: IssueFilter, $after: String) {
  issues(first: 100, after: $after, filter: $filter, orderBy: createdAt) { nodes { id updatedAt } pageInfo { hasNextPage endCursor } }
}`
	// A comment may not change its issue's time, so both are asked for. The label comes too, since it may be new.
	changedQuery = `query Changed($since: DateTimeOrDuration, $label: String, $issues: String, $comments: String) {
  issues(first: 100, after: $issues, filter: {updatedAt: {gte: $since}}, orderBy: updatedAt, includeArchived: true) {
    nodes { ` + placeFields + ` } pageInfo { hasNextPage endCursor }
  }
  comments(first: 50, after: $comments, filter: {updatedAt: {gte: $since}}, orderBy: updatedAt) { nodes { updatedAt issueId } pageInfo { hasNextPage endCursor } }
  issueLabels(first: 50, filter: {name: {eqIgnoreCase: $label}}) { nodes { id } }
}`
)

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func (w *workspace) List(ctx context.Context, since time.Time, page string) (l tracker.Listing, err error) {
	if !since.IsZero() {
		return w.changed(ctx, since, page)
	}
	filter := issueFilter{Team: byTeam(w.Team), Project: byName(w.Scope)}
	if filter.State.Type.Nin = closedTypes; w.Label != "" {
		filter.Labels = &nameFilter{Some: byName(w.Label)}
	}
	found, at, err := tracker.Ask[struct{ Issues tracker.Page[place] }](ctx, w.api, selectedQuery, struct {
		Filter issueFilter `json:"filter"`
		After  *string     `json:"after"`
	}{filter, orNull(page)})
	for _, p := range found.Issues.Nodes {
		l.Rows = append(l.Rows, tracker.Row{ID: p.ID, Updated: p.UpdatedAt, Selected: true})
	}
	if l.At = at; found.Issues.Partial() {
		l.Next = found.Issues.PageInfo.EndCursor
	}
	return l, err
}

// changed has two cursors in its page.
func (w *workspace) changed(ctx context.Context, since time.Time, page string) (l tracker.Listing, err error) {
	issues, comments, _ := strings.Cut(page, " ")
	found, at, err := tracker.Ask[struct {
		Issues      tracker.Page[place]
		IssueLabels tracker.Page[named]
		Comments    tracker.Page[struct {
			UpdatedAt time.Time
			IssueID   string
		}]
	}](ctx, w.api, changedQuery, map[string]*string{"since": new(since.UTC().Format(time.RFC3339)), "label": &w.Label, "issues": orNull(issues), "comments": orNull(comments)})
	for _, p := range found.Issues.Nodes {
		labelled := w.Label == "" || slices.ContainsFunc(found.IssueLabels.Nodes, func(label named) bool { return slices.Contains(p.LabelIDs, label.ID) })
		l.Rows = append(l.Rows, tracker.Row{ID: p.ID, Updated: p.UpdatedAt, Selected: labelled && w.within(p) && p.State.Type == "unstarted"})
	}
	for _, c := range found.Comments.Nodes {
		l.Rows = append(l.Rows, tracker.Row{ID: c.IssueID, Updated: c.UpdatedAt})
	}
	if l.At = at; found.Issues.Partial() || found.Comments.Partial() {
		l.Next = cmp.Or(found.Issues.PageInfo.EndCursor, issues) + " " + cmp.Or(found.Comments.PageInfo.EndCursor, comments)
	}
	return l, err
}

package linear

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"muster/internal/tracker"
)

const fetchQuery = `query Fetch($ids: [ID!], $count: Int, $depth: Int, $label: String) {
  issues(first: $count, filter: {id: {in: $ids}}, includeArchived: true) { nodes {
    ` + placeFields + ` identifier url title description priority trashed createdAt parent { id }
    creator { ...person } botActor { name } externalUserCreator { name }
    labels(first: $depth) { nodes { name } pageInfo { hasNextPage } }
    children(first: $depth) { nodes { ...other } pageInfo { hasNextPage } }
    inverseRelations(first: $depth) { nodes { type issue { ...other } } pageInfo { hasNextPage } }
    comments(first: $depth) { nodes { id body createdAt user { ...person } botActor { name } externalUser { name } } pageInfo { hasNextPage } }
    history(first: $depth) {
      nodes { createdAt actor { ...person } botActor { name } toStateId toTeamId toProjectId fromProjectId toTitle updatedDescription addedLabelIds removedLabelIds }
      pageInfo { hasNextPage }
    }
  } }
  issueLabels(first: 50, filter: {name: {eqIgnoreCase: $label}}) { nodes { id } }
}
fragment person on User { displayName active app guest }
fragment other on Issue { id identifier state { type } }`

type user struct {
	DisplayName        string
	Active, App, Guest bool
}

// person trusts a member of the workspace who has acted for themselves.
func person(u *user, others ...*named) tracker.Person {
	if other := cmp.Or(others...); other != nil {
		return tracker.Person{Name: other.Name}
	} else if u == nil {
		return tracker.Person{}
	}
	return tracker.Person{Name: u.DisplayName, Trusted: u.Active && !u.App && !u.Guest}
}

type other struct {
	ID, Identifier string
	State          state
}

type change struct {
	CreatedAt                                                time.Time
	Actor                                                    *user
	BotActor                                                 *named
	ToStateID, ToTeamID, ToProjectID, FromProjectID, ToTitle string
	UpdatedDescription                                       bool
	AddedLabelIDs, RemovedLabelIDs                           []string
}

type issue struct {
	place
	Identifier, URL, Title, Description string
	Priority                            float64
	Trashed                             bool
	CreatedAt                           time.Time
	Parent                              named
	Creator                             *user
	BotActor, ExternalUserCreator       *named

	Labels           tracker.Page[named]
	Children         tracker.Page[other]
	History          tracker.Page[change]
	InverseRelations tracker.Page[struct {
		Type  string
		Issue other
	}]
	Comments tracker.Page[struct {
		ID, Body               string
		CreatedAt              time.Time
		User                   *user
		BotActor, ExternalUser *named
	}]
}

func (w *workspace) Fetch(ctx context.Context, ids []string) ([]tracker.Issue, error) {
	// One query may cost 10,000 points.
	return tracker.FetchWhole(ids, tracker.Depths{Many: 100, Shallow: 3, Few: 4, Deep: 100}, func(ids []string, depth int) (all []tracker.Reading, err error) {
		found, _, err := tracker.Ask[struct {
			Issues      tracker.Page[issue]
			IssueLabels tracker.Page[named]
		}](ctx, w.api, fetchQuery, struct {
			IDs   []string `json:"ids"`
			Count int      `json:"count"`
			Depth int      `json:"depth"`
			Label string   `json:"label"`
		}{ids, len(ids), depth, w.Label})
		// A label, a team or a project that has been renamed must not look as if every issue had left it.
		if len(found.Issues.Nodes) > 0 && w.Label != "" && len(found.IssueLabels.Nodes) == 0 {
			return nil, fmt.Errorf("the token sees no label named %.70q", w.Label)
		} else if slices.ContainsFunc(found.Issues.Nodes, func(i issue) bool { return !w.within(i.place) }) {
			err = w.Check(ctx)
		}
		for _, i := range found.Issues.Nodes {
			partial := i.Labels.Partial() || i.Children.Partial() || i.InverseRelations.Partial() || i.Comments.Partial() || i.History.Partial()
			all = append(all, tracker.Reading{Issue: w.translate(i, found.IssueLabels.Nodes), Partial: partial})
		}
		return all, err
	})
}

func (w *workspace) translate(i issue, selecting []named) tracker.Issue {
	selects := func(ids []string) bool {
		return slices.ContainsFunc(selecting, func(label named) bool { return slices.Contains(ids, label.ID) })
	}
	out := tracker.Issue{
		ID: i.ID, Ref: i.Identifier, URL: i.URL, Gone: i.Trashed, Updated: i.UpdatedAt, Team: i.Team.ID, Parent: i.Parent.ID,
		Selected: w.within(i.place) && (w.Label == "" || selects(i.LabelIDs)), State: i.State.translate(),
		Move: i.UpdatedAt.Format(time.RFC3339Nano), Title: i.Title, Body: i.Description, Priority: map[float64]string{1: "urgent", 2: "high", 4: "low"}[i.Priority],
	}
	out.Mover, out.Moved = i.last(func(c change) bool {
		return c.ToStateID != "" || w.Team != "" && c.ToTeamID != "" || w.Scope != "" && c.ToProjectID+c.FromProjectID != "" || selects(c.AddedLabelIDs) || selects(c.RemovedLabelIDs)
	})
	titler, titled := i.last(func(c change) bool { return c.ToTitle != "" })
	describer, described := i.last(func(c change) bool { return c.UpdatedDescription })
	out.Titler, out.Describer, out.Written = titler, describer, slices.MaxFunc([]time.Time{titled, described}, time.Time.Compare)
	for _, label := range i.Labels.Nodes {
		out.Labels = append(out.Labels, strings.ToLower(label.Name))
	}
	blockers := slices.Clone(i.Children.Nodes)
	for _, child := range i.Children.Nodes {
		out.Children = append(out.Children, child.ID)
	}
	for _, r := range i.InverseRelations.Nodes {
		if r.Type == "blocks" {
			blockers = append(blockers, r.Issue)
		}
	}
	for _, b := range blockers {
		if !slices.Contains(closedTypes, b.State.Type) {
			out.Blockers = append(out.Blockers, tracker.Blocker{ID: b.ID, Ref: b.Identifier})
		}
	}
	for _, c := range slices.Backward(i.Comments.Nodes) { // the newest comes first, and some may share a time
		out.Comments = append(out.Comments, tracker.Comment{ID: c.ID, Text: c.Body, At: c.CreatedAt, By: person(c.User, c.BotActor, c.ExternalUser), Mark: markOf(c.ID)})
	}
	slices.SortStableFunc(out.Comments, func(a, b tracker.Comment) int { return a.At.Compare(b.At) })
	return out
}

// last returns who last made a kind of change. Linear counts those of an issue's first minutes as part of its creation.
func (i issue) last(matters func(change) bool) (tracker.Person, time.Time) {
	changes := slices.DeleteFunc(slices.Clone(i.History.Nodes), func(c change) bool { return !matters(c) })
	if len(changes) > 0 {
		c := slices.MaxFunc(changes, func(a, b change) int { return a.CreatedAt.Compare(b.CreatedAt) })
		return person(c.Actor, c.BotActor), c.CreatedAt
	} else if i.History.Partial() {
		return tracker.Person{}, i.CreatedAt
	}
	return person(i.Creator, i.BotActor, i.ExternalUserCreator), i.CreatedAt
}

package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"muster/internal/tracker"
)

const issueFragments = `
fragment who on Actor { __typename login }
fragment other on Issue { number state repository { nameWithOwner } }
fragment whole on Issue {
  number url title body state stateReason createdAt updatedAt lastEditedAt author { ...who } editor { ...who } parent { ...other }
  labels(first: $depth) { nodes { name } pageInfo { hasNextPage } }
  subIssues(first: $depth) { nodes { ...other } pageInfo { hasNextPage } }
  blockedBy(first: $depth) { nodes { ...other } pageInfo { hasNextPage } }
  comments(last: $depth) { nodes { fullDatabaseId body createdAt viewerDidAuthor author { ...who } editor { ...who } } pageInfo { hasPreviousPage } }
  renames: timelineItems(last: 1, itemTypes: [RENAMED_TITLE_EVENT]) { nodes { ... on RenamedTitleEvent { createdAt actor { ...who } } } }
  moves: timelineItems(last: $depth, itemTypes: [LABELED_EVENT, UNLABELED_EVENT, CLOSED_EVENT, REOPENED_EVENT]) {
    nodes {
      ... on LabeledEvent { id createdAt actor { ...who } label { name } }
      ... on UnlabeledEvent { id createdAt actor { ...who } label { name } }
      ... on ClosedEvent { id createdAt actor { ...who } }
      ... on ReopenedEvent { id createdAt actor { ...who } }
    }
  }
}`

type other struct {
	Number     int
	State      string
	Repository struct{ NameWithOwner string }
}

func (o other) id() string {
	return fmt.Sprint(strings.ToLower(o.Repository.NameWithOwner), "#", o.Number)
}

type label struct{ Name string }

type event struct {
	ID        string
	CreatedAt time.Time
	Actor     actor
	Label     *label
}

type issue struct {
	Number                               int
	URL, Title, Body, State, StateReason string
	CreatedAt, UpdatedAt, LastEditedAt   time.Time
	Author, Editor                       actor
	Parent                               *other

	Labels               tracker.Page[label]
	SubIssues, BlockedBy tracker.Page[other]
	Renames, Moves       tracker.Page[event]
	Comments             tracker.Page[struct {
		FullDatabaseID, Body string
		CreatedAt            time.Time
		ViewerDidAuthor      bool
		Author, Editor       actor
	}]
}

func (r *repository) Fetch(ctx context.Context, ids []string) ([]tracker.Issue, error) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id != r.PullID(numberOf(id)) }) // of another repository
	return tracker.FetchWhole(ids, tracker.Depths{Many: 50, Shallow: 15, Few: 10, Deep: 100}, func(ids []string, depth int) (all []tracker.Reading, err error) {
		var query strings.Builder
		for _, id := range ids {
			fmt.Fprintf(&query, " i%d: issue(number: %[1]d) { ...whole }", numberOf(id))
		}
		found, _, err := tracker.Ask[struct{ Repository map[string]*issue }](ctx, r.graphQL,
			"query Fetch($owner: String!, $name: String!, $depth: Int) { repository(owner: $owner, name: $name) {"+query.String()+" } }"+issueFragments, r.variables(0, depth))
		for n := 0; n < len(ids) && err == nil; n++ {
			if i := found.Repository[fmt.Sprint("i", numberOf(ids[n]))]; i != nil {
				reading := tracker.Reading{Issue: r.translate(*i, r.people(ctx, &err))}
				reading.Partial = i.Labels.Partial() || i.SubIssues.Partial() || i.BlockedBy.Partial() || i.Comments.Partial() || reading.Move == ""
				all = append(all, reading)
				continue
			}
			var gone bool
			if gone, err = r.gone(ctx, ids[n]); gone {
				all = append(all, tracker.Reading{ID: ids[n], Gone: true})
			}
		}
		return all, err
	})
}

type variables struct {
	Owner  string `json:"owner"`
	Name   string `json:"name"`
	Number int    `json:"number,omitempty"`
	Depth  int    `json:"depth,omitempty"`
}

func (r *repository) variables(number, depth int) variables {
	return variables{r.owner, r.name, number, depth}
}

// gone tells a deleted or transferred issue from one that the token can no longer see, as only REST can.
func (r *repository) gone(ctx context.Context, id string) (bool, error) {
	i, _, err := r.rest.Issues.Get(ctx, r.owner, r.name, numberOf(id))
	if status := tracker.Refusal(err).Status; status == http.StatusNotFound || status == http.StatusGone {
		return status == http.StatusGone, nil
	}
	return err == nil && repoOf(i.GetRepositoryURL()) != r.Repo, err
}

var priorityPattern = regexp.MustCompile(`^(?:priority[\s:/_-]*)?(?:(urgent|critical|p0)|(p1)|(p[34]))$|^priority[\s:/_-]*(?:(high)|(low))$`)

func priorityOf(labels []string) string {
	for _, name := range labels {
		if found := priorityPattern.FindStringSubmatch(name); found != nil {
			return []string{"urgent", "high", "low", "high", "low"}[slices.IndexFunc(found[1:], func(s string) bool { return s != "" })]
		}
	}
	return ""
}

func (r *repository) translate(i issue, who func(...actor) tracker.Person) tracker.Issue {
	out := tracker.Issue{ID: r.PullID(i.Number), Ref: r.PullID(i.Number), URL: i.URL, Updated: i.UpdatedAt, Title: i.Title, Body: i.Body, State: stateOpen}
	if i.State != "OPEN" && cmp.Or(i.StateReason, "COMPLETED") == "COMPLETED" {
		out.State = stateCompleted
	} else if i.State != "OPEN" {
		out.State = stateNotPlanned
	}
	for _, l := range i.Labels.Nodes {
		out.Labels = append(out.Labels, strings.ToLower(l.Name))
	}
	out.Selected, out.Priority = slices.Contains(out.Labels, strings.ToLower(r.Label)), priorityOf(out.Labels)
	if moves := slices.DeleteFunc(i.Moves.Nodes, func(e event) bool { return e.Label != nil && !strings.EqualFold(e.Label.Name, r.Label) }); len(moves) > 0 {
		last := moves[len(moves)-1]
		out.Move, out.Mover, out.Moved = last.ID, who(last.Actor), last.CreatedAt
	}
	// The text that an issue is made with is there before any label is, though the times are the same.
	titler, describer := i.Author, i.Author
	out.Written = i.LastEditedAt
	if !i.LastEditedAt.IsZero() {
		describer = i.Editor
	}
	for _, rename := range i.Renames.Nodes {
		titler, out.Written = rename.Actor, slices.MaxFunc([]time.Time{out.Written, rename.CreatedAt}, time.Time.Compare)
	}
	out.Titler, out.Describer = who(titler), who(describer)
	if i.Parent != nil {
		out.Parent = i.Parent.id()
	}
	for _, child := range i.SubIssues.Nodes {
		out.Children = append(out.Children, child.id())
	}
	for _, b := range slices.Concat(i.SubIssues.Nodes, i.BlockedBy.Nodes) {
		if b.State == "OPEN" {
			out.Blockers = append(out.Blockers, tracker.Blocker{ID: b.id(), Ref: b.id()})
		}
	}
	for _, c := range i.Comments.Nodes {
		comment := tracker.Comment{ID: c.FullDatabaseID, Text: c.Body, At: c.CreatedAt}
		if found := markPattern.FindStringSubmatch(c.Body); found == nil {
			comment.By = who(c.Author)
			comment.By.Trusted = comment.By.Trusted && who(c.Editor, c.Author).Trusted
		} else if c.ViewerDidAuthor { // or else it is nobody's, and is ignored
			comment.Mark = found[1]
		}
		out.Comments = append(out.Comments, comment)
	}
	return out
}

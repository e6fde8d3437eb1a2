package api

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"muster/config"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/store"
)

// Selection is the part of a request that picks tickets. A ticket must match all that is given.
type Selection struct {
	Search   string   `query:"search" maxLength:"1024" doc:"Words that must all be in the key, title, body, baseline, command, project or documents, in any letter case."`
	Status   []string `query:"status" doc:"Any of these statuses."`
	Priority []string `query:"priority" doc:"Any of these priorities."`
	Role     []string `query:"role" doc:"Any of task, epic, review and director."`
	Mode     []string `query:"mode" doc:"Any of off, auto and human."`
	Needs    []string `query:"needs" doc:"Needs all of these labels."`
	Assignee string   `query:"assignee" doc:"Assigned to or held by this actor, or by the caller for me."`
	Parent   string   `query:"parent" doc:"Children of this ticket."`
	Project  string   `query:"project" doc:"Of this project."`
	Host     string   `query:"host" doc:"Running on this host, or last run there."`
	Ready    bool     `query:"ready" doc:"The caller could claim it now."`
	Stale    bool     `query:"stale" doc:"Its holder has sent no heartbeat for 30 minutes."`
}

// filter is a selection, checked. It is for one request.
type filter struct {
	tests    []func(*board.Ticket) bool
	sieve    *store.Sieve // passes the stored form of every ticket that the tests do
	statuses []board.Status
	parent   *board.Ticket
	problems []board.Problem
}

// searched names the stored fields whose texts mentions reads.
var searched = []string{"key", "title", "body", "run", "project", "accept", "text"}

// mentions reports whether a ticket has a word, which is in lower case.
func mentions(t *board.Ticket, word string) bool {
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), word) }
	return has(t.Title) || has(t.Body) || has(t.Run) || has(t.Project) || slices.ContainsFunc(t.Accept, has) || has(t.Key.String()) ||
		t.Progress != nil && slices.ContainsFunc(t.Progress.Documents, func(d project.Document) bool { return has(d.Text) })
}

// anyOf adds a test that a field has one of some keywords.
func anyOf[T ~string](f *filter, name string, texts []string, choices []T, field func(*board.Ticket) T) (wanted []T) {
	var words []string
	for _, text := range texts {
		word := board.Word(T(text))
		if wanted, words = append(wanted, word), append(words, string(word)); !slices.Contains(choices, word) {
			problem := board.Problem{Field: name, Message: fmt.Sprintf("%.40q is not one of %s", text, choices)}
			if near := string(config.Nearest(text, choices)); config.Resembles(string(word), near) {
				problem.Message += "; the nearest is " + near
			}
			f.problems = append(f.problems, problem)
		}
	}
	if name != "role" { // which is not stored
		f.sieve.Need([]string{name}, words...)
	}
	f.add(len(wanted) > 0, func(t *board.Ticket) bool { return slices.Contains(wanted, field(t)) })
	return wanted
}

func (f *filter) add(given bool, test func(*board.Ticket) bool) {
	if given {
		f.tests = append(f.tests, test)
	}
}

// having adds a test that only a ticket with a text in one of some stored fields can pass, unless that text is empty.
func (f *filter) having(text string, fields []string, test func(*board.Ticket) bool) {
	if text != "" {
		f.tests = append(f.tests, test)
		f.sieve.Need(fields, text)
	}
}

func (f filter) passes(t *board.Ticket) bool {
	return !slices.ContainsFunc(f.tests, func(test func(*board.Ticket) bool) bool { return !test(t) })
}

func (s *Server) filter(ctx context.Context, by board.Actor, in Selection) (f filter, err error) {
	f.sieve = new(store.Sieve)
	f.statuses = anyOf(&f, "status", in.Status, board.Statuses, func(t *board.Ticket) board.Status { return t.Status })
	anyOf(&f, "priority", in.Priority, board.Priorities, func(t *board.Ticket) board.Priority { return t.Priority })
	roles := anyOf(&f, "role", in.Role, []board.Role{board.Role(board.Task), board.Role(board.Epic), board.Review, board.Director}, (*board.Ticket).Role)
	anyOf(&f, "mode", in.Mode, board.Modes, func(t *board.Ticket) board.Mode { return t.Mode })
	if len(roles) == 1 {
		f.needRole(roles[0])
	}
	for _, label := range in.Needs {
		label = strings.ToLower(strings.TrimSpace(label))
		f.add(true, func(t *board.Ticket) bool { return slices.Contains(t.Needs, label) })
		f.sieve.Need([]string{"needs"}, label)
	}
	who := by
	if in.Assignee != "me" {
		if who, err = board.ParseAssignee(in.Assignee); err != nil && in.Assignee != "" {
			f.problems = append(f.problems, board.Problem{Field: "assignee", Message: err.Error()})
		}
	}
	f.having(string(who[strings.LastIndex(string(who), ":")+1:]), []string{"holder", "assignee"}, func(t *board.Ticket) bool {
		return who.Names(t.Holder) || who.Names(t.Assignee) || t.Assignee.Names(who)
	})
	f.having(in.Project, []string{"project"}, func(t *board.Ticket) bool { return strings.EqualFold(t.Project, in.Project) })
	f.having(in.Host, []string{"host"}, func(t *board.Ticket) bool { return strings.EqualFold(t.LastRun().Host, in.Host) })
	f.add(in.Stale, func(t *board.Ticket) bool { return t.Stale(time.Now()) })
	f.add(in.Ready, func(t *board.Ticket) bool {
		return t.Status == board.Todo && t.Kind == board.Task && !t.Automatic() && t.MayClaim(by, s.Store) == nil
	})
	for word := range strings.FieldsSeq(strings.ToLower(in.Search)) {
		f.having(word, searched, func(t *board.Ticket) bool { return mentions(t, word) })
	}
	if len(f.problems) > 0 {
		return f, board.Invalid(f.problems).Try("muster ls --help")
	} else if in.Parent == "" {
		return f, nil
	}
	parent, err := s.find(ctx, in.Parent)
	if f.parent = parent; err == nil {
		f.having(parent.Key.String(), []string{"parent"}, func(t *board.Ticket) bool { return t.Parent == parent.Key })
	}
	return f, err
}

// needRole tells the sieve what a role is derived from.
func (f *filter) needRole(role board.Role) {
	switch role {
	case board.Review:
		f.sieve.Need([]string{"audit"}, "")
	case board.Director:
		f.sieve.Need([]string{"consult"}, "")
	default:
		f.sieve.Need([]string{"kind"}, string(role))
	}
}

// matches yields the tickets that pass a filter, in order, from after a key.
func (s *Server) matches(f filter, finishedToo bool, after board.Key) iter.Seq[*board.Ticket] {
	source := s.Store.OpenTickets(after)
	switch {
	case f.parent != nil: // which saves a scan
		source = func(yield func(*board.Ticket) bool) {
			for _, key := range f.parent.Children {
				if t := s.Store.Lookup(key); key > after && t != nil && (finishedToo || !t.Status.Finished()) && !yield(t) {
					return
				}
			}
		}
	case finishedToo:
		source = s.Store.Sifted(after, f.sieve)
	}
	return func(yield func(*board.Ticket) bool) {
		for t := range source {
			if f.passes(t) && !yield(t) {
				return
			}
		}
	}
}

package api

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"muster/cluster"
	"muster/config"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/tickets"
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

// filter is a selection, checked.
type filter struct {
	tests    []func(*board.Ticket) bool
	statuses []board.Status
	words    []string
	parent   *board.Ticket
	problems []board.Problem
}

// anyOf adds a test that a field has one of some keywords.
func anyOf[T ~string](f *filter, name string, texts []string, choices []T, field func(*board.Ticket) T) (wanted []T) {
	for _, text := range texts {
		if wanted = append(wanted, board.Word(T(text))); !slices.Contains(choices, board.Word(T(text))) {
			f.problems = append(f.problems, board.Problem{Field: name, Message: fmt.Sprintf("%.40q is not one of %s; the nearest is %s", text, choices, config.Nearest(text, choices))})
		}
	}
	f.add(len(wanted) > 0, func(t *board.Ticket) bool { return slices.Contains(wanted, field(t)) })
	return wanted
}

func (f *filter) add(given bool, test func(*board.Ticket) bool) {
	if given {
		f.tests = append(f.tests, test)
	}
}

func (f filter) passes(t *board.Ticket) bool {
	return !slices.ContainsFunc(f.tests, func(test func(*board.Ticket) bool) bool { return !test(t) })
}

func (s *Server) filter(ctx context.Context, by board.Actor, in Selection) (f filter, err error) {
	f.statuses = anyOf(&f, "status", in.Status, board.Statuses, func(t *board.Ticket) board.Status { return t.Status })
	anyOf(&f, "priority", in.Priority, board.Priorities, func(t *board.Ticket) board.Priority { return t.Priority })
	anyOf(&f, "role", in.Role, []board.Role{board.Role(board.Task), board.Role(board.Epic), board.Review, board.Director}, (*board.Ticket).Role)
	anyOf(&f, "mode", in.Mode, board.Modes, func(t *board.Ticket) board.Mode { return t.Mode })
	for _, label := range in.Needs {
		f.add(true, func(t *board.Ticket) bool { return slices.Contains(t.Needs, strings.ToLower(strings.TrimSpace(label))) })
	}
	who := by
	if in.Assignee != "" && in.Assignee != "me" {
		if who, err = board.ParseAssignee(in.Assignee); err != nil {
			f.problems = append(f.problems, board.Problem{Field: "assignee", Message: err.Error()})
		}
	}
	f.add(in.Assignee != "", func(t *board.Ticket) bool {
		return who.Names(t.Holder) || who.Names(t.Assignee) || t.Assignee.Names(who)
	})
	f.add(in.Project != "", func(t *board.Ticket) bool { return strings.EqualFold(t.Project, in.Project) })
	f.add(in.Host != "", func(t *board.Ticket) bool { return strings.EqualFold(t.LastRun().Host, in.Host) })
	f.add(in.Stale, func(t *board.Ticket) bool { return t.Stale(time.Now()) })
	f.add(in.Ready, func(t *board.Ticket) bool {
		return t.Status == board.Todo && t.Kind == board.Task && !t.Automatic() && t.MayClaim(by, s.Store) == nil
	})
	f.words = strings.Fields(strings.ToLower(in.Search))
	f.add(len(f.words) > 0, func(t *board.Ticket) bool {
		texts := append([]string{t.Key.String(), t.Title, t.Body, t.Run, t.Project}, t.Accept...)
		for _, d := range cmp.Or(t.Progress, &board.Progress{}).Documents {
			texts = append(texts, d.Text)
		}
		text := strings.ToLower(strings.Join(texts, "\n"))
		return !slices.ContainsFunc(f.words, func(word string) bool { return !strings.Contains(text, word) })
	})
	if len(f.problems) > 0 {
		return f, board.Invalid(f.problems).Try("muster ls --help")
	} else if in.Parent != "" {
		f.parent, err = s.find(ctx, in.Parent)
	}
	return f, err
}

// matches yields the tickets that pass a filter, in order, from after a key.
func (s *Server) matches(f filter, finishedToo bool, after board.Key) iter.Seq[*board.Ticket] {
	source := s.Store.OpenTickets(after)
	switch {
	case f.parent != nil:
		source = func(yield func(*board.Ticket) bool) {
			for _, key := range f.parent.Children {
				if t := s.Store.Lookup(key); key > after && t != nil && (finishedToo || !t.Status.Finished()) && !yield(t) {
					return
				}
			}
		}
	case finishedToo && len(f.statuses) == 1:
		source = s.Store.AllTickets(after, append(slices.Clone(f.words), string(f.statuses[0]))...)
	case finishedToo:
		source = s.Store.AllTickets(after, f.words...)
	}
	return func(yield func(*board.Ticket) bool) {
		for t := range source {
			if f.passes(t) && !yield(t) {
				return
			}
		}
	}
}

type listInput struct {
	Selection
	All   bool   `query:"all" doc:"Include the finished tickets that have not gone to the archive."`
	After string `query:"after" doc:"Start after this key."`
	Limit int    `query:"limit" minimum:"1" maximum:"10000" default:"200"`
}

func (s *Server) list(ctx context.Context, g cluster.Grant, in *listInput) (*reply[wire.Page], error) {
	f, err := s.filter(ctx, g.Actor, in.Selection)
	var after board.Key
	if err == nil && in.After != "" {
		after, err = board.ParseKey(in.After)
	}
	if err != nil {
		return nil, err
	}
	finishedToo := len(f.statuses) == 0 && in.All && !in.Ready && !in.Stale || slices.ContainsFunc(f.statuses, board.Status.Finished)
	page, now := wire.Page{Tickets: []wire.Ticket{}}, s.survey()
	for t := range s.matches(f, finishedToo, after) {
		if len(page.Tickets) == in.Limit {
			page.Next = page.Tickets[in.Limit-1].Key
			break
		}
		page.Tickets = append(page.Tickets, presentTicket(t, now))
	}
	return ok(page), nil
}

func (s *Server) export(ctx context.Context, g cluster.Grant, in *Selection) (*huma.StreamResponse, error) {
	s.Store.CatchUp(ctx)
	f, err := s.filter(ctx, g.Actor, *in)
	if err != nil {
		return nil, err
	} else if slices.ContainsFunc(f.statuses, board.Status.Finished) {
		return nil, invalid("status", "only open tickets can be filed again", "muster ls --all --json")
	}
	rows := tickets.Export(s.matches(f, false, 0), s.Store)
	if i := slices.IndexFunc(rows, func(row tickets.Exported) bool { return len(row.Env) > 0 }); i >= 0 && g.Actor != board.Operator {
		return nil, board.Errorf(board.Forbidden, "%s has an environment, whose values only the operator may export", rows[i].Key).Try("ask the operator, or select other tickets")
	}
	return stream(func(out lines[tickets.Exported]) (err error) {
		for i := 0; i < len(rows) && err == nil; i++ {
			err = out.send(rows[i])
		}
		return err
	}), nil
}

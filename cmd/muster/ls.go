package main

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

const (
	tableRows = 200
	pageRows  = 2000
)

func (a *app) ls() *cobra.Command {
	var filter client.Filter
	cmd := a.lists(&cobra.Command{
		Use:     "ls [WORD]...",
		Aliases: []string{"list"},
		Short:   "List the open tickets, or search them",
		Example: "  muster ls\n  muster ls --status blocked\n  muster ls --ready\n  muster ls --all checkout tax\n  muster ls --all --json | jq length",
	}, &filter, (*client.Client).Tickets)
	cmd.Flags().BoolVar(&filter.All, "all", false, "include the finished tickets that have not gone to the archive")
	return cmd
}

// pager returns one page of a list.
type pager func(*client.Client, context.Context, client.Filter) (wire.Page, error)

// lists makes a command print the pages of a selection.
func (a *app) lists(cmd *cobra.Command, filter *client.Filter, page pager) *cobra.Command {
	var limit int
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if limit < 0 {
			return errors.New("--limit cannot be below 0")
		}
		return nil
	}
	cmd.RunE = a.selects(cmd, &filter.Selection, func(ctx context.Context, c *client.Client) error {
		if !a.json && !cmd.Flags().Changed("limit") {
			limit = tableRows
		}
		tickets, next, err := listTickets(ctx, c, page, *filter, limit)
		return a.print(tickets, err, func() {
			if a.printTickets(tickets); len(tickets) == 0 && cmd.Flags().Lookup("all") != nil && !filter.All && len(filter.Statuses) == 0 {
				a.note("No open tickets to list. --all takes in the finished ones.")
			} else if len(tickets) == 0 {
				a.note("No tickets to list.")
			} else if next != "" {
				a.note("There are more: give --after " + next + " for the next page, or --limit 0 for all.")
			}
		})
	})
	cmd.Flags().StringVar(&filter.After, "after", "", "start after this key, as for the next page")
	cmd.Flags().IntVar(&limit, "limit", 0, "at most this many, or 0 for all (default: 200 in a table, and all in JSON)")
	return cmd
}

// selects gives a command the flags that pick tickets, and takes its arguments as words to search for.
func (a *app) selects(cmd *cobra.Command, s *client.Selection, run func(context.Context, *client.Client) error) func(*cobra.Command, []string) error {
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&s.Search, "search", "", "words that must all be in the key, title, body, baseline or command")
	f.StringSliceVar(&s.Statuses, "status", nil, "only this status (repeatable)")
	f.StringSliceVar(&s.Priorities, "priority", nil, "only this priority (repeatable)")
	f.StringSliceVar(&s.Roles, "role", nil, "only task, epic or review (repeatable)")
	f.StringSliceVar(&s.Modes, "mode", nil, "only off, auto or human (repeatable)")
	f.StringSliceVar(&s.Needs, "needs", nil, "only those that need this label")
	f.StringVar(&s.Assignee, "assignee", "", "only those assigned to or held by this actor, or by me")
	f.StringVar(&s.Parent, "parent", "", "only the children of this ticket")
	f.StringVar(&s.Project, "project", "", "only this project's")
	f.StringVar(&s.Host, "host", "", "only those that run on this host, or last ran there")
	f.BoolVar(&s.Ready, "ready", false, "only those that you could claim now")
	f.BoolVar(&s.Stale, "stale", false, "only claims with no heartbeat for 30 minutes")
	completeWith(cmd, "status", board.Statuses...)
	completeWith(cmd, "priority", board.Priorities...)
	completeWith(cmd, "mode", board.Modes...)
	completeWith(cmd, "role", "task", "epic", "review")
	return a.calls(func(ctx context.Context, c *client.Client, args []string) error {
		s.Search = strings.TrimSpace(s.Search + " " + strings.Join(args, " "))
		return run(ctx, c)
	})
}

// outsider returns the person or agent who holds a ticket, or is to.
func outsider(t wire.Ticket) string {
	if !t.Heartbeat.IsZero() {
		return text(t.Holder)
	}
	return text(t.Assignee)
}

func listTickets(ctx context.Context, c *client.Client, fetch pager, f client.Filter, limit int) (tickets []wire.Ticket, next string, err error) {
	for tickets = []wire.Ticket{}; ; {
		if f.Limit = pageRows; limit > 0 {
			f.Limit = min(pageRows, limit-len(tickets))
		}
		page, err := fetch(c, ctx, f)
		tickets, f.After = append(tickets, page.Tickets...), page.Next
		if err != nil || page.Next == "" || len(tickets) == limit {
			return tickets, page.Next, err
		}
	}
}

func (a *app) printTickets(tickets []wire.Ticket) {
	if len(tickets) == 0 {
		return
	}
	rows := [][]string{{"KEY", a.out.state("STATUS"), "PRIORITY", "WHO", "AGE", "TITLE"}}
	for _, t := range tickets {
		title := plain(t.Title)
		if t.Kind == string(board.Epic) {
			title = "[epic] " + title
		}
		if t.Waiting != nil {
			title += a.out.paint(faint, "  ("+text(t.Waiting)+")")
		}
		rows = append(rows, []string{t.Key, a.out.state(string(t.Status)), t.Priority, cmp.Or(text(t.Host), outsider(t)), span(time.Since(t.Created)), title})
	}
	a.out.table(rows)
}

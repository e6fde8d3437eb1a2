package main

import (
	"context"
	"errors"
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
	var (
		filter client.Filter
		limit  int
	)
	cmd := &cobra.Command{
		Use:     "ls",
		Short:   "List the open tickets",
		Example: "  muster ls\n  muster ls --status blocked\n  muster ls --all --json | jq length",
		Args: cobra.MatchAll(needs(), func(*cobra.Command, []string) error {
			if limit < 0 {
				return errors.New("--limit cannot be below 0")
			}
			return nil
		}),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.RunE = a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
		if !a.json && !cmd.Flags().Changed("limit") {
			limit = tableRows
		}
		tickets, next, err := listTickets(ctx, c, filter, limit)
		return answer(a, tickets, err, func() {
			if a.printTickets(tickets); len(tickets) == 0 {
				a.note("No tickets to list.")
			} else if next != "" {
				a.note("There are more: add --after " + next + ", or --limit 0 for all.")
			}
		})
	})
	cmd.Flags().BoolVar(&filter.All, "all", false, "include finished tickets")
	cmd.Flags().StringSliceVar(&filter.Statuses, "status", nil, "only this status (repeatable)")
	cmd.Flags().StringVar(&filter.After, "after", "", "start after this key")
	cmd.Flags().IntVar(&limit, "limit", 0, "at most this many, or 0 for all (default: 200 in a table, and all in JSON)")
	var statuses []string
	for _, s := range board.Statuses {
		statuses = append(statuses, string(s))
	}
	completeWith(cmd, "status", statuses...)
	return cmd
}

func listTickets(ctx context.Context, c *client.Client, f client.Filter, limit int) (tickets []wire.Ticket, next string, err error) {
	for tickets = []wire.Ticket{}; ; {
		if f.Limit = pageRows; limit > 0 {
			f.Limit = min(pageRows, limit-len(tickets))
		}
		page, err := c.Tickets(ctx, f)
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
	rows := [][]string{{"KEY", a.out.state("STATUS"), "PRIORITY", "HOST", "AGE", "TITLE"}}
	for _, t := range tickets {
		title := plain(t.Title)
		if t.Waiting != nil {
			title += a.out.paint(faint, "  ("+text(t.Waiting)+")")
		}
		rows = append(rows, []string{t.Key, a.out.state(string(t.Status)), t.Priority, text(t.Host), span(time.Since(t.Created)), title})
	}
	a.out.table(rows)
}

package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"muster/config"
	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

func (a *app) events() *cobra.Command {
	var (
		filter      client.EventFilter
		wait, names bool
		timeout     string
	)
	cmd := &cobra.Command{
		Use: "events", Short: "Print the fleet's history, follow it, or wait for an event",
		Long: `Print the fleet's history, which is the same on every host. With --json each event has a cursor, from which
--after goes on with none missed or repeated. --wait prints the next match and ends; to count one that
may have happened already, add --after or --since. Following carries on if the daemon is back within a minute.`,
		Example: "  muster events -f --name 'host.*'\n  muster events --ticket T-12 --json\n  muster events --wait --name ticket.blocked --timeout 1h",
		RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
			if names {
				return a.printNamespace()
			} else if wait {
				if filter.Follow, filter.Limit = true, 1; filter.Since == "" {
					filter.After = cmp.Or(filter.After, "now")
				}
			}
			limit, err := config.ParseDuration(cmp.Or(timeout, "36500d"))
			if err != nil || limit <= 0 || timeout != "" && !filter.Follow {
				return board.Errorf(board.BadUsage, "--timeout takes a duration above zero, and goes with --wait or --follow").Try("muster events --wait --timeout 10m")
			}
			ctx, cancel := context.WithTimeout(ctx, limit)
			defer cancel()
			if err = a.printEvents(ctx, c, filter); err != nil && ctx.Err() != nil && wait {
				a.note("No such event came in time.")
				return errNo
			} else if ctx.Err() != nil {
				return nil
			}
			return err
		}),
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&filter.Ticket, "ticket", "", "only this ticket's, even if it is archived")
	f.StringSliceVar(&filter.Names, "name", nil, "only those with this name, in which * is any text (repeatable)")
	f.StringVar(&filter.Host, "host", "", "only those about this host")
	f.StringVar(&filter.Actor, "actor", "", "only those of this actor, such as operator or ada")
	f.StringVar(&filter.Since, "since", "", "only those since a time, such as 2h or 2030-01-31")
	f.StringVar(&filter.After, "after", "", "only those after this cursor or revision, or after now")
	f.BoolVarP(&filter.Follow, "follow", "f", false, "go on as more happen")
	f.BoolVar(&wait, "wait", false, "end at the next match")
	f.StringVar(&timeout, "timeout", "", "give up after this long; --wait then exits with 3")
	f.BoolVar(&names, "names", false, "list the names that events have, and what each means")
	_ = cmd.RegisterFlagCompletionFunc("ticket", a.completeKeys())
	_ = cmd.RegisterFlagCompletionFunc("host", a.completeHosts())
	return cmd
}

func (a *app) printNamespace() error {
	return a.print(board.Namespace, nil, func() {
		var rows [][]string
		for _, m := range board.Namespace {
			rows = append(rows, []string{string(m.Name), m.Means})
		}
		a.out.table(rows)
	})
}

func (a *app) printEvents(ctx context.Context, c *client.Client, filter client.EventFilter) error {
	if filter.After == "now" { // which must not move if the daemon restarts
		status, err := c.Status(ctx)
		if filter.After = fmt.Sprint(status.Ledger.Revision); err != nil {
			return err
		}
	} else if _, err := c.Hosts(ctx); err != nil {
		return err
	}
	for {
		err := c.Events(ctx, filter, func(e wire.Event) error {
			_ = a.print(e, nil, func() {
				when := a.out.paint(faint, e.Time.Local().Format("Jan _2 15:04:05.000"))
				a.out.line(fmt.Sprintf("%s  %-16s %-8s %s", when, e.Name, plain(cmp.Or(e.Ticket, e.Host)), plain(e.Message)))
			})
			if filter.After = e.Cursor; filter.Follow {
				return a.out.Flush()
			}
			return nil
		})
		if !filter.Follow || !comesBack(ctx, c, err) {
			return err
		}
	}
}

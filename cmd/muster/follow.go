package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/api/wire"
)

func (a *app) logs() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "logs KEY",
		Short: "Print a ticket's output, from whichever hosts ran it",
		Long: `Print a ticket's output, from whichever hosts ran it, oldest run first. Where each
run starts and ends is noted on standard error.`,
		Example: "  muster logs T-12\n  muster logs T-12 -f",
		Args:    needs("KEY"), ValidArgsFunction: a.completeKeys(),
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
			ran, midLine := false, false
			err := c.Logs(ctx, args[0], follow, func(o wire.Output) error {
				ran = true
				return cmp.Or(answer(a, o, nil, func() {
					if piece := o.Text + string(o.Data); piece != "" {
						a.out.output(piece)
						midLine = !strings.HasSuffix(piece, "\n")
						return
					}
					if midLine {
						a.note("")
					}
					midLine = false
					a.note(fmt.Sprintf("-- generation %d on %s: %s", o.Generation, o.Host, o.Note))
				}), a.out.Flush())
			})
			if err == nil && !ran && !a.json {
				a.note("It has not run.")
			}
			return err
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on, across retries and failover, until the ticket is finished or blocked")
	return cmd
}

func (a *app) events() *cobra.Command {
	var filter client.EventFilter
	cmd := &cobra.Command{
		Use:     "events",
		Short:   "Print the fleet's history, which is the same on every host",
		Example: "  muster events -f\n  muster events --ticket T-12 --json",
		Args:    needs(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
			return c.Events(ctx, filter, func(e wire.Event) error {
				_ = answer(a, e, nil, func() {
					when := a.out.paint(faint, e.Time.Local().Format("Jan _2 15:04:05.000"))
					a.out.line(fmt.Sprintf("%s  %-16s %-8s %s", when, e.Name, plain(cmp.Or(e.Ticket, e.Host)), plain(e.Message)))
				})
				if filter.Follow {
					return a.out.Flush()
				}
				return nil
			})
		}),
	}
	cmd.Flags().BoolVarP(&filter.Follow, "follow", "f", false, "go on as more happen")
	cmd.Flags().StringVar(&filter.Ticket, "ticket", "", "only this ticket's")
	cmd.Flags().Int64Var(&filter.After, "after", 0, "only those after this revision, as --json shows it")
	_ = cmd.RegisterFlagCompletionFunc("ticket", a.completeKeys())
	return cmd
}

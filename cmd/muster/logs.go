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
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
			ran, midLine := false, false
			err := c.Logs(ctx, args[0], follow, func(o wire.Output) error {
				ran = true
				return cmp.Or(a.print(o, nil, func() {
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

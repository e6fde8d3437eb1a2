package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

func (a *app) archive() *cobra.Command {
	list := a.lists(&cobra.Command{
		Use: "list [WORD]...", Aliases: []string{"ls"}, Short: "List the archived tickets, the last archived first, or search them",
		Example: "  muster archive list\n  muster archive list --status canceled checkout",
	}, new(client.Filter), (*client.Client).Archived)
	sweep := a.tidies(&cobra.Command{
		Use: "sweep", Short: "Move finished tickets to the archive now, ahead of archive_after", Example: "  muster archive sweep --older-than 1d",
	}, "archive", (*client.Client).Sweep)
	prune := a.tidies(&cobra.Command{
		Use: "prune", Short: "Delete the oldest archived tickets for good, with their logs and files, on every host",
		Long:    "Delete the oldest archived tickets for good, with their logs and files, on every host.\nThey go a volume at a time, so one stays while anything in its volume is newer.",
		Example: "  muster archive prune --older-than 90d --dry-run",
	}, "delete", (*client.Client).Prune)
	return parent(&cobra.Command{Use: "archive", Short: "List, show and prune the finished tickets that have left the ledger"}, list, a.showArchived(), sweep, prune)
}

// archived is a ticket with the output of its runs.
type archived struct {
	wire.Ticket
	Logs []wire.Output `json:"logs"`
}

func (a *app) showArchived() *cobra.Command {
	cmd := a.onTicket(&cobra.Command{Use: "show KEY", Short: "Show an archived ticket, with its documents, history and logs"},
		func(c *client.Client, ctx context.Context, key string) (t archived, err error) {
			if t.Ticket, err = c.Ticket(ctx, key); err != nil {
				return t, err
			} else if t.Logs = []wire.Output{}; !t.Archived {
				return t, board.Errorf(board.NoSuchThing, "%s is not in the archive: it is %s, and still in the ledger", t.Key, t.Status).Try("muster show " + t.Key)
			}
			err = c.Logs(ctx, key, false, func(o wire.Output) error {
				t.Logs = append(t.Logs, o)
				return nil
			})
			return t, err
		}, func(t archived) {
			a.printTicket(t.Ticket)
			for _, o := range t.Logs {
				if o.Note != "" {
					a.out.line("\n" + a.out.paint(faint, plain(fmt.Sprintf("-- generation %d on %s: %s", o.Generation, o.Host, o.Note))))
				}
				a.out.output(o.Text + string(o.Data))
			}
		})
	cmd.Example, cmd.ValidArgsFunction = "  muster archive show T-12", cobra.NoFileCompletions
	return cmd
}

func (a *app) tidies(cmd *cobra.Command, verb string, call func(*client.Client, context.Context, wire.ArchiveRequest) (wire.Tidied, error)) *cobra.Command {
	var r wire.ArchiveRequest
	cmd.Flags().StringVar(&r.OlderThan, "older-than", "", "only those that last changed longer ago than this, such as 30d; 0 for all (default: as the host's settings say)")
	cmd.Flags().BoolVar(&r.DryRun, "dry-run", false, "say which, and change nothing")
	cmd.RunE = a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
		done := a.notes.busy(func() string { return "working through the archive" })
		t, err := call(c, ctx, r)
		done()
		return a.print(t, err, func() {
			did := strings.ToUpper(verb[:1]) + verb[1:] + "d"
			if t.DryRun {
				did = "Would " + verb
			}
			a.out.line(strings.TrimSuffix(fmt.Sprintf("%s %s: %s", did, count(t.Tickets, "ticket"), strings.Join(t.Keys, ", ")), ": ") + ".")
		})
	})
	return cmd
}

package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/board"
	"muster/internal/tickets/importfile"
)

func (a *app) importFile() *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE",
		Short: "File every ticket in a JSON Lines or CSV file, or none",
		Long: `File every ticket in a JSON Lines or CSV file, or none. Use - for standard input.

Fields are named as add's flags, plus title. In after, parent and related, a row can
name an earlier row by its key or its idempotency-key. Rows whose idempotency keys have been
used are skipped, so a file that has them can safely be imported again.`,
		Example: `  echo '{"title": "Build", "run": "make", "needs": ["linux"]}' | muster import -
  muster import tickets.csv`,
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
			file, err := openInput(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			if info, err := file.Stat(); err == nil && info.Size() >= importfile.MaxBytes {
				return board.Errorf(board.TooLarge, "%s is over the limit of %d MiB", file.Name(), importfile.MaxBytes>>20).Try("split it, and import each part")
			}
			done := a.notes.busy(func() string { return "importing" })
			result, err := c.Import(ctx, file)
			done()
			return a.print(result, err, func() {
				said := "Imported " + count(result.Imported, "ticket")
				if result.Imported == 1 {
					said += ": " + result.First
				} else if result.Imported > 1 {
					said += fmt.Sprintf(": %s to %s", result.First, result.Last)
				}
				if result.Skipped > 0 {
					said += fmt.Sprintf("; skipped %s filed before", count(result.Skipped, "row"))
				}
				a.out.line(said + ".")
				if result.IgnoredLines > 0 {
					a.note("Passed over " + count(result.IgnoredLines, "line") + " above the header.")
				}
				if result.WithoutCommand > 0 {
					a.note(count(result.WithoutCommand, "ticket") + " with no command, or with an assignee, will wait to be claimed.")
				}
			})
		}),
	}
}

func (a *app) export() *cobra.Command {
	var selection client.Selection
	cmd := &cobra.Command{
		Use:   "export [WORD]...",
		Short: "Print the open tickets as JSON Lines that import reads back",
		Long: `Print the open tickets, or those that match, as JSON Lines that import reads back. The open
tickets that they come after or belong to come too. It holds what was filed, with the values of
--env. Claims, reports, comments and reviews stay behind, so work under way starts again in todo.`,
		Example: "  muster export > board.jsonl\n  muster export --parent T-3 | muster import - --data-dir /srv/other",
	}
	cmd.RunE = a.selects(cmd, &selection, func(ctx context.Context, c *client.Client) error {
		return c.Export(ctx, selection, func(row json.RawMessage) error {
			a.out.line(string(row))
			return nil
		})
	})
	return cmd
}

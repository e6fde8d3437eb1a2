package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/board"
	"muster/internal/tickets/importfile"
	"muster/scheduler"
)

func (a *app) add() *cobra.Command {
	var (
		d   board.Draft
		env []string
	)
	cmd := &cobra.Command{
		Use:   "add TITLE",
		Short: "File a ticket, and print its key",
		Long: `File a ticket, and print its key. Its command runs through sh -c on whichever host
owns it, and exit 0 makes it done. The command may run again after a failure or
the loss of its host, but never in two places at once.`,
		Example: `  muster add "Build" --run 'make test' --dir ~/src/shop
  muster add "Train" --run './train.sh' --needs gpu --after T-1 --timeout 12h`,
		Args: needs("TITLE"), ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("run") && d.Run == "" {
				return errors.New("--run was given an empty command")
			}
			return nil
		},
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
			d.Title = args[0]
			if err := complete(&d, env); err != nil {
				return err
			}
			t, fresh, err := c.Add(ctx, d)
			return answer(a, t, err, func() {
				a.out.line(t.Key)
				if !fresh {
					a.note("That idempotency key had filed it already, so nothing was added.")
				} else if (a.notes.terminal || t.Run == "") && t.Waiting != nil && *t.Waiting != scheduler.AboutToStart {
					a.note("It waits: " + *t.Waiting)
				}
			})
		}),
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&d.Run, "run", "", "the command, for sh -c")
	f.StringVar(&d.Body, "body", "", "a longer description")
	f.StringArrayVar(&d.Accept, "accept", nil, "an item of the acceptance baseline (repeatable)")
	f.StringVar(&d.Priority, "priority", "medium", "urgent, high, medium or low")
	f.StringSliceVar(&d.Needs, "needs", nil, "a label that the host must have (repeatable)")
	f.StringSliceVar(&d.After, "after", nil, "a ticket that must be done first (repeatable)")
	f.StringVar(&d.Timeout, "timeout", "4h", "the limit on one run")
	f.StringVar(&d.Dir, "dir", "", "where to run it (default: a fresh directory)")
	f.StringArrayVar(&env, "env", nil, "NAME=VALUE for the command (repeatable)")
	f.StringVar(&d.IdempotencyKey, "idempotency-key", "", "makes it safe to repeat: the same key returns the same ticket")
	completeWith(cmd, "priority", "urgent", "high", "medium", "low")
	_ = cmd.RegisterFlagCompletionFunc("after", a.completeKeys())
	_ = cmd.MarkFlagDirname("dir")
	return cmd
}

// complete finishes a draft and checks it here, since JSON would quietly mend text that is not UTF-8.
func complete(d *board.Draft, env []string) (err error) {
	if d.Dir != "" {
		if d.Dir, err = filepath.Abs(d.Dir); err != nil {
			return err
		}
	}
	var problems []board.Problem
	for _, pair := range env {
		if err := d.SetEnv(pair); err != nil {
			problems = append(problems, board.Problem{Field: "env", Message: err.Error()})
		}
	}
	if _, more := d.Spec(); len(problems)+len(more) > 0 {
		return board.Invalid(append(problems, more...)).Try("muster add --help")
	}
	return nil
}

func (a *app) importFile() *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE",
		Short: "File every ticket in a JSON Lines or CSV file, or none",
		Long: `File every ticket in a JSON Lines or CSV file, or none. Use - for standard input.

Fields are named as add's flags, plus title. In after, a row can name an earlier
row by its idempotency-key. Rows whose keys have been used are skipped, so a file
that has them can safely be imported again.`,
		Example: `  echo '{"title": "Build", "run": "make", "needs": ["linux"]}' | muster import -
  muster import tickets.csv`,
		Args: needs("FILE"),
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
			file, err := openImport(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			done := a.notes.busy(func() string { return "importing" })
			result, err := c.Import(ctx, file)
			done()
			return answer(a, result, err, func() {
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
					a.note("No host will start the " + count(result.WithoutCommand, "ticket") + " with no command.")
				}
			})
		}),
	}
}

func openImport(path string) (io.ReadCloser, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		err = errors.New(path + " is a directory")
	case err == nil && info.Size() >= importfile.MaxBytes:
		return nil, board.Errorf(board.TooLarge, "%s is over the limit of %d MiB", path, importfile.MaxBytes>>20).Try("split it, and import each part")
	}
	var file *os.File
	if err == nil {
		file, err = os.Open(path)
	}
	if err != nil {
		return nil, board.Errorf(board.ValidationFailed, "cannot read the file: %v", err).Try("muster import FILE, or - for standard input")
	}
	return file, nil
}

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/board"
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
owns it, and exit 0 delivers it. The command may run again after a failure or the
loss of its host, but never in two places at once. With no command, or with
--assign, the ticket waits for a person or an agent to claim it.

With a reviewer, it is done only once that approves. A review command prints
VERDICT: APPROVE or VERDICT: REJECT as its first line, and then its findings.`,
		Example: `  muster add "Build" --run 'make test' --dir ~/src/shop
  muster add "Reject negative quantities" --project shop
  muster add "Train" --run './train.sh' --needs gpu --after T-1 --timeout 12h
  muster add "Docs" --run ./write.sh --review ./check.sh --accept "No dead links"
  muster add "Checkout" --epic --mode human --reviewer ada`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			// An unset variable in a script must not file a ticket that nobody runs or reviews.
			for _, flag := range []string{"run", "project", "review", "reviewer", "assign", "mode", "parent"} {
				if f := cmd.Flag(flag); f.Changed && f.Value.String() == "" {
					return fmt.Errorf("--%s was given an empty value", flag)
				}
			}
			return nil
		},
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
			d.Title = args[0]
			if err := complete(&d, env); err != nil {
				return err
			}
			done := a.notes.busy(func() string { return "waiting for the ledger" })
			t, fresh, err := c.Add(ctx, d)
			done()
			return a.print(t, err, func() {
				a.out.line(t.Key)
				if info, err := os.Stat(d.Dir); d.Dir != "" && (err != nil || !info.IsDir()) {
					a.note("This machine has no directory " + d.Dir + ". The ticket fails on any host that lacks it.")
				}
				switch {
				case !fresh:
					a.note("That idempotency key had filed it already, so nothing was added.")
				case t.Mode == string(board.Off) && t.Review+t.Reviewer != "":
					a.note("Its mode is off, so its reviewer will not be asked.")
				case a.notes.terminal && t.Waiting != nil && *t.Waiting != scheduler.AboutToStart:
					a.note("It waits: " + *t.Waiting)
				}
			})
		}),
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&d.Run, "run", "", "the command, for sh -c")
	f.StringVar(&d.Project, "project", "", "the project whose agents are to work it, review it and land it")
	f.StringVar(&d.Review, "review", "", "the reviewer's command")
	f.StringVar(&d.Assign, "assign", "", "the person or agent who is to claim it")
	f.StringVar(&d.Reviewer, "reviewer", "", "the person or agent who is to review it")
	f.StringVar(&d.Mode, "mode", "", "what closes it: off (its report), auto (a review) or human (a review, then a person) (default: auto with a project or a reviewer, else off)")
	f.StringVar(&d.Body, "body", "", "a longer description")
	f.StringArrayVar(&d.Accept, "accept", nil, "an item of the acceptance baseline (repeatable)")
	f.StringVar(&d.Priority, "priority", "medium", "urgent, high, medium or low")
	f.StringSliceVar(&d.Needs, "needs", nil, "a label that the host must have (repeatable)")
	f.StringSliceVar(&d.After, "after", nil, "a ticket that must be done first (repeatable)")
	f.StringSliceVar(&d.Related, "related", nil, "a ticket that it is related to (repeatable)")
	f.StringVar(&d.Parent, "parent", "", "its epic")
	f.BoolVar(&d.Epic, "epic", false, "make it a container, which starts and finishes with its children")
	f.BoolVar(&d.Backlog, "backlog", false, "hold it back until muster move KEY todo")
	f.StringVar(&d.Timeout, "timeout", "4h", "the limit on one run")
	f.StringVar(&d.Dir, "dir", "", "where to run it (default: a fresh directory)")
	f.StringArrayVar(&env, "env", nil, "NAME=VALUE for the command (repeatable)")
	f.StringVar(&d.IdempotencyKey, "idempotency-key", "", "makes it safe to repeat: the same key returns the same ticket")
	completeWith(cmd, "priority", board.Priorities...)
	completeWith(cmd, "mode", board.Modes...)
	for _, flag := range []string{"after", "related", "parent"} {
		_ = cmd.RegisterFlagCompletionFunc(flag, a.completeKeys())
	}
	_ = cmd.MarkFlagDirname("dir")
	return cmd
}

// complete finishes a draft from what only the caller's machine knows.
func complete(d *board.Draft, env []string) (err error) {
	if problems := d.SetEnv(env...); len(problems) > 0 {
		_, more := d.Ticket()
		return board.Invalid(append(problems, more...)).Try("muster add --help")
	}
	if d.Dir != "" {
		d.Dir, err = filepath.Abs(d.Dir)
	}
	return err
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"muster/config"
	"muster/internal/api/client"
	"muster/internal/board"
)

func (a *app) connect() (*client.Client, error) {
	token := os.Getenv("MUSTER_TOKEN")
	if address := os.Getenv("MUSTER_URL"); address != "" && a.dataDir == "" {
		return client.Remote(address, token)
	}
	dir, err := config.DataDir(a.dataDir)
	return client.Local(dir, token), err
}

// calls makes a command's body of a function that talks to the daemon.
func (a *app) calls(run func(ctx context.Context, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.connect()
		if err = cmp.Or(err, checkText(typed(cmd, args)...)); err != nil {
			return err
		}
		c.Stale = func(age time.Duration) {
			c.Stale = nil
			a.note(fmt.Sprintf("this host cannot reach the ledger; what it knows is %v old", age))
		}
		return run(cmd.Context(), c, args)
	}
}

// typed lists the arguments and flags that may go to the daemon. A path may be any bytes.
func typed(cmd *cobra.Command, args []string) (texts []string) {
	for i, arg := range args {
		if argumentAt(cmd, i) != "FILE" {
			texts = append(texts, arg)
		}
	}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if list, ok := f.Value.(pflag.SliceValue); ok {
			texts = append(texts, list.GetSlice()...)
		} else if f.Name != "data-dir" && f.Name != "report" {
			texts = append(texts, f.Value.String())
		}
	})
	return texts
}

// print prints the value of a call: as JSON if that was asked for, and otherwise for a person.
func (a *app) print(value any, err error, forPerson func()) error {
	switch {
	case err != nil:
	case a.json:
		a.out.json(value)
	default:
		forPerson()
	}
	return err
}

// comesBack reports whether a call failed because the daemon went away, and that is back within a minute, as under its service manager.
func comesBack(ctx context.Context, c *client.Client, cause error) bool {
	const absence = time.Minute
	away := func(err error) bool {
		failure, ok := errors.AsType[*board.Error](err)
		return ok && failure.Code == board.Unreachable
	}
	for gone := time.Now(); away(cause) && ctx.Err() == nil && time.Since(gone) < absence; {
		time.Sleep(200 * time.Millisecond)
		if _, cause = c.Hosts(ctx); cause == nil {
			return true
		}
	}
	return false
}

// printList prints the rows under a heading, or if there are none, how to make one.
func (a *app) printList(rows [][]string, noun, hint string) {
	if len(rows) > 1 {
		a.out.table(rows)
	} else {
		a.out.line("There is no " + noun + ".\n  try: " + hint)
	}
}

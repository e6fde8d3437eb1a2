package main

import (
	"context"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

// onTicket makes a command that takes one key, makes one call, and prints its answer.
func (a *app) onTicket[T any](cmd *cobra.Command, call func(*client.Client, context.Context, string) (T, error), forPerson func(T)) *cobra.Command {
	cmd.Example = "  muster " + cmd.Name() + " T-12"
	cmd.RunE = a.calls(func(ctx context.Context, c *client.Client, args []string) error {
		value, err := call(c, ctx, args[0])
		return a.print(value, err, func() { forPerson(value) })
	})
	return cmd
}

func (a *app) show() *cobra.Command {
	return a.onTicket(&cobra.Command{Use: "show KEY", Short: "Show a ticket and its history"}, (*client.Client).Ticket, a.printTicket)
}

func (a *app) why() *cobra.Command {
	return a.onTicket(&cobra.Command{Use: "why KEY", Short: "Say why a ticket is not moving"}, (*client.Client).Why, func(w wire.Why) {
		a.printStanding(w.Key, w.Status, w.Host, w.Waiting)
		if w.Hint != nil {
			a.out.line("  try: " + text(w.Hint))
		}
		if w.Status == board.Todo && w.Automatic {
			a.out.line("")
			a.printRanking(w.Owner)
		}
	})
}

func (a *app) printStanding(key string, status board.Status, host, waiting *string) {
	line := key + " is " + a.out.state(string(status))
	if host != nil {
		line += " on " + text(host)
	}
	if waiting != nil {
		line += ": " + text(waiting)
	}
	a.out.line(line)
}

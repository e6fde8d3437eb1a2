package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

// onTicket makes a command that takes one key, makes one call, and prints its answer.
func onTicket[T any](a *app, cmd *cobra.Command, call func(*client.Client, context.Context, string) (T, error), forPerson func(T)) *cobra.Command {
	cmd.Example = "  muster " + cmd.Name() + " T-12"
	cmd.Args, cmd.ValidArgsFunction = needs("KEY"), a.completeKeys()
	cmd.RunE = a.calls(func(ctx context.Context, c *client.Client, args []string) error {
		value, err := call(c, ctx, args[0])
		return answer(a, value, err, func() { forPerson(value) })
	})
	return cmd
}

func (a *app) show() *cobra.Command {
	return onTicket(a, &cobra.Command{Use: "show KEY", Short: "Show a ticket and its history"}, (*client.Client).Ticket, a.printTicket)
}

func (a *app) why() *cobra.Command {
	return onTicket(a, &cobra.Command{Use: "why KEY", Short: "Say why a ticket is not moving"}, (*client.Client).Why, func(w wire.Why) {
		a.printStanding(w.Key, w.Status, w.Host, w.Waiting)
		if w.Hint != nil {
			a.out.line("  try: " + text(w.Hint))
		}
		if w.Status == board.Todo {
			a.out.line("")
			a.printRanking(w.Owner)
		}
	})
}

func (a *app) cancel() *cobra.Command {
	return a.steer((*client.Client).Cancel, &cobra.Command{
		Use: "cancel KEY...", Short: "Cancel tickets, stopping their runs",
		Long: "Cancel tickets. A run gets SIGTERM and then SIGKILL, and its ticket is canceled once all of its processes are dead.",
	})
}

func (a *app) retry() *cobra.Command {
	return a.steer((*client.Client).Retry, &cobra.Command{
		Use: "retry KEY...", Short: "Queue blocked tickets again, with a fresh allowance",
		Long: "Queue blocked tickets again, with a fresh allowance of attempts. A running one is stopped first.",
	})
}

func (a *app) steer(call func(*client.Client, context.Context, string) (wire.Ticket, error), cmd *cobra.Command) *cobra.Command {
	cmd.Long += "\n\nIt takes the keys in order, and stops at one that is refused. With several, --json prints a line for each."
	cmd.Example = "  muster " + cmd.Name() + " T-12 T-13"
	cmd.Args = func(cmd *cobra.Command, args []string) error { return needs("KEY")(cmd, args[:min(1, len(args))]) }
	cmd.ValidArgsFunction = a.completeKeys()
	cmd.RunE = a.calls(func(ctx context.Context, c *client.Client, keys []string) error {
		for _, key := range keys {
			t, err := call(c, ctx, key)
			if err := answer(a, t, err, func() { a.printStanding(t.Key, t.Status, t.Host, t.Waiting) }); err != nil {
				return err
			}
		}
		return nil
	})
	return cmd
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

func (a *app) printTicket(t wire.Ticket) {
	a.out.line(t.Key + "  " + plain(t.Title) + "\n")
	field := func(name, value string) {
		if value != "" {
			a.out.line(fmt.Sprintf("%-10s %s", name, indent(value, strings.Repeat(" ", 11))))
		}
	}
	a.out.line(fmt.Sprintf("%-10s %s", "status", a.out.state(string(t.Status))))
	field("host", text(t.Host))
	field("waiting", text(t.Waiting))
	field("run", t.Run)
	field("dir", t.Dir)
	field("env", strings.Join(t.Env, ", "))
	field("needs", strings.Join(t.Needs, ", "))
	field("after", strings.Join(t.After, ", "))
	field("accept", strings.Join(t.Accept, "\n"))
	field("priority", t.Priority)
	field("timeout", t.Timeout)
	if t.Attempts+t.Takeovers > 0 {
		field("used", fmt.Sprintf("%d of %d attempts, %d of %d takeovers", t.Attempts, board.MaxAttempts, t.Takeovers, board.MaxTakeovers))
	}
	for _, r := range t.Reports {
		field("report", fmt.Sprintf("round %d: %s", r.Round, r.Conclusion))
	}
	field("filed", fmt.Sprintf("%s ago by %s", span(time.Since(t.Created)), t.Author))
	if t.Body != "" {
		a.out.line("\n" + indent(t.Body, ""))
	}
	var rows [][]string
	for _, e := range t.History {
		rows = append(rows, []string{span(time.Since(e.Time)) + " ago", strings.TrimPrefix(e.Name, "ticket."), plain(e.Host), plain(e.Message)})
	}
	a.out.line("")
	a.out.table(rows)
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

func (a *app) status() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show the fleet at a glance, and what needs attention",
		Example: "  muster status\n  muster status --json | jq .notices",
		RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
			s, err := c.Status(ctx)
			return a.print(s, err, func() { a.printStatus(s) })
		}),
	}
}

func (a *app) printStatus(s wire.Status) {
	ledger, survives := plain(s.Ledger.URL), "the loss of no host"
	if len(s.Ledger.Voters) > 0 {
		ledger += fmt.Sprintf(", with %s (%s)", count(len(s.Ledger.Voters), "voter"), plain(strings.Join(s.Ledger.Voters, ", ")))
	}
	if !s.Ledger.InTouch {
		ledger += "; " + a.out.paint(red, "cannot be reached")
	}
	if s.Ledger.Survives > 0 {
		survives = "the loss of any " + count(s.Ledger.Survives, "host")
	}
	a.out.table([][]string{
		{"fleet", s.Fleet},
		{"this host", fmt.Sprintf("%s, a %s, at %s", plain(s.Host), s.Class, s.URL)},
		{"ledger", ledger},
		{"survives", survives + "; to improve that, " + plain(s.Ledger.Improve)},
		{"tickets", tally(s.Tickets) + strings.TrimSuffix(fmt.Sprintf("; %d archived", s.Archive.Tickets), "; 0 archived")},
	})
	a.out.line("")
	a.printHosts(s.Hosts)
	for _, n := range s.Notices {
		a.out.line("\n" + a.out.paint(yellow, "! ") + plain(n.Message) + "\n  try: " + plain(n.Hint) + repairNote(n))
	}
}

func tally(counts map[board.Status]int) string {
	var parts []string
	for _, status := range board.Statuses {
		if n := counts[status]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, status))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func (a *app) pause(paused bool) *cobra.Command {
	cmd := &cobra.Command{Use: "resume", Short: "Let the fleet start tickets again", Example: "  muster resume"}
	said := "The fleet starts tickets again."
	if paused {
		cmd = &cobra.Command{Use: "pause", Short: "Stop the whole fleet from starting tickets; runs go on", Example: "  muster pause"}
		said = "The fleet is paused. Runs go on, and nothing new starts until muster resume."
	}
	cmd.RunE = a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
		s, err := c.Pause(ctx, paused)
		return a.print(s, err, func() { a.out.line(said) })
	})
	return cmd
}

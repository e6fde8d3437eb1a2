package main

import (
	"context"

	"github.com/spf13/cobra"

	"muster/cmd/muster/top"
	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

func (a *app) top() *cobra.Command {
	return &cobra.Command{
		Use: "top", Short: "Watch the fleet in this terminal, and deal with what needs you",
		Long:    "Watch the fleet in this terminal, and deal with what needs you. Its keys are on its last line.\nWhere the output is not a terminal it prints one screen, and with --json the overview that it is drawn from.",
		Example: "  muster top",
		RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
			var first wire.Overview
			c.Stale = nil // its sentence says so
			err := c.Overview(ctx, client.Watch{}, func(o wire.Overview) error { first = o; return nil })
			if style := (top.Style{Plain: plain, Paint: a.out.paintAs}); err != nil || a.json || !a.out.terminal {
				return a.print(first, err, func() { a.out.line(top.Print(first, style)) })
			} else if err := top.Run(ctx, c, first, style); err != nil {
				return board.Errorf(board.HostFault, "the terminal cannot be used: %v", err).Try("muster top | cat")
			}
			return nil
		}),
	}
}

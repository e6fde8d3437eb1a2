package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
)

func (a *app) keys() *cobra.Command {
	verb := func(cmd *cobra.Command, rotate bool) *cobra.Command {
		cmd.RunE = a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
			done := a.notes.busy(func() string { return "waiting for the hosts to take the new key" })
			k, err := c.Keys(ctx, rotate)
			done()
			return a.print(k, err, func() {
				gossip := "the fleet's first"
				if k.Serial > 0 {
					gossip = fmt.Sprintf("rotated %s, last %s ago", count(k.Serial, "time"), span(time.Since(k.Rotated)))
				}
				if len(k.Behind) > 0 {
					gossip += "; yet to be heard with it: " + plain(strings.Join(k.Behind, ", ")) + ". Each takes it as it comes back"
				}
				a.out.table([][]string{
					{"gossip key", gossip},
					{"certificate", fmt.Sprintf("good for %s more, and renews itself in %s", span(time.Until(k.Expires)), span(time.Until(k.Renews)))},
				})
			})
		})
		return cmd
	}
	cmd := verb(&cobra.Command{Use: "keys", Short: "Show the gossip key and this host's certificate, or rotate the key", Example: "  muster keys"}, false)
	cmd.AddCommand(verb(&cobra.Command{
		Use: "rotate", Short: "Give gossip a new key, as after a host is removed", Example: "  muster keys rotate",
		Long: "Give gossip a new key, with no pause in the work. A host that is away takes it as it comes back. One that has been removed cannot.",
	}, true))
	return cmd
}

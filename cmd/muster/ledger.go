package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

func (a *app) ledger() *cobra.Command {
	return parent(&cobra.Command{Use: "ledger", Short: "Move the fleet to another ledger"}, &cobra.Command{
		Use: "move LEDGER", Short: "Move the fleet to another ledger",
		Long: `Move the fleet to another ledger, with every ticket, event and fence. LEDGER is embedded, git+URL or
etcd://HOST:PORT/PREFIX. It checks that each live worker can reach the new one, seals the old one, and
copies it. If anything fails, the fleet stays where it was.

Each host then starts again by itself, and hands its runs over as in a clean stop. To let them finish, pause first.`,
		Example: "  muster ledger move git+git@example.com:me/muster-ledger.git\n  muster ledger move etcd://etcd.example.com:2379/muster\n  muster ledger move embedded",
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
			done := a.notes.busy(func() string { return "moving the ledger" })
			s, err := moveLedger(ctx, c, args[0])
			done()
			return a.print(s, err, func() {
				a.out.line("The fleet has moved to " + plain(s.Ledger.URL) + ".\n")
				a.printStatus(s)
			})
		}),
	})
}

// moveLedger returns once this host is ready on the new ledger.
func moveLedger(ctx context.Context, c *client.Client, url string) (wire.Status, error) {
	const restart = 2 * time.Minute
	c.Stale = nil // as it is for a moment
	to, err := c.MoveLedger(ctx, url)
	if err != nil {
		return wire.Status{}, err
	}
	for began := time.Now(); time.Since(began) < restart; time.Sleep(100 * time.Millisecond) {
		if s, _ := c.Status(ctx); s.Ready && s.Ledger.Edition >= to.Edition {
			return s, nil
		}
	}
	return wire.Status{}, board.Errorf(board.Unreachable, "the fleet has moved to %s, but this host is not ready there yet", to.URL).Try("muster status, and see the daemon's log")
}

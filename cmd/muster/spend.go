package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

func (a *app) spend() *cobra.Command {
	var (
		caps   board.Caps
		unpark string
	)
	cmd := &cobra.Command{
		Use: "spend", Short: "Show what agents have spent, and set the caps",
		Long:    "Show what agents have spent each day, and set the fleet's caps. muster show has a ticket's and its runs'.",
		Example: "  muster spend\n  muster spend --day 250 --ticket 20",
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			for _, name := range []string{"ticket", "ticket-runs", "day", "day-runs"} {
				if n, _ := strconv.ParseFloat(cmd.Flag(name).Value.String(), 64); cmd.Flag(name).Changed && !(n > 0 && n < 1e12) { // so that NaN is refused too
					return fmt.Errorf("--%s must be above 0; muster pause stops all spending", name)
				}
			}
			return nil
		},
		RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
			s, err := c.Spend(ctx, caps)
			if err == nil && unpark != "" {
				s, err = c.Unpark(ctx, unpark)
			}
			return a.print(s, err, func() { a.printSpend(s) })
		}),
	}
	f := cmd.Flags()
	f.Float64Var(&caps.Ticket, "ticket", 0, "set the dollars for one ticket, with its reviews")
	f.IntVar(&caps.TicketRuns, "ticket-runs", 0, "set the agent runs for one ticket")
	f.Float64Var(&caps.Day, "day", 0, "set the dollars for the fleet in one day, by UTC")
	f.IntVar(&caps.DayRuns, "day-runs", 0, "set the runs of unknown cost for the fleet in one day")
	f.StringVar(&unpark, "unpark", "", "use this account again before its limit is due to reset")
	return cmd
}

func (a *app) printSpend(s wire.Spend) {
	a.out.line(fmt.Sprintf("Today: $%.2f of $%g, and %d of %d runs of unknown cost.", s.Today.Cost(), s.Caps.Day, s.Today.Unknown, s.Caps.DayRuns))
	a.out.line(fmt.Sprintf("A ticket may take $%g, and %d agent runs.", s.Caps.Ticket, s.Caps.TicketRuns))
	for _, p := range s.Parked {
		a.out.line(fmt.Sprintf("The account %s is parked for %s: %s", p.Account, span(time.Until(p.Until)), plain(p.Reason)))
	}
	rows := [][]string{nil, {"DAY", "RUNS", "MEASURED", "ESTIMATED", "UNKNOWN", "TOKENS IN", "OUT"}}
	for _, d := range s.Days {
		rows = append(rows, []string{
			d.Day, strconv.Itoa(d.Runs), fmt.Sprintf("$%.2f", d.Measured), fmt.Sprintf("$%.2f", d.Estimated), count(d.Unknown, "run"), fmt.Sprint(d.Input), fmt.Sprint(d.Output),
		})
	}
	if len(s.Days) > 0 {
		a.out.table(rows)
	}
}

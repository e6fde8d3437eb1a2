package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"muster/config"
	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/health"
	"muster/internal/health/doctor"
)

func (a *app) doctor() *cobra.Command {
	var sendAlert bool
	cmd := &cobra.Command{
		Use: "doctor", Short: "Try everything that this host depends on, and say how to mend what fails",
		Long: `Have the daemon try its real paths: each peer over TCP and UDP, a write to the ledger, a push to each
project, each agent's login, the clocks, the versions and deployment.mode. It adds the checks of
muster health. The exit status is 1 if any fails.`,
		Example: "  muster doctor\n  muster doctor --json | jq '.[] | select(.result != \"pass\")'",
		RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
			c.Stale = nil // a check says so
			done := a.notes.busy(func() string { return "trying this host's paths" })
			results, err := c.Doctor(ctx, sendAlert)
			if done(); err != nil && board.AsError(err).Code != board.Unreachable {
				return err
			} else if err != nil {
				results = []doctor.Result{{Check: "daemon", Result: doctor.Fail, Message: err.Error(), Hint: board.AsError(err).Hint}}
			}
			_ = a.print(results, nil, func() { a.printResults(results) })
			if slices.ContainsFunc(results, func(r doctor.Result) bool { return r.Result == doctor.Fail }) {
				return errSaid
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&sendAlert, "send-alert", false, "also send a test alert, by this host's alert_webhook or alert_command")
	return cmd
}

func (a *app) printResults(results []doctor.Result) {
	var rows [][]string
	tally := map[string]int{}
	for _, outcome := range []string{doctor.Pass, doctor.Warn, doctor.Fail} { // the worst is nearest the prompt
		for _, r := range results {
			if r.Result == outcome {
				tally[outcome]++
				if rows = append(rows, []string{a.out.state(r.Result), plain(r.Check), plain(r.Message)}); r.Hint != "" {
					rows = append(rows, []string{a.out.state(""), "", "try: " + plain(r.Hint)})
				}
			}
		}
	}
	a.out.table(rows)
	a.out.line(fmt.Sprintf("\n%d passed, %s, %d failed.", tally[doctor.Pass], count(tally[doctor.Warn], "warning"), tally[doctor.Fail]))
}

func (a *app) health() *cobra.Command {
	return &cobra.Command{
		Use: "health", Short: "Say which invariants hold, fail or cannot be observed",
		Long:    "Say which invariants hold, fail or cannot be observed, and what would repair each. It tries nothing; muster doctor does.",
		Example: "  muster health",
		RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
			h, err := c.Health(ctx)
			return a.print(h, err, func() { a.printHealth(h) })
		}),
	}
}

func (a *app) printHealth(h wire.Health) {
	var rows [][]string
	for _, c := range h.Checks {
		state, name := a.out.state(string(c.State)), c.Name
		if c.State != health.Fail {
			rows = append(rows, []string{state, name, a.out.paint(faint, c.Holds)})
		}
		for _, n := range c.Notices {
			rows = append(rows, []string{state, name, plain(n.Message)}, []string{a.out.state(""), "", "try: " + plain(n.Hint) + repairNote(n)})
			state, name = a.out.state(""), ""
		}
	}
	a.out.table(rows)
	a.out.line(fmt.Sprintf("\nStalled: %d on a decision, %d given up by the fleet, %d unknown.", h.Stalls[board.ForPerson], h.Stalls[board.GivenUp], h.Stalls[board.Unattributed]))
}

func repairNote(n health.Notice) string {
	if n.Mode != config.Shadow {
		return ""
	}
	return fmt.Sprintf(" (with repair_%s: enforce, the fleet would act by itself)", n.Repair)
}

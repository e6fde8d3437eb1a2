package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

func (a *app) hosts() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "hosts",
		Short:   "List the hosts, or remove one",
		Example: "  muster hosts\n  muster hosts remove mini",
		RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
			hosts, err := c.Hosts(ctx)
			return a.print(hosts, err, func() { a.printHosts(hosts) })
		}),
	}
	cmd.AddCommand(&cobra.Command{Use: "ls", Aliases: []string{"list"}, Short: "List the hosts", RunE: cmd.RunE}, &cobra.Command{
		Use:     "remove NAME",
		Aliases: []string{"rm"},
		Short:   "Remove a host for good",
		Long: `Remove a host for good. Its runs are stopped and start again elsewhere, its seat
in the ledger passes on, and its credentials and the API tokens that it made stop working.`,
		Example:           "  muster hosts remove mini",
		ValidArgsFunction: a.completeHosts(),
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
			done := a.notes.busy(func() string { return "waiting for " + plain(args[0]) + " to hand over" })
			h, err := c.Remove(ctx, args[0])
			done()
			if err == nil && h.Detail != "removed" {
				err = board.Errorf(board.Conflict, "%s has yet to hand over its runs or its seat; it will be removed once it has", h.Name).Try("muster status")
			}
			return a.print(h, err, func() {
				a.out.line(h.Name + " is removed.")
				if s, err := c.Status(ctx); err == nil && s.Ledger.Survives == 0 && s.Host != h.Name {
					a.note("The fleet may now stop if it loses one more host. See muster status.")
				}
			})
		}),
	})
	return cmd
}

func (a *app) printHosts(hosts []wire.Host) {
	rows := [][]string{{"NAME", "CLASS", a.out.state("STATE"), "VOTER", "RUNNING", "ADDRESS", "LABELS", ""}}
	for _, h := range hosts {
		voter, running := "", ""
		if h.Voter {
			voter = "yes"
		}
		if h.Class == "worker" {
			running = fmt.Sprintf("%d/%d", h.Running, h.Slots)
		}
		rows = append(rows, []string{
			plain(h.Name), h.Class, a.out.state(h.State), voter, running, plain(h.Address),
			plain(strings.Join(h.Labels, ",")), a.out.paint(faint, plain(h.Detail)),
		})
	}
	a.out.table(rows)
}

func (a *app) owner() *cobra.Command {
	return &cobra.Command{
		Use:     "owner KEY",
		Short:   "Rank the workers for any key, and say why each is passed over",
		Example: "  muster owner T-12",
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
			o, err := c.Owner(ctx, args[0])
			return a.print(o, err, func() { a.printRanking(o) })
		}),
	}
}

func (a *app) printRanking(o wire.Owner) {
	rows := [][]string{{"RANK", "HOST", ""}}
	for i, c := range o.Ranking {
		remark := a.out.paint(faint, text(c.Skipped))
		if c.Host == text(o.Owner) {
			remark = a.out.paint(green, "owner")
		}
		rows = append(rows, []string{strconv.Itoa(i + 1), plain(c.Host), remark})
	}
	a.out.table(rows)
}

func (a *app) drain(draining bool) *cobra.Command {
	cmd := &cobra.Command{Use: "undrain [NAME]", Short: "Let a drained worker take tickets again", Example: "  muster undrain mini"}
	if draining {
		cmd = &cobra.Command{Use: "drain [NAME]", Short: "Let a worker finish its runs and take no more", Example: "  muster drain\n  muster drain mini"}
	}
	cmd.Long = cmd.Short + ". With no name it is this host."
	cmd.ValidArgsFunction = a.completeHosts()
	cmd.RunE = a.calls(func(ctx context.Context, c *client.Client, args []string) error {
		if len(args) == 0 {
			status, err := c.Status(ctx)
			if err != nil {
				return err
			}
			args = []string{status.Host}
		}
		h, err := c.Drain(ctx, args[0], draining)
		return a.print(h, err, func() {
			if draining {
				a.out.line(fmt.Sprintf("%s is draining, with %s left to finish.", h.Name, count(h.Running, "run")))
			} else {
				a.out.line(h.Name + " is not draining.")
			}
		})
	})
	return cmd
}

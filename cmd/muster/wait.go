package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"muster/config"
	"muster/internal/api/client"
	"muster/internal/api/wire"
)

func (a *app) wait() *cobra.Command {
	var request wire.WaitRequest
	cmd := &cobra.Command{
		Use:   "wait KEY... | --all",
		Short: "Wait until tickets are done",
		Long: `Wait until each ticket is done or can go no further: it is blocked or canceled, or
comes after one that is. The exit status is 0 if all are done, and 3 if one stops
short or the time is up. It carries on if the daemon is back within a minute.`,
		Example: "  muster wait T-12 T-13\n  muster wait --all --timeout 2h",
		Args: func(_ *cobra.Command, args []string) error {
			if request.All == (len(args) > 0) {
				return errors.New("wait needs either keys or --all")
			}
			return nil
		},
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
			request.Keys, c.Stale = args, nil
			done := a.notes.busy(func() string {
				if len(args) == 1 {
					if t, _ := c.Ticket(ctx, args[0]); t.Waiting != nil {
						return fmt.Sprintf("waiting: %.60s", plain(*t.Waiting)) // short, since the line is drawn again in place
					}
				}
				status, err := c.Status(ctx)
				if err != nil {
					return "waiting for the daemon, which does not answer"
				}
				return "waiting; the fleet has " + tally(status.Tickets)
			})
			w, err := waitThroughRestarts(ctx, c, request)
			done()
			if err := a.print(w, err, func() { a.printWaited(w) }); err != nil || w.Result == wire.WaitDone {
				return err
			}
			return errNo
		}),
	}
	cmd.Flags().BoolVar(&request.All, "all", false, "every open ticket, and any filed meanwhile")
	cmd.Flags().StringVar(&request.Timeout, "timeout", "", "give up after this long, such as 10m")
	return cmd
}

// waitThroughRestarts asks again if the daemon goes away, since its service manager will bring it back.
func waitThroughRestarts(ctx context.Context, c *client.Client, r wire.WaitRequest) (wire.Waited, error) {
	if _, err := c.Hosts(ctx); err != nil {
		return wire.Waited{}, err
	}
	limit, _ := config.ParseDuration(r.Timeout) // the daemon words a bad one
	limited, deadline := ctx, time.Now().Add(limit)
	if limit > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	for {
		w, err := c.Wait(ctx, r)
		if !comesBack(limited, c, err) {
			return w, err
		} else if limit > 0 {
			r.Timeout = max(time.Until(deadline), time.Millisecond).String()
		}
	}
}

func (a *app) printWaited(w wire.Waited) {
	switch {
	case w.Result == wire.WaitTimedOut:
		a.out.line(fmt.Sprintf("Timed out, with %d done and %d not:", w.Done, w.NotDone))
	case w.Result == wire.WaitStopped:
		a.out.line(fmt.Sprintf("%d done, and %d stopped short:", w.Done, w.NotDone))
	case w.Done == 0:
		a.out.line("No ticket is open.")
	default:
		a.out.line(count(w.Done, "ticket") + " done.")
	}
	a.printTickets(w.Tickets)
}

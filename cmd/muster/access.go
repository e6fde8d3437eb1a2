package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"muster/cluster"
	"muster/config"
	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

func (a *app) invite() *cobra.Command {
	var request wire.InvitationRequest
	cmd := &cobra.Command{
		Use:   "invite",
		Short: "Print a token that lets one more host join",
		Long:  "Print a token that lets one more host join. It works once, and is a secret until then.",
		Example: `  muster invite
  muster invite --class monitor --ttl 10m`,
		RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
			v, err := c.Invite(ctx, request)
			if err := a.print(v, err, func() { a.out.line(v.Token) }); err != nil {
				return err
			}
			a.note(fmt.Sprintf("This admits one %s within %s, through %s.", v.Class, span(time.Until(v.Expires)+time.Second), strings.Join(v.Addresses, " or ")))
			if config.Loopback(v.Addresses[0]) {
				hosts, _ := c.Hosts(ctx)
				a.note(fmt.Sprintf("On this machine: muster up --join TOKEN --name NAME --data-dir DIR --listen %s --http 127.0.0.1:0", cluster.Port(10*len(hosts)).At(v.Addresses[0])))
				a.note("This host listens only on loopback. To admit other machines, restart it with --listen ADDRESS:7400, and invite again.")
			} else {
				a.note("On the new host: muster up --join TOKEN --listen ADDRESS:7400")
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&request.Class, "class", "worker", "worker, developer or monitor")
	cmd.Flags().StringVar(&request.TTL, "ttl", "1h", "how long the token can be used")
	completeWith(cmd, "class", "worker", "developer", "monitor")
	return cmd
}

func (a *app) token() *cobra.Command {
	var (
		request   wire.TokenRequest
		revokeAll bool
	)
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Print an API token",
		Long: `Print an API token that every host of the fleet accepts: the operator's, unless
it names someone. A person may do anything on the board but set a command. An agent
may file, claim, deliver and review. A token made on a monitor can only read.`,
		Example: `  curl -H "Authorization: Bearer $(muster token)" http://127.0.0.1:7480/api/v1/status
  muster token --person ada --ttl 720h`,
	}
	cmd.RunE = a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
		if revokeAll && request != (wire.TokenRequest{}) {
			return board.Errorf(board.BadUsage, "--revoke-all takes no other flag: one actor's tokens cannot be revoked alone").Try("muster token --revoke-all")
		} else if revokeAll {
			status, err := c.RevokeTokens(ctx)
			return a.print(status, err, func() { a.out.line("Every API token made so far is revoked.") })
		}
		// An unset variable in a script must not yield the operator's token.
		if (cmd.Flags().Changed("person") || cmd.Flags().Changed("agent")) && request.Person+request.Agent == "" {
			return board.Errorf(board.BadUsage, "the name is empty").Try("muster token --person ada")
		}
		t, err := c.Token(ctx, request)
		return a.print(t, err, func() { a.out.line(t.Token) })
	})
	cmd.Flags().StringVar(&request.Person, "person", "", "make it this person's")
	cmd.Flags().StringVar(&request.Agent, "agent", "", "make it this agent's")
	cmd.Flags().StringVar(&request.TTL, "ttl", "", "how long it lasts (default: until it is revoked)")
	cmd.Flags().BoolVar(&revokeAll, "revoke-all", false, "make none, and revoke every token made so far")
	return cmd
}

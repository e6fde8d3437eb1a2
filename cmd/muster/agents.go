package main

import (
	"context"
	"os"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/api/mcp"
	"muster/internal/api/wire"
	"muster/internal/board"
)

func (a *app) mcp() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the board to an agent over MCP, on standard input and output",
		Long: `Serve the board to an agent over the Model Context Protocol, on standard input and output.
It acts as MUSTER_TOKEN, and offers the tools that the token can use. With no token it acts as an
agent, never as the operator. Give each agent its own name, since nobody may review their own work.`,
		Example: "  claude mcp add muster -- muster mcp --agent claude\n  codex mcp add muster -- muster mcp --agent codex",
	}
	cmd.RunE = a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
		c.Stale, a.json = nil, false // standard output is the protocol's
		if name == "" {
			return board.Errorf(board.BadUsage, "the name is empty").Try("muster mcp --agent NAME")
		} else if given := os.Getenv("MUSTER_TOKEN") != ""; given && cmd.Flags().Changed("agent") {
			return board.Errorf(board.BadUsage, "both --agent and MUSTER_TOKEN say who to act as").Try("leave one out")
		} else if !given {
			token, err := c.Token(ctx, wire.TokenRequest{Agent: name})
			if err != nil {
				return err
			}
			c = c.As(token.Token)
		}
		server, err := mcp.NewServer(ctx, c, cmd.Root().Version)
		if err != nil {
			return err
		}
		return server.Run(ctx, &sdk.StdioTransport{})
	})
	cmd.Flags().StringVar(&name, "agent", "mcp", "the agent to act as, where there is no MUSTER_TOKEN")
	return cmd
}

func (a *app) skill() *cobra.Command {
	return &cobra.Command{
		Use:     "skill",
		Short:   "Print the skill file that teaches an agent the board",
		Example: "  mkdir -p .claude/skills/muster && muster skill > .claude/skills/muster/SKILL.md",
		RunE: func(*cobra.Command, []string) error {
			return a.print(mcp.Skill, nil, func() { _, _ = a.out.WriteString(mcp.Skill) })
		},
	}
}

package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
)

func (a *app) inbox() *cobra.Command {
	return &cobra.Command{
		Use:   "inbox",
		Short: "List what needs a person, and the command for each",
		Long: `List what needs a person: questions, approvals, holds, reviews with no reviewer, and
any other wait that is overdue. The most pressing come first.`,
		Example: "  muster inbox",
		RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
			inbox, err := c.Inbox(ctx)
			return a.print(inbox, err, func() {
				for i, n := range inbox[:min(len(inbox), tableRows)] {
					if i > 0 {
						a.out.line("")
					}
					a.out.line(strings.TrimSpace(fmt.Sprintf("%s  %s  (%s, %s)", n.Key, plain(n.Title), a.out.state(n.Tier), span(time.Since(n.Since)))))
					a.out.line("  " + plain(n.Message) + "\n  try: " + plain(n.Hint))
				}
				if len(inbox) == 0 {
					a.out.line("Nothing needs you.")
				} else if len(inbox) > tableRows {
					a.note(fmt.Sprintf("There are %d more, which --json lists.", len(inbox)-tableRows))
				}
			})
		}),
	}
}

func (a *app) plan() *cobra.Command {
	return &cobra.Command{
		Use:   "plan",
		Short: "Print what the workflow pass would do now, and do none of it",
		Long: `Print what the workflow pass would do now, and do none of it. Each ticket's owner acts within
moments, so the plan is usually empty. One that lasts shows a host that is away, or an action that is refused.`,
		Example: "  muster plan",
		RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
			actions, err := c.Plan(ctx)
			return a.print(actions, err, func() {
				rows := [][]string{{"STAGE", "ACTION", "KEY", "OWNER", "REASON"}}
				for _, action := range actions {
					reason := plain(action.Reason)
					if action.Refusal != nil {
						reason += "; but " + text(action.Refusal)
					}
					rows = append(rows, []string{action.Stage, action.Action, action.Key, text(action.Owner), reason})
				}
				if len(actions) == 0 {
					rows = [][]string{{"The workflow has nothing to do."}}
				}
				a.out.table(rows)
			})
		}),
	}
}

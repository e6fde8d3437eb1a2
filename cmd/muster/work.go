package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/tickets/importfile"
)

// changes makes a command that sends one change to the ticket in its first argument.
// The command's name is its verb.
func (a *app) changes(cmd *cobra.Command, given *wire.Conditions, request func(args []string) (wire.Change, error)) *cobra.Command {
	cmd.Flags().SortFlags = false
	cmd.Flags().IntVar(&given.Generation, "generation", 0, "refuse unless this is still the generation that your claim printed")
	cmd.Flags().IntVar(&given.Version, "if-version", 0, "refuse unless the ticket is still at this version")
	cmd.RunE = a.calls(func(ctx context.Context, c *client.Client, args []string) error {
		body, err := request(args)
		if err != nil {
			return err
		}
		return a.change(ctx, c, client.Verb(cmd.Name()), args[0], body)
	})
	return cmd
}

func (a *app) change(ctx context.Context, c *client.Client, verb client.Verb, key string, body wire.Change) error {
	done := a.notes.busy(func() string { return "waiting for the ledger, or for a run to end" })
	t, err := c.Change(ctx, verb, key, body)
	done()
	return a.print(t, err, func() {
		if verb == client.Claim {
			a.out.line(fmt.Sprintf("%s is yours, in round %d, under generation %d", t.Key, t.Round, t.Generation))
		} else {
			a.printStanding(t.Key, t.Status, t.Host, t.Waiting)
		}
	})
}

func (a *app) claim() *cobra.Command {
	var r wire.ClaimRequest
	cmd := &cobra.Command{
		Use: "claim KEY", Short: "Take a ticket, to work on it yourself",
		Long: `Take a ticket in todo, to work on it yourself. A claim that has had no heartbeat can be
taken again by its holder after 10 minutes, and by anyone after 6 hours.`,
		Example: "  muster ls --ready\n  muster claim T-12",
	}
	cmd.Flags().BoolVar(&r.Steal, "steal", false, "take it though it is assigned to someone else")
	return a.changes(cmd, &r.Conditions, func([]string) (wire.Change, error) { return r, nil })
}

func (a *app) heartbeat() *cobra.Command {
	var r wire.Conditions
	cmd := &cobra.Command{Use: "heartbeat KEY", Short: "Say that you are still working on a ticket", Example: "  muster heartbeat T-12"}
	return a.changes(cmd, &r, func([]string) (wire.Change, error) { return r, nil })
}

func (a *app) comment() *cobra.Command {
	var r wire.CommentRequest
	cmd := &cobra.Command{
		Use: "comment KEY TEXT", Short: "Comment on a ticket",
		Long: `Comment on a ticket. Use - to read the text from standard input. Any comment by a person
answers a ticket that is awaiting. A question, a confirm_request or a defect is in the inbox until it has a response.`,
		Example: "  muster comment T-12 \"The flaky test is T-9.\"\n  muster comment T-12 \"Drop the old table?\" --kind confirm_request",
	}
	cmd.Flags().StringVar(&r.Kind, "kind", "note", "note, discuss, decision, confirm, confirm_request, change, defect or question")
	completeWith(cmd, "kind", board.CommentKinds...)
	return a.changes(cmd, &r.Conditions, func(args []string) (_ wire.Change, err error) {
		r.Text, err = textArgument(args[1])
		return r, err
	})
}

func (a *app) answer() *cobra.Command {
	var r wire.AnswerRequest
	cmd := &cobra.Command{
		Use: "answer KEY TEXT", Short: "Answer a ticket's question, and queue it again",
		Long:    "Answer a ticket that is awaiting or blocked, and queue it again. Its next run has the text in MUSTER_ANSWER.",
		Example: `  muster answer T-12 "Keep the old endpoint for one more release."`,
	}
	return a.changes(cmd, &r.Conditions, func(args []string) (_ wire.Change, err error) {
		r.Text, err = textArgument(args[1])
		return r, err
	})
}

func (a *app) move() *cobra.Command {
	var r wire.MoveRequest
	cmd := &cobra.Command{
		Use: "move KEY STATUS", Short: "Move a ticket to a status",
		Long: `Move a ticket to backlog, todo, in_progress, awaiting, in_review, blocked, done or canceled,
if the lifecycle allows it. A running ticket moves once its run has been stopped.`,
		Example: `  muster move T-12 todo                                    # release it from the backlog
  muster move T-12 awaiting --code E3 --reason "Which index?"
  muster move T-12 in_review --no-report --reason "Only a typo was fixed."
  muster move T-12 todo --reason "It broke again."         # reopen it`,
	}
	f := cmd.Flags()
	f.StringVar(&r.Reason, "reason", "", "why; for awaiting, the question")
	f.StringVar(&r.Code, "code", "", "for awaiting: E1 scope, E2 baseline, E3 design, E4 safety, E5 architecture; for blocked: decision, dependency, external and so on")
	f.BoolVar(&r.NoReport, "no-report", false, "deliver with no report, for a --reason")
	f.BoolVar(&r.Steal, "steal", false, "claim it though it is assigned to someone else")
	completeWith(cmd, "code", append([]board.BlockedReason{"E1", "E2", "E3", "E4", "E5"}, board.BlockedReasons...)...)
	return a.changes(cmd, &r.Conditions, func(args []string) (wire.Change, error) {
		r.Status = args[1]
		return r, nil
	})
}

func (a *app) report() *cobra.Command {
	cmd := a.onTicket(&cobra.Command{
		Use: "report KEY", Short: "Print a report to fill in and deliver",
		Long: `Print a report to fill in and deliver. Each item's status is met (with the numbers of its
evidence), not_applicable (with a note), or partial or not_met (with leftovers). Evidence is any of:

  {"kind": "command", "cmd": "go test ./...", "exit_code": 0}
  {"kind": "commit", "sha": "abc1234"}
  {"kind": "path", "path": "cart/total.go", "line": 40}      along with a commit
  {"kind": "coverage", "percent": 87.5}

A review's conclusion starts with the line VERDICT: APPROVE or VERDICT: REJECT.`,
	}, (*client.Client).Template, func(t wire.Template) {
		data, _ := json.MarshalIndent(t, "", "  ") // it came as JSON
		a.out.line(string(data))
	})
	cmd.Example = "  muster report T-12 > report.json"
	return cmd
}

func (a *app) deliver() *cobra.Command {
	var (
		r    wire.DeliverRequest
		path string
	)
	cmd := &cobra.Command{
		Use: "deliver KEY --report FILE", Short: "Hand in a ticket with its report",
		Long:    "Hand in a ticket that you hold, with this round's report, or a review with its verdict. A report cannot be changed afterwards.",
		Example: "  muster report T-12 > report.json\n  muster deliver T-12 --report report.json",
	}
	cmd.Flags().StringVar(&path, "report", "", "the report, in JSON, or - for standard input")
	cmd.Flags().StringVar(&r.To, "to", "in_review", "in_review, or done for a ticket in off mode")
	cmd.PreRunE = required("report")
	return a.changes(cmd, &r.Conditions, func([]string) (wire.Change, error) {
		data, err := readInput(path, importfile.MaxReportBytes+1)
		if err == nil {
			r.Report, err = importfile.ParseReport(data)
		}
		return r, err
	})
}

func (a *app) approve() *cobra.Command {
	var r wire.ReasonRequest
	cmd := &cobra.Command{
		Use: "approve KEY", Short: "Accept delivered work, or approve as its reviewer",
		Long: `Accept a ticket that is in review. Unless its mode is off, its review must have approved it.
Given a review's key, this is a person's verdict: that every item of the baseline is met.`,
		Example: "  muster approve T-12",
	}
	cmd.Flags().StringVar(&r.Reason, "reason", "", "a note for its history")
	return a.changes(cmd, &r.Conditions, func([]string) (wire.Change, error) { return r, nil })
}

func (a *app) reject() *cobra.Command {
	var r wire.ReasonRequest
	cmd := &cobra.Command{
		Use: "reject KEY --reason TEXT", Short: "Send delivered work back, or reject as its reviewer",
		Long: `Send a ticket that is in review back for another round. Given a review's key, this is the verdict.
The numbered or checkbox lines of the reason join the baseline.`,
		Example: "  muster reject T-12 --reason \"1. Handle an empty cart.\n  2. Add a test for it.\"",
	}
	cmd.Flags().StringVar(&r.Reason, "reason", "", "what must be fixed, or - for standard input")
	cmd.PreRunE = required("reason")
	return a.changes(cmd, &r.Conditions, func([]string) (_ wire.Change, err error) {
		r.Reason, err = textArgument(r.Reason)
		return r, err
	})
}

func (a *app) cancel() *cobra.Command {
	var r wire.ReasonRequest
	cmd := a.steer(&r, &cobra.Command{
		Use: "cancel KEY...", Short: "Cancel tickets, stopping their runs",
		Long: `Cancel tickets. A run gets SIGTERM and then SIGKILL, and its ticket is canceled once all of its
processes are dead. An open review goes with its ticket, but an epic's children stay open.`,
	})
	cmd.Flags().StringVar(&r.Reason, "reason", "", "a note for its history")
	return cmd
}

func (a *app) retry() *cobra.Command {
	return a.steer(&wire.Conditions{}, &cobra.Command{
		Use: "retry KEY...", Short: "Queue blocked tickets again, with a fresh allowance",
		Long: "Queue blocked or held tickets again, with a fresh allowance of attempts and rounds. A running one is stopped first.",
	})
}

func (a *app) steer(request wire.Change, cmd *cobra.Command) *cobra.Command {
	cmd.Long += "\n\nIt takes the keys in order, and stops at one that is refused. With several, --json prints a line for each."
	cmd.Example = "  muster " + cmd.Name() + " T-12 T-13"
	cmd.RunE = a.calls(func(ctx context.Context, c *client.Client, keys []string) (err error) {
		for i := 0; i < len(keys) && err == nil; i++ {
			err = a.change(ctx, c, client.Verb(cmd.Name()), keys[i], request)
		}
		return err
	})
	return cmd
}

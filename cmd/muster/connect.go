package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board/project"
	"muster/internal/ledger"
	"muster/internal/tracker"
	"muster/internal/tracker/github"
	"muster/internal/tracker/linear"
)

func (a *app) connectTracker() *cobra.Command {
	list := func(all []wire.Connection, err error) error {
		return a.print(all, err, func() {
			rows := [][]string{{"NAME", "PROJECT", "SELECTS", "POLLER", "TROUBLE"}}
			for _, c := range all {
				rows = append(rows, []string{c.Name, c.Project, plain(selection(c.Connection)), plain(c.Poller), a.out.paint(red, plain(c.Trouble))})
			}
			a.printList(rows, "connection", "muster connect github --project NAME")
		})
	}
	return parent(&cobra.Command{Use: "connect", Short: "Take tickets from Linear or GitHub, and open pull requests"},
		a.connectTo("github", "GitHub", github.Adapter.Variable), a.connectTo("linear", "Linear", linear.Adapter.Variable),
		&cobra.Command{
			Use: "ls", Aliases: []string{"list"}, Short: "List the connections", Example: "  muster connect ls",
			RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error { return list(c.Connections(ctx)) }),
		}, &cobra.Command{
			Use: "rm NAME", Aliases: []string{"remove"}, Short: "End a connection; its tickets go on", Example: "  muster connect rm github-shop",
			RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
				before, err := c.Connections(ctx)
				if err != nil {
					return err
				}
				left, err := c.Disconnect(ctx, args[0])
				return a.print(left, err, func() {
					for _, was := range before {
						if was.Name == args[0] {
							a.out.line(was.Name + " is disconnected. Its tickets go on. With its token, and any webhook key, this brings it back:\n  " + plain(commandFor(was.Connection)))
						}
					}
				})
			}),
		})
}

func (a *app) connectTo(name, title, variable string) *cobra.Command {
	r := wire.ConnectRequest{Tracker: name}
	cmd := &cobra.Command{
		Use: name, Short: "Connect " + title + " to a project",
		Long: fmt.Sprintf(`Connect %s to a project. Each open issue that is selected, by someone with write access, becomes a ticket.

The token comes from $%s, and is sealed for the fleet. Run it again to change the token or the selection; what you leave out stays.
For webhooks, which only make it faster, set $WEBHOOK_KEY too.`, title, variable),
		Example: fmt.Sprintf("  %s=... muster connect %s --project shop --dry-run", variable, name),
		RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
			if r.WebhookKey = os.Getenv("WEBHOOK_KEY"); r.Secret == "" {
				r.Token = os.Getenv(variable)
			}
			done := a.notes.busy(func() string { return "asking " + title })
			connected, err := c.Connect(ctx, r)
			done()
			return a.print(connected, err, func() { a.printConnected(connected, r.DryRun) })
		}),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&r.Project, "project", "", "the project of Muster's that works the issues (required)")
	cmd.PreRunE = required("project")
	flags.StringVar(&r.Label, "label", "", "select issues with this label (default, if nothing else selects: muster)")
	switch name {
	case "linear":
		flags.StringVar(&r.Team, "team", "", "select issues of this team, by its key or its name")
		flags.StringVar(&r.LinearProject, "linear-project", "", "select issues in this project of Linear's")
	case "github":
		flags.StringVar(&r.Repo, "repo", "", "the repository, as OWNER/NAME (default: the project's)")
		flags.BoolVar(&r.NoIssues, "no-issues", false, "select no issue, and only open the project's pull requests")
		cmd.MarkFlagsMutuallyExclusive("label", "no-issues")
	}
	flags.BoolVar(&r.DryRun, "dry-run", false, "list what would start, and why the rest would not, and change nothing")
	flags.StringVar(&r.Name, "name", "", "the connection's name (default: "+name+"-PROJECT)")
	flags.StringVar(&r.Secret, "secret", "", "take the token from this secret, in place of the variable")
	flags.StringVar(&r.Every, "every", "", "how often to poll (default: 10s)")
	flags.StringVar(&r.API, "api", "", "the API's URL, if it is not the service's own")
	return cmd
}

// commandFor returns the command line that makes a connection.
func commandFor(c ledger.Connection) string {
	words := []string{"muster connect", c.Tracker}
	for _, flag := range [][2]string{{"name", c.Name}, {"project", c.Project}, {"api", c.API}, {"repo", c.Repo}, {"label", c.Label}, {"team", c.Team}, {"linear-project", c.Scope}, {"every", c.Every.String()}} {
		if flag[1] != "" {
			words = append(words, "--"+flag[0], shellWord(flag[1]))
		}
	}
	if !strings.HasPrefix(c.Secret, project.TrackerSecrets) { // which went with it
		words = append(words, "--secret", c.Secret)
	}
	if !c.TakesIssues() {
		words = append(words, "--no-issues")
	}
	return strings.Join(words, " ")
}

// shellWord quotes a text if a shell would not take it as one word.
func shellWord(text string) string {
	if !regexp.MustCompile(`[^\w./:-]`).MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func selection(c ledger.Connection) string {
	var parts []string
	for _, part := range [][2]string{{"label", c.Label}, {"team", c.Team}, {"project", c.Scope}} {
		if part[1] != "" {
			parts = append(parts, part[0]+" "+part[1])
		}
	}
	return strings.TrimSuffix(cmp.Or(strings.Join(parts, ", "), "only pull requests")+" in "+c.Repo, " in ")
}

func (a *app) printConnected(c wire.Connected, dry bool) {
	if !c.TakesIssues() {
		defer a.out.line("It takes no issue unless you add --label, and opens pull requests only while the project has land: pr.")
	}
	if c.Vacant {
		defer a.out.line("No open issue matches " + plain(selection(c.Connection)) + " yet. If one should, check the spelling.")
	}
	if !dry {
		a.out.line(fmt.Sprintf("%s is connected to the project %s: %s. Its token is the secret %s.\n  try: muster ls", c.Name, c.Project, plain(selection(c.Connection)), c.Secret))
		if c.WebhookSecret != "" {
			a.out.line("Point its webhook at " + tracker.WebhookPath + c.Name + " on the API of any worker.")
		}
		return
	}
	rows, starts := [][]string{{"ISSUE", "TITLE", "WOULD"}}, 0
	for _, i := range c.Issues {
		would := a.out.paint(faint, "not start: "+plain(i.Reason))
		if i.Starts {
			would, starts = a.out.paint(green, "start"), starts+1
		}
		rows = append(rows, []string{plain(i.Ref), fmt.Sprintf("%.60s", plain(i.Title)), would})
	}
	if len(c.Issues) > 0 {
		a.out.table(rows)
	}
	a.out.line(fmt.Sprintf("%d of %s would start (%s). Nothing was changed.", starts, count(len(c.Issues), "open issue"), plain(selection(c.Connection))))
}

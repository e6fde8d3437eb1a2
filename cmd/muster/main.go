// Command muster runs a host of a fleet, and is the client of any host's API.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"muster/config"
	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/runner/driver"
	"muster/internal/runner/keeper"
)

// The exit statuses, besides 0.
const (
	exitFailed = 1
	exitUsage  = 2
	exitNo     = 3
)

// These end a command that has printed a plain "no", or its own account of a failure.
var (
	errNo   = errors.New("no")
	errSaid = errors.New("failed")
)

// app is what every command shares.
type app struct {
	dataDir string
	json    bool
	out     *screen
	notes   *screen // standard error
	running bool    // the command line has been accepted
}

func main() {
	if inner := map[string]func() int{keeper.Command: keeper.Main, driver.Command: driver.Main}[strings.Join(os.Args[1:], " ")]; inner != nil {
		os.Exit(inner())
	}
	a := &app{out: newScreen(os.Stdout), notes: newScreen(os.Stderr)}
	cmd, err := a.root().ExecuteContextC(context.Background())
	if err != nil && !a.running {
		a.json = a.json || slices.Contains(os.Args, "--json") // parsing may have stopped before it
		err = board.Errorf(board.BadUsage, "%v", err).Try(cmd.CommandPath() + " --help")
	}
	a.exit(err)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "muster",
		Short: "Turn a few machines into a fleet that works a ticket queue",
		Long: `Muster turns a few machines into a fleet that works a ticket queue, and goes on
when one of them is lost.

Commands find the daemon of the data directory. Set MUSTER_TOKEN to act as someone
else, and MUSTER_URL to reach a daemon over HTTP.`,
		Example: `  muster demo
  muster up
  muster add "Build" --run 'make test'
  muster logs T-1 -f`,
		SilenceErrors: true, SilenceUsage: true,
	}
	root.Version = config.Version()
	root.SetFlagErrorFunc(suggestFlag)
	root.PersistentFlags().StringVar(&a.dataDir, "data-dir", "", "the host's directory (default: $MUSTER_DATA_DIR, or the platform's usual place)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON: one value, or a line each for a stream")
	_ = root.MarkPersistentFlagDirname("data-dir")
	group := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, c := range commands {
			c.GroupID = id
			root.AddCommand(c)
		}
	}
	cobra.EnableCommandSorting = false
	group("watching", "The fleet at a glance:", a.open(), a.top())
	group("tickets", "Tickets:", a.add(), a.ls(), a.show(), a.why(), a.logs(), a.wait(), a.edit(), a.cancel(), a.retry(), a.events(), a.plan(), a.importFile(), a.export())
	group("deciding", "What needs a person:", a.inbox(), a.answer(), a.approve(), a.reject())
	group("working", "Working a ticket yourself, or with an agent:", a.claim(), a.heartbeat(), a.comment(), a.move(), a.report(), a.deliver(), a.mcp(), a.skill())
	group("projects", "Projects:", a.initProject(), a.project(), a.connectTracker(), a.secret(), a.spend())
	group("hosts", "Hosts:", a.up(), a.service(), a.invite(), a.token(), a.status(), a.hosts(), a.owner(),
		a.drain(true), a.drain(false), a.pause(true), a.pause(false), a.ledger(), a.demo())
	group("upkeep", "Upkeep:", a.doctor(), a.health(), a.backup(), a.restore(), a.recover(), a.archive(), a.keys(), a.version())
	a.followUsage(root)
	return root
}

// exit reports how a command ended, and ends the process.
func (a *app) exit(err error) {
	status := exitFailed
	switch {
	case err == nil:
		status = 0
	case errors.Is(err, errNo):
		status = exitNo
	case errors.Is(err, errSaid):
	default:
		failure := board.AsError(err)
		if setting, ok := errors.AsType[*config.Error](err); ok {
			failure, status = board.Errorf(board.ValidationFailed, "%s", setting.Message).Try(setting.Hint), exitUsage
		} else if failure.Code == board.BadUsage || failure.Code == board.Incompatible { // which no restart mends
			status = exitUsage
		}
		a.complain(failure)
	}
	if err := a.out.Flush(); err != nil && status == 0 {
		a.notes.line("muster: " + err.Error())
		status = exitFailed
	}
	_ = a.notes.Flush()
	os.Exit(status)
}

func (a *app) complain(failure *board.Error) {
	_ = a.out.Flush()
	if a.json {
		printJSON(a.out, wire.Failure{Error: failure})
		return
	}
	if problems := failure.Details.Problems; len(problems) > 1 {
		a.notes.line(fmt.Sprintf("muster: %d problems", len(problems)))
		for _, p := range problems {
			a.notes.line("  " + plain(p.String()))
		}
	} else {
		a.notes.line("muster: " + indent(failure.Message, "  "))
	}
	if failure.Hint != "" {
		a.notes.line("  try: " + plain(failure.Hint))
	}
}

func (a *app) connect() (*client.Client, error) {
	token := os.Getenv("MUSTER_TOKEN")
	if address := os.Getenv("MUSTER_URL"); address != "" && a.dataDir == "" {
		return client.Remote(address, token)
	}
	dir, err := config.DataDir(a.dataDir)
	return client.Local(dir, token), err
}

// calls makes a command's body of a function that talks to the daemon.
func (a *app) calls(run func(ctx context.Context, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.connect()
		if err = cmp.Or(err, checkText(typed(cmd, args)...)); err != nil {
			return err
		}
		c.Stale = func(age time.Duration) {
			c.Stale = nil
			a.note(fmt.Sprintf("this host cannot reach the ledger; what it knows is %v old", age))
		}
		return run(cmd.Context(), c, args)
	}
}

// typed lists the arguments and flags that may go to the daemon. A path may be any bytes.
func typed(cmd *cobra.Command, args []string) (texts []string) {
	for i, arg := range args {
		if argumentAt(cmd, i) != "FILE" {
			texts = append(texts, arg)
		}
	}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if list, ok := f.Value.(pflag.SliceValue); ok {
			texts = append(texts, list.GetSlice()...)
		} else if f.Name != "data-dir" && f.Name != "report" {
			texts = append(texts, f.Value.String())
		}
	})
	return texts
}

// note tells the person something that is not part of the answer.
func (a *app) note(text string) {
	_ = a.out.Flush()
	a.notes.line(a.notes.paint(faint, plain(text)))
	_ = a.notes.Flush()
}

// Command muster runs a host of a fleet, and is the client of any host's API.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"muster/config"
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
	useFlagTable(root)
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
	checkBuiltIns(root)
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
		a.out.json(wire.Failure{Error: failure})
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

// note tells the person something that is not part of the answer.
func (a *app) note(text string) {
	_ = a.out.Flush()
	a.notes.line(a.notes.paint(faint, plain(text)))
	_ = a.notes.Flush()
}

// untilSignal ends at the first request to stop. A second one ends the process at once.
func untilSignal(ctx context.Context) context.Context {
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed log is no reason to die
	ctx, stop := signal.NotifyContext(ctx, signals...)
	context.AfterFunc(ctx, stop)
	return ctx
}

package main

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"gopkg.in/natefinch/lumberjack.v2"

	"muster/cmd/muster/demo"
	"muster/config"
	"muster/internal/board"
	"muster/internal/daemon"
)

func (a *app) up() *cobra.Command {
	var join string
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run this host's daemon, in the foreground",
		Long: `Run this host's daemon, in the foreground. In an empty directory it creates a fleet,
or joins one. It remembers its flags, so later it needs none.

Each flag can also be a MUSTER_ variable, or a key in the host's file.
Ctrl-C or SIGTERM hands its running tickets to other hosts.`,
		Example: `  muster up
  muster up --listen 192.0.2.10:7400
  muster up --listen 192.0.2.10:7400 --ledger git+git@example.com:me/muster-ledger.git
  muster up --listen 192.0.2.11:7400 --join TOKEN --label gpu
  muster up --listen 192.0.2.12:7400 --join TOKEN --class monitor`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("join") && join == "" {
				return board.Errorf(board.BadUsage, "--join was given an empty token").Try("muster invite, on a host of the fleet")
			}
			dir, err := config.DataDir(a.dataDir)
			if err != nil {
				return err
			}
			s, err := config.Load(dir, cmd.Flags())
			if err != nil {
				return err
			}
			return daemon.Run(untilSignal(cmd.Context()), daemon.Options{
				Settings: s, Join: cmp.Or(join, os.Getenv("MUSTER_JOIN")), Log: newLog(s, a.json), Fatal: a.exit,
			})
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&join, "join", "", "a token from muster invite")
	config.AddFlags(cmd.Flags())
	completeWith(cmd, "class", "worker", "monitor", "developer")
	return cmd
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

func newLog(s *config.Settings, asJSON bool) *slog.Logger {
	options, to := &slog.HandlerOptions{Level: s.LogLevel}, io.Writer(os.Stderr)
	if s.LogFile != "" {
		to = &lumberjack.Logger{Filename: s.LogFile, MaxSize: 10, MaxBackups: 3}
	}
	if asJSON || s.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(to, options))
	}
	return slog.New(slog.NewTextHandler(to, options))
}

func (a *app) demo() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch three hosts work a queue and survive losing one",
		Long: `Start three real daemons on this machine, file tickets, kill one daemon in the
middle of an edit, and check that the change still lands. It needs no account or network, and
leaves nothing behind.`,
		Example: "  muster demo",
		RunE: func(cmd *cobra.Command, _ []string) error {
			story := a.out
			if a.json {
				story = a.notes
			}
			result, err := demo.Run(untilSignal(cmd.Context()), func(line string) {
				story.line(line)
				_ = story.Flush()
			})
			return answer(a, result, err, func() {})
		},
	}
}

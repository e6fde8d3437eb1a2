package main

import (
	"cmp"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"gopkg.in/natefinch/lumberjack.v2"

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

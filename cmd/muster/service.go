package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"muster/cluster"
	"muster/config"
	"muster/deploy"
	"muster/internal/api/client"
	"muster/internal/board"
)

// service is this host's, as its flags and the user's environment have it.
type service struct {
	deploy.Service
	deploy.Steps
	text string
}

// serviceState is what its manager and its daemon say of it.
type serviceState struct {
	File      string `json:"file"`
	Installed bool   `json:"installed"`
	Started   bool   `json:"started"`
	Answers   bool   `json:"answers"`
}

func (a *app) service() *cobra.Command {
	var (
		manager string
		system  bool
	)
	verb := func(name, short string, run func(context.Context, service) error) *cobra.Command {
		return &cobra.Command{
			Use: name, Short: short, Example: "  muster service " + name,
			PreRunE: func(*cobra.Command, []string) error {
				if manager != deploy.Systemd && (manager != deploy.Launchd || system) {
					return errors.New("--for must be systemd or launchd, and --system is only for systemd")
				}
				return nil
			},
			RunE: func(cmd *cobra.Command, _ []string) error {
				s, err := a.describeService(manager, system)
				if err == nil && name != "print" {
					err = s.own()
				}
				if err != nil {
					return err
				}
				return run(cmd.Context(), s)
			},
		}
	}
	cmd := parent(&cobra.Command{Use: "service", Short: "Run this host under systemd or launchd"},
		verb("install", "Start this host now and from now on, with your PATH", a.installService),
		verb("uninstall", "Stop it and remove the service; its data stays", a.uninstallService),
		verb("restart", "Start it again, as after an upgrade; its runs are handed over", a.restartService),
		verb("status", "Say whether it is installed and running", a.serviceStatus),
		verb("print", "Print the unit or the plist, and change nothing", func(_ context.Context, s service) error {
			return a.print(map[string]string{"file": s.File, "text": s.text}, nil, func() { a.out.line(strings.TrimSpace(s.text)) })
		}))
	cmd.PersistentFlags().StringVar(&manager, "for", cmp.Or(map[string]string{"darwin": deploy.Launchd}[runtime.GOOS], deploy.Systemd), "systemd or launchd")
	cmd.Flag("for").DefValue = "launchd on macOS, else systemd"
	cmd.PersistentFlags().BoolVar(&system, "system", false, "a system unit that runs as you, in place of a user unit; it calls sudo")
	completeWith(cmd, "for", deploy.Systemd, deploy.Launchd)
	return cmd
}

func (a *app) describeService(manager string, system bool) (s service, err error) {
	binary, noBinary := os.Executable()
	dir, noDir := config.DataDir(a.dataDir)
	home, noHome := os.UserHomeDir()
	s.Service = deploy.Service{Manager: manager, Binary: binary, Path: os.Getenv("PATH"), DataDir: dir}
	if me, noUser := user.Current(); system {
		if err = noUser; err == nil {
			s.User = me.Username
		}
	}
	if err = cmp.Or(err, noBinary, noDir, noHome); err == nil {
		s.Steps = s.Service.Steps(deploy.Account{UID: os.Getuid(), Home: home, Config: os.Getenv("XDG_CONFIG_HOME")})
		s.text, err = s.Text()
	}
	if err != nil {
		return s, board.Errorf(board.HostFault, "%v", err).Try("check HOME, PATH and --data-dir")
	}
	return s, nil
}

// own refuses to take the service of another data directory for this one's.
func (s service) own() error {
	installed, _ := os.ReadFile(s.File)
	dir, set := deploy.DataDirOf(string(installed))
	theirs, _ := os.Stat(dir)
	if ours, _ := os.Stat(s.DataDir); set && dir != s.DataDir && !os.SameFile(ours, theirs) {
		return board.Errorf(board.Conflict, "%s is the service of another data directory, %s", s.File, dir).Try("a user has one service; to reach it, give that one as --data-dir")
	}
	return nil
}

func (s service) run(ctx context.Context, steps ...[]string) error {
	for _, args := range steps {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Stdin = strings.NewReader(s.text)
		if out, err := cmd.CombinedOutput(); err != nil {
			return board.Errorf(board.HostFault, "%s failed: %.300s", strings.Join(args, " "), cmp.Or(strings.TrimSpace(string(out)), err.Error())).Try("see the service's log, as with journalctl -t muster; on a machine with no login session, add --system")
		}
	}
	return nil
}

func (s service) installed() bool {
	_, err := os.Stat(s.File)
	return err == nil
}

func (s service) state(ctx context.Context) serviceState {
	_, silent := client.Local(s.DataDir, "").Status(ctx)
	return serviceState{s.File, s.installed(), s.run(ctx, s.Running) == nil, silent == nil}
}

func (a *app) installService(ctx context.Context, s service) error {
	id, err := cluster.LoadIdentity(s.DataDir)
	switch state := s.state(ctx); {
	case err != nil:
		return err
	case !id.Enrolled(): // or the service would start a fleet of its own
		return board.Errorf(board.Conflict, "there is no host in %s yet", s.DataDir).Try("run muster up once, with --join and any other flags, and stop it")
	case state.Started:
		return board.Errorf(board.Conflict, "the service is running already").Try("muster service restart; for a new path or PATH, uninstall it first")
	case state.Answers:
		return board.Errorf(board.Conflict, "a daemon is already running in %s", s.DataDir).Try("stop it, and run this again")
	}
	if err := os.MkdirAll(filepath.Dir(s.File), 0o750); err != nil {
		return board.Errorf(board.HostFault, "%v", err).Try("muster service print")
	} else if err := s.run(ctx, s.Start...); err != nil {
		return err
	} else if s.Manager == deploy.Systemd && s.User == "" && s.run(ctx, []string{"loginctl", "enable-linger"}) != nil {
		a.note("it will stop when you log out, until you run: sudo loginctl enable-linger $USER")
	}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "MUSTER_") && name != "MUSTER_DATA_DIR" {
			a.note("the service does not get " + name + "; its settings come from flags and the host's file")
		}
	}
	return a.print(s.state(ctx), nil, func() { a.out.line(fmt.Sprintf("Installed %s, and started it.\n  try: muster status", plain(s.File))) })
}

func (a *app) uninstallService(ctx context.Context, s service) error {
	state := s.state(ctx)
	if !state.Installed {
		return s.missing()
	}
	for n, step := range s.Stop {
		if err := s.run(ctx, step); err != nil && (n > 0 || state.Started) { // a manager may refuse to stop what it has not started
			return err
		}
	}
	return a.print(s.state(ctx), nil, func() { a.out.line("Removed " + plain(s.File) + ". The host's data stays.") })
}

func (a *app) restartService(ctx context.Context, s service) error {
	if !s.installed() {
		return s.missing()
	} else if err := s.run(ctx, s.Restart); err != nil {
		return err
	}
	return a.print(s.state(ctx), nil, func() { a.out.line("Restarted it.\n  try: muster status") })
}

func (s service) missing() error {
	return board.Errorf(board.NoSuchThing, "there is no %s", s.File).Try("give the same --for and --system as to install")
}

func (a *app) serviceStatus(ctx context.Context, s service) error {
	state, text := s.state(ctx), "The service is running."
	switch {
	case !state.Installed:
		text = "The service is not installed.\n  try: muster service install"
	case !state.Started:
		text = "The service is installed, and stopped.\n  try: muster service install"
	case !state.Answers:
		text = "The service is started, but no daemon answers.\n  try: " + map[string]string{deploy.Systemd: "journalctl -t muster", deploy.Launchd: "tail ~/Library/Logs/muster.log"}[s.Manager]
	}
	if _ = a.print(state, nil, func() { a.out.line(text) }); !state.Installed || !state.Started || !state.Answers {
		return errNo
	}
	return nil
}

package runner

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"muster/cluster"
	"muster/internal/board"
	"muster/internal/runner/keeper"
	"muster/ownership"
)

// inherited lists the daemon's variables that every run gets, besides LC_*.
var inherited = []string{"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TZ", "TMPDIR", "TMP", "TEMP"}

// Where runs leave their output and their files, within the data directory.
const (
	LogsDir = "logs"
	workDir = "work"
)

// RunName names a run's log and directory.
func RunName(t *board.Ticket, generation ownership.Generation) string {
	return t.Key.String() + "." + strconv.FormatUint(uint64(generation), 10) + "." + filepath.Base(t.ID)
}

// LogPath is where a run's output is kept, on the host that ran it.
func LogPath(dataDir, runName string) string { return filepath.Join(dataDir, LogsDir, runName+".log") }

func (r *Runner) launch(ctx context.Context, t *board.Ticket) (keeper.Launch, error) {
	name, token := RunName(t, t.Fence.Generation), r.Node.Sign(cluster.Grant{Actor: board.RunActor(t.Key), Ticket: t.Key, Fence: t.Fence})
	l := keeper.Launch{
		Name: name, Args: []string{"/bin/sh", "-c", t.Run}, Dir: t.Dir, Env: append(r.environment(t), "MUSTER_TOKEN="+token), Masks: append(r.Vault.Known(ctx), token),
		Log:    LogPath(r.Settings.DataDir, name),
		Listen: t.Audit != nil, Timeout: t.Timeout, Patience: r.Settings.StopTimeout,
	}
	if l.Scratch = t.Dir == ""; l.Scratch {
		l.Dir = filepath.Join(r.Settings.DataDir, workDir, name)
	}
	if t.Project != "" {
		return r.drive(t, l)
	}
	return l, nil
}

// environment builds a run's variables from an allow-list. Later ones win.
func (r *Runner) environment(t *board.Ticket) []string {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.Contains(inherited, name) && !strings.HasPrefix(name, "LC_") && !slices.Contains(r.Settings.PassEnv, name)
	})
	for _, name := range slices.Sorted(maps.Keys(t.Env)) {
		env = append(env, name+"="+t.Env[name])
	}
	if t.Audit != nil {
		env = append(env, "MUSTER_REVIEW_OF="+t.Audit.Of.String(), fmt.Sprint("MUSTER_REVIEW_ROUND=", t.Audit.Round))
	}
	for name, value := range map[string]string{"MUSTER_FINDINGS=": t.Findings, "MUSTER_ANSWER=": t.Answer} {
		if value != "" {
			env = append(env, name+value)
		}
	}
	return append(env,
		"MUSTER_TICKET="+t.Key.String(),
		"MUSTER_HOST="+r.Node.Name,
		fmt.Sprint("MUSTER_GENERATION=", t.Fence.Generation),
		fmt.Sprint("MUSTER_ROUND=", t.Round),
		"MUSTER_URL="+r.URL,
	)
}

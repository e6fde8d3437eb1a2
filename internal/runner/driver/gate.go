package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"muster/internal/runner/repo"
)

const checkLimit = time.Hour

// check runs one of the project's commands on a commit, and returns what is wrong if it fails.
// It runs the branch's code, so it is confined. It has a checkout and a home of its own, which are thrown away.
func (d *driver) check(ctx context.Context, what, command string, at, base repo.Commit) (wrong string, err error) {
	if command == "" {
		return "", nil
	}
	own := filepath.Join(d.dir, "check")
	dir := filepath.Join(own, "repo")
	defer os.RemoveAll(own)
	if _, err := d.cache.Checkout(ctx, dir, d.Policy, d.branch(), at, d.Project.Base, base); err != nil {
		return "", err
	}
	policy, env, err := d.confined(own, "check", append([]string{dir}, d.Project.Writable...))
	if err != nil {
		return "", err
	}
	d.say("the %s, on %s: %s", what, at.Short(), command)
	var end lastOutput
	out := io.MultiWriter(d.log, &end)
	limit := min(checkLimit, d.Ticket.Timeout/2) // within the run's, so that one that hangs is red and not tried for ever
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	cmd := exec.CommandContext(limited, "/bin/sh", "-c", command)
	env = slices.DeleteFunc(env, func(pair string) bool { return strings.HasPrefix(pair, "MUSTER_TOKEN=") }) // or it could give its own verdict
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, slices.Concat(env, []string{"MUSTER_COMMIT=" + string(at)}), out, out, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := policy.Start(cmd); err != nil {
		return "", err
	}
	defer syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) //nolint:errcheck // the keeper finds what has left the group
	if err := cmd.Wait(); err == nil || errors.Is(err, exec.ErrWaitDelay) || ctx.Err() != nil {
		return "", ctx.Err()
	}
	how := cmd.ProcessState.String()
	if limited.Err() != nil {
		how = "no end in " + limit.String()
	}
	// Quoted, so that none of its lines is taken for a must-fix item.
	quoted := strings.ReplaceAll(tail(string(d.Masks.Mask(end)), 4<<10), "\n", "\n> ")
	return fmt.Sprintf("The %s fails on %s, with %s: %.500s\n> %s", what, at.Short(), how, command, quoted), nil
}

// lastOutput keeps the end of what is written to it.
type lastOutput []byte

func (o *lastOutput) Write(p []byte) (int, error) {
	const kept = 16 << 10
	*o = append(*o, p...)
	*o = (*o)[max(0, len(*o)-kept):]
	return len(p), nil
}

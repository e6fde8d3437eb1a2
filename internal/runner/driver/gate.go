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
	"time"

	"muster/internal/runner/repo"
)

// check runs one of the project's commands on a commit, and returns what is wrong if it fails.
// It runs the branch's code, so it is confined. It has a checkout of its own, which is thrown away.
func (d *driver) check(ctx context.Context, what, command string, at, base repo.Commit) (wrong string, err error) {
	if command == "" {
		return "", nil
	}
	dir := filepath.Join(d.dir, "check")
	defer os.RemoveAll(dir)
	if _, err := d.cache.Checkout(ctx, dir, d.Policy, d.branch(), at, d.Project.Base, base); err != nil {
		return "", err
	}
	policy, env, err := d.confined("check", append([]string{dir}, d.Project.Writable...))
	if err != nil {
		return "", err
	}
	d.say("the %s, on %s: %s", what, at.Short(), command)
	var end lastOutput
	out := io.MultiWriter(d.log, &end)
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	env = slices.DeleteFunc(env, func(pair string) bool { return strings.HasPrefix(pair, "MUSTER_TOKEN=") }) // or it could give its own verdict
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, slices.Concat(env, []string{"MUSTER_COMMIT=" + string(at)}), out, out, time.Second
	if err := policy.Start(cmd); err != nil {
		return "", err
	}
	if err := cmd.Wait(); err == nil || errors.Is(err, exec.ErrWaitDelay) || ctx.Err() != nil {
		return "", ctx.Err()
	}
	// Quoted, so that none of its lines is taken for a must-fix item.
	quoted := strings.ReplaceAll(tail(string(d.Masks.Mask(end)), 4<<10), "\n", "\n> ")
	return fmt.Sprintf("The %s fails on %s, with %s: %.500s\n> %s", what, at.Short(), cmd.ProcessState, command, quoted), nil
}

// lastOutput keeps the end of what is written to it.
type lastOutput []byte

func (o *lastOutput) Write(p []byte) (int, error) {
	const kept = 16 << 10
	*o = append(*o, p...)
	*o = (*o)[max(0, len(*o)-kept):]
	return len(p), nil
}

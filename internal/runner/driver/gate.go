package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"muster/internal/board"
	"muster/internal/runner/repo"
)

const checkLimit = time.Hour

// notFound is how make and the interpreters tell of a missing tool. A shell exits with 127.
var notFound = regexp.MustCompile(`(?m)Error 127$|command not found$|^\S+: No module named `)

// check runs one of the project's commands on a commit, and returns what is wrong if it fails.
// A command that is missing on the base too is not the work's fault, and costs it no round.
func (d *driver) check(ctx context.Context, what, command string, at, base repo.Commit) (wrong string, err error) {
	if command == "" {
		return "", nil
	}
	wrong, missing, err := d.runCheck(ctx, what, command, at, base)
	var before string
	if wrong != "" && at != base {
		var wasMissing bool
		before, wasMissing, err = d.runCheck(ctx, what, command, base, base)
		missing = missing && wasMissing
	}
	if !missing {
		if before != "" {
			wrong = fmt.Sprintf("%s\nIt fails on %s too, without this work.", wrong, d.Project.Base)
		}
		return wrong, err
	}
	end := hold("%s; it cannot be run on %s either, so install what it needs on this host, or mend the project's %s", strings.Join(strings.Fields(wrong), " "), d.Project.Base, what)
	end.Outcome, end.Shared = board.Faulted, true
	return "", end
}

// runCheck runs the branch's code, so it is confined. It has a checkout and a home of its own, which are thrown away.
func (d *driver) runCheck(ctx context.Context, what, command string, at, base repo.Commit) (wrong string, missing bool, err error) {
	own := filepath.Join(d.dir, "check")
	dir := filepath.Join(own, "repo")
	defer RemoveAll(own) //nolint:errcheck // so is all of the run's, in the end
	if _, err := d.cache.Checkout(ctx, dir, d.Policy, d.branch(), at, d.Project.Base, base); err != nil {
		return "", false, err
	}
	policy, env, err := d.confined(own, "check", append([]string{dir}, d.Project.Writable...))
	if err != nil {
		return "", false, err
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
		return "", false, err
	}
	defer syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) //nolint:errcheck // the keeper finds what has left the group
	if err := cmd.Wait(); err == nil || errors.Is(err, exec.ErrWaitDelay) || ctx.Err() != nil {
		return "", false, ctx.Err()
	}
	how := cmd.ProcessState.String()
	if limited.Err() != nil {
		how = "no end in " + limit.String()
	}
	// Quoted, so that none of its lines is taken for a must-fix item.
	quoted := strings.ReplaceAll(strings.TrimSuffix("\n"+tail(string(d.Masks.Mask(end)), 4<<10), "\n"), "\n", "\n> ")
	return fmt.Sprintf("The %s fails on %s, with %s: %.500s%s", what, at.Short(), how, command, cmp.Or(quoted, "\nIt printed nothing.")), cmd.ProcessState.ExitCode() == 127 || notFound.Match(end), nil
}

// lastOutput keeps the end of what is written to it.
type lastOutput []byte

func (o *lastOutput) Write(p []byte) (int, error) {
	const kept = 16 << 10
	*o = append(*o, p...)
	*o = (*o)[max(0, len(*o)-kept):]
	return len(p), nil
}

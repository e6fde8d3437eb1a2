// Package gitcmd runs git, in a way that no setting of the user's can make it ask, sign, or run a hook.
package gitcmd

import (
	"bytes"
	"cmp"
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
)

// Git runs git in one directory.
type Git struct {
	Dir      string
	Env      []string
	Start    func(*exec.Cmd) error
	Patience time.Duration // with a remote that is silent; 0 leaves that to the caller, and git's trace too
}

// Env is in the environment of every git.
var Env = []string{
	"GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=true",
	"GIT_AUTHOR_NAME=Muster", "GIT_AUTHOR_EMAIL=muster@localhost", "GIT_COMMITTER_NAME=Muster", "GIT_COMMITTER_EMAIL=muster@localhost",
}

var settings = []string{
	"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "-c", "color.ui=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false",
	"-c", "commit.gpgSign=false",
}

// Bare runs git in a bare repository, with this process's credentials.
func Bare(dir string) Git {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}, name)
	})
	return Git{Dir: dir, Env: append(env, "GIT_DIR="+dir), Start: (*exec.Cmd).Start, Patience: time.Minute}
}

// With adds to the environment.
func (g Git) With(env ...string) Git {
	g.Env = slices.Concat(g.Env, env)
	return g
}

// Pipe runs git with an input and an output.
func (g Git) Pipe(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", slices.Concat(settings, args)...)
	cmd.Dir, cmd.Env = g.Dir, slices.Concat(g.Env, Env, []string{"LC_ALL=C"})
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, &complaint
	cmd.WaitDelay = time.Second
	var err error
	if _, talks := talkers[args[0]]; talks && g.Patience > 0 {
		err = g.talk(cmd, giveUp)
	} else {
		err = g.run(cmd)
	}
	if err == nil || errors.Is(err, exec.ErrWaitDelay) { // as when ssh stays behind to share its connection
		return nil
	}
	why := strings.Join(strings.Fields(progress.ReplaceAllString(complaint.String(), "")), " ")
	if why == "" || errors.Is(context.Cause(ctx), errSilent) {
		why = cmp.Or(context.Cause(ctx), err).Error()
	}
	return &Error{fmt.Sprintf("git %s: %.1000s", args[0], why), cmd.ProcessState.ExitCode()}
}

func (g Git) run(cmd *exec.Cmd) error {
	if err := g.Start(cmd); err != nil {
		return err
	}
	return cmd.Wait()
}

// Run returns what git prints, even if it fails.
func (g Git) Run(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := g.Pipe(ctx, nil, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// Steps runs each of some commands, until one fails.
func (g Git) Steps(ctx context.Context, commands ...[]string) (err error) {
	for i := 0; i < len(commands) && err == nil; i++ {
		_, err = g.Run(ctx, commands[i]...)
	}
	return err
}

// Error is a failure of git.
type Error struct {
	Message string
	Status  int
}

func (e *Error) Error() string { return e.Message }

// SaysNo reports whether git answered a question with no, as against failing.
func SaysNo(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Status == 1
}

// Unlock clears the locks that a git which was killed has left on the refs under a prefix. No other git may be using them.
func (g Git) Unlock(refs string) {
	_ = os.Remove(filepath.Join(g.Dir, "packed-refs.lock"))
	_ = filepath.WalkDir(filepath.Join(g.Dir, refs), func(path string, _ os.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".lock") {
			_ = os.Remove(path)
		}
		return nil
	})
}

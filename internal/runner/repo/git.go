// Package repo is all that Muster does with git.
//
// A host has one [Cache] of each repository, which only Muster touches and which has its
// credentials. A run has a [Tree] that borrows the cache's objects. An agent can write a tree's
// settings and hooks, so git runs there confined too, and the cache only takes packs from it.
package repo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// Commit is an object's full name.
type Commit string

// Short is how people read it.
func (c Commit) Short() string { return fmt.Sprintf("%.12s", string(c)) }

// git runs git in one directory.
type git struct {
	dir   string
	env   []string
	start func(*exec.Cmd) error
}

// common is in the environment of every git, and of every agent.
var common = []string{
	"GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=true",
	"GIT_AUTHOR_NAME=Muster", "GIT_AUTHOR_EMAIL=muster@localhost", "GIT_COMMITTER_NAME=Muster", "GIT_COMMITTER_EMAIL=muster@localhost",
}

var settings = []string{
	"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "-c", "color.ui=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false",
	"-c", "commit.gpgSign=false", "-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60",
}

func (g git) with(env ...string) git {
	g.env = slices.Concat(g.env, env)
	return g
}

func (g git) pipe(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", slices.Concat(settings, args)...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = g.dir, slices.Concat(g.env, common, []string{"LC_ALL=C"}), in, out, &complaint, time.Second
	err := g.start(cmd)
	if err == nil {
		err = cmd.Wait()
	}
	if err == nil || errors.Is(err, exec.ErrWaitDelay) { // as when ssh stays behind to share its connection
		return nil
	}
	return &Error{fmt.Sprintf("git %s: %.1000s", args[0], cmp.Or(strings.Join(strings.Fields(complaint.String()), " "), err.Error())), cmd.ProcessState.ExitCode()}
}

// run returns what git prints, even if it fails.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := g.pipe(ctx, nil, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// steps runs each of some commands, until one fails.
func (g git) steps(ctx context.Context, commands ...[]string) (err error) {
	for i := 0; i < len(commands) && err == nil; i++ {
		_, err = g.run(ctx, commands[i]...)
	}
	return err
}

func (g git) commit(ctx context.Context, args ...string) (Commit, error) {
	out, err := g.run(ctx, args...)
	return Commit(out), err
}

// Error is a failure of git.
type Error struct {
	Message string
	Status  int
}

func (e *Error) Error() string { return e.Message }

// saysNo reports whether git answered a question with no, as against failing.
func saysNo(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Status == 1
}

func names(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == 0 })
}

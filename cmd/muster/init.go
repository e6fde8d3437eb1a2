package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/board"
	"muster/internal/board/project"
)

const projectFile = "muster.yaml"

func (a *app) initProject() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use: "init", Short: "Make a project of the repository that you are in",
		Long: `Make a project of the repository that you are in. It finds the remote, the base, the gate and the
agents that are installed, writes ` + projectFile + `, and applies it. A file that is there already is applied as it is.`,
		Example: "  cd ~/src/shop && muster init\n  muster add \"Reject negative quantities\" --project shop",
		RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
			top := gitSays(ctx, "rev-parse", "--show-toplevel")
			if top == "" {
				return board.Errorf(board.ValidationFailed, "this is not a git repository's checkout").Try("cd to one, or write a file for muster project apply")
			}
			named := name != ""
			name = cmp.Or(name, strings.Trim(regexp.MustCompile(`[^a-z0-9._-]+`).ReplaceAllString(strings.ToLower(filepath.Base(top)), "-"), "._-"))
			path := filepath.Join(top, projectFile)
			if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
				text, complete, err := describe(ctx, top)
				if err != nil {
					return err
				} else if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
					return board.Errorf(board.HostFault, "%v", err).Try("check that the checkout can be written")
				}
				a.note("Wrote " + path + ":")
				for line := range strings.Lines(text) {
					a.note("  " + strings.TrimSuffix(line, "\n"))
				}
				if !complete {
					return board.Errorf(board.ValidationFailed, "neither claude nor codex is on the PATH, so the file names no agent").
						Try("install one and delete the file, or give its agent a command; then muster init")
				}
			}
			return a.apply(ctx, c, name, path, named)
		}),
	}
	cmd.Flags().StringVar(&name, "name", "", "the project's name (default: the directory's)")
	return cmd
}

func gitSays(ctx context.Context, args ...string) string {
	out, err := exec.CommandContext(ctx, "git", args...).Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}

// describe writes the project's file for a checkout, and reports whether it found an agent.
func describe(ctx context.Context, top string) (text string, complete bool, err error) {
	remote, _, _ := strings.Cut(gitSays(ctx, "remote"), "\n")
	if gitSays(ctx, "remote", "get-url", "origin") != "" {
		remote = "origin"
	}
	url := gitSays(ctx, "remote", "get-url", remote)
	if url == "" {
		return "", false, board.Errorf(board.ValidationFailed, "the repository has no remote for hosts to push to").Try("git remote add origin URL; a bare repository on this machine will do")
	}
	url = project.CredentialPattern.ReplaceAllString(url, "$1") // a credential is not for a file that may be committed
	base := strings.TrimPrefix(gitSays(ctx, "symbolic-ref", "--short", "refs/remotes/"+remote+"/HEAD"), remote+"/")
	for _, usual := range []string{"main", "master"} {
		if base == "" && gitSays(ctx, "rev-parse", "--verify", "refs/remotes/"+remote+"/"+usual) != "" {
			base = usual
		}
	}
	text = fmt.Sprintf("repo: %s\nbase: %s\n", scalar(url), scalar(cmp.Or(base, gitSays(ctx, "branch", "--show-current"), "main")))
	if gate := gateOf(top); gate != "" {
		text += "gate: " + gate + "\n"
	} else {
		text += "# gate: make test   # Muster runs it before any work is reviewed or landed\n"
	}
	text += "land: merge   # push approved work to the base; pr merges a pull request; none leaves the branch\nagents:\n"
	var found []project.Kind
	for _, kind := range []project.Kind{project.Claude, project.Codex} {
		if _, err := exec.LookPath(string(kind)); err == nil {
			found = append(found, kind)
		}
	}
	for i, kind := range found {
		fallback := ""
		if other := found[len(found)-1-i]; other != kind {
			fallback = ", fallback: " + string(other)
		}
		text += fmt.Sprintf("  %s: {kind: %[1]s%s}\n", kind, fallback)
	}
	if len(found) == 0 {
		return text + "  coder: {kind: command, command: \"\"}\nworker: coder\n# reviewer: coder   # with none, each ticket waits for your own review\n", false, nil
	}
	return text + fmt.Sprintf("worker: %s\nreviewer: %s\n", found[0], found[len(found)-1]), true, nil
}

// scalar quotes a text only if YAML could misread it.
func scalar(s string) string {
	if regexp.MustCompile(`^(main|master|[a-z/][\w@.+-]*[/:][\w@./:+~-]*\w)$`).MatchString(s) {
		return s
	}
	return strconv.Quote(s)
}

// gateOf guesses the command that tests a repository, from the first of these files that shows one.
func gateOf(top string) string {
	for _, guess := range []struct{ file, pattern, gate string }{
		{"Makefile", `(?m)^test\s*:`, "make test"},
		{"go.mod", ``, "go test ./..."},
		{"Cargo.toml", ``, "cargo test"},
		{"pnpm-lock.yaml", ``, "pnpm install --frozen-lockfile && pnpm test"},
		{"package-lock.json", ``, "npm ci && npm test"},
		{"package.json", `"test"\s*:`, "npm install && npm test"},
		{"pytest.ini", ``, "python3 -m pytest"},
		{"pyproject.toml", `pytest`, "python3 -m pytest"},
	} {
		if text, err := os.ReadFile(filepath.Join(top, guess.file)); err == nil && regexp.MustCompile(guess.pattern).Match(text) {
			return guess.gate
		}
	}
	return ""
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"muster/internal/api/client"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/tickets/importfile"
)

func (a *app) project() *cobra.Command {
	return parent(&cobra.Command{Use: "project", Short: "Store, list, show and remove projects"}, &cobra.Command{
		Use: "apply NAME FILE", Short: "Store a project, so that every host agrees on it", Example: "  muster project apply shop muster.yaml",
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
			return a.apply(ctx, c, args[0], args[1], true)
		}),
	}, &cobra.Command{
		Use: "ls", Aliases: []string{"list"}, Short: "List the projects", Example: "  muster project ls",
		RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
			projects, err := c.Projects(ctx)
			return a.print(projects, err, func() {
				rows := [][]string{{"NAME", "BASE", "LAND", "WORKER", "REVIEWER", "REPOSITORY"}}
				for _, p := range projects {
					rows = append(rows, []string{p.Name, plain(p.Base), p.Land, plain(p.Worker), plain(p.Reviewer), plain(p.Repo)})
				}
				a.printList(rows, "project", "muster init, in a checkout")
			})
		}),
	}, &cobra.Command{
		Use: "show NAME", Short: "Print a project as it is stored, in a form that apply reads back", Example: "  muster project show shop",
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
			all, err := c.Projects(ctx)
			p := projectNamed(all, args[0])
			if err != nil {
				return err
			} else if p == nil {
				return board.Errorf(board.NoSuchThing, "there is no project %.70q", args[0]).Try("muster project ls")
			}
			file, err := yaml.Marshal(p)
			return a.print(p, err, func() { a.out.line(indent(string(file), "")) })
		}),
	}, &cobra.Command{
		Use: "rm NAME", Aliases: []string{"remove"}, Short: "Remove a project; its repository and its finished tickets stay", Example: "  muster project rm shop",
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
			left, err := c.RemoveProject(ctx, args[0])
			return a.print(left, err, func() { a.out.line("The project " + plain(args[0]) + " is removed.") })
		}),
	})
}

// projectNamed returns nil if there is none.
func projectNamed(all []project.Project, name string) *project.Project {
	if i := slices.IndexFunc(all, func(p project.Project) bool { return strings.EqualFold(p.Name, name) }); i >= 0 {
		return &all[i]
	}
	return nil
}

// apply stores a project's file. Only a name that the user has typed can take a project to another repository, where its open tickets would land.
func (a *app) apply(ctx context.Context, c *client.Client, name, path string, named bool) error {
	file, err := readInput(path, importfile.MaxProjectBytes+1)
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return err
	}
	all, err := c.Projects(ctx)
	if err != nil {
		return err
	}
	old := projectNamed(all, name)
	if p, err := importfile.ParseProject(name, dir, file); err == nil && !named && old != nil && old.Repo != p.Repo {
		if i := slices.IndexFunc(all, func(other project.Project) bool { return other.Repo == p.Repo }); i >= 0 {
			return board.Errorf(board.Conflict, "the project %s is for another repository, and %s is for this one", name, all[i].Name).Try("muster init --name " + all[i].Name)
		}
		return board.Errorf(board.Conflict, "there is a project %s already, for another repository: %s", name, old.Repo).
			Try("muster init --name ANOTHER; or --name " + name + ", to move that project and its open tickets here")
	}
	p, err := c.ApplyProject(ctx, name, dir, file)
	return a.print(p, err, func() {
		lands := "leaves each branch for you to merge"
		switch p.Land {
		case project.Merge:
			lands = "pushes approved work to " + plain(p.Base)
		case project.ByPull:
			lands = "merges approved work as pull requests, once it has muster connect github --project " + p.Name
		}
		a.out.line(fmt.Sprintf("The project %s %s.\n  try: muster add TITLE --project %[1]s", p.Name, lands))
		if old != nil && old.Repo != p.Repo {
			a.note("It has moved from " + old.Repo + " to " + p.Repo + ", along with any open tickets.")
		}
		if trouble := unreachable(ctx, p); trouble != "" { // only a note, since the workers may see more than this machine does
			a.note("Its tickets will wait if the workers find the same: " + trouble)
		}
	})
}

// unreachable says why the project's base cannot be seen from here, or is "".
func unreachable(ctx context.Context, p project.Project) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", "ls-remote", "--", p.Repo, "refs/heads/"+p.Base)
	cmd.Env, cmd.WaitDelay = append(os.Environ(), "GIT_TERMINAL_PROMPT=0"), time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // or ssh would ask at the terminal
	out, err := cmd.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok && len(failure.Stderr) > 0 {
		first, _, _ := strings.Cut(string(failure.Stderr), "\n")
		return first
	} else if err == nil && len(out) == 0 {
		return p.Repo + " has no branch " + p.Base
	}
	return ""
}

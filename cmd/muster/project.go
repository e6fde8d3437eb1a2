package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"muster/internal/api/client"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/tickets/importfile"
)

// parent is a command that only holds others.
func parent(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(children...)
	cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return cmd
}

func (a *app) project() *cobra.Command {
	return parent(&cobra.Command{Use: "project", Short: "Store, list and show projects"}, &cobra.Command{
		Use: "apply NAME FILE", Short: "Store a project, so that every host agrees on it", Example: "  muster project apply shop muster.yaml",
		Args: needs("NAME", "FILE"),
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
			return a.apply(ctx, c, args[0], args[1])
		}),
	}, &cobra.Command{
		Use: "ls", Short: "List the projects", Example: "  muster project ls", Args: needs(),
		RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
			projects, err := c.Projects(ctx)
			return answer(a, projects, err, func() {
				rows := [][]string{{"NAME", "BASE", "LAND", "WORKER", "REVIEWER", "REPOSITORY"}}
				for _, p := range projects {
					rows = append(rows, []string{p.Name, plain(p.Base), p.Land, plain(p.Worker), plain(p.Reviewer), plain(p.Repo)})
				}
				a.out.table(rows)
			})
		}),
	}, &cobra.Command{
		Use: "show NAME", Short: "Print a project as it is stored, in a form that apply reads back", Example: "  muster project show shop", Args: needs("NAME"),
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
			projects, err := c.Projects(ctx)
			i := slices.IndexFunc(projects, func(p project.Project) bool { return strings.EqualFold(p.Name, args[0]) })
			if err != nil {
				return err
			} else if i < 0 {
				return board.Errorf(board.NoSuchThing, "there is no project %.70q", args[0]).Try("muster project ls")
			}
			file, err := yaml.Marshal(projects[i])
			return answer(a, projects[i], err, func() { a.out.line(indent(string(file), "")) })
		}),
	})
}

func (a *app) apply(ctx context.Context, c *client.Client, name, path string) error {
	file, err := readInput(path, importfile.MaxProjectBytes+1)
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return err
	}
	p, err := c.ApplyProject(ctx, name, dir, file)
	return answer(a, p, err, func() {
		lands := "leaves each branch for you to merge"
		if p.Land == project.Merge {
			lands = "pushes approved work to " + plain(p.Base)
		}
		a.out.line(fmt.Sprintf("The project %s %s.\n  try: muster add TITLE --project %[1]s", p.Name, lands))
	})
}

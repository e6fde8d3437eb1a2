package main

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"muster/config"
	"muster/internal/api/client"
	"muster/internal/api/wire"
)

func (a *app) open() *cobra.Command {
	var only bool
	cmd := &cobra.Command{
		Use: "open", Short: "Open the fleet's page in a browser, signed in as you",
		Long:    "Open the fleet's page in a browser, signed in as you. It also prints the link, which works once, within a minute.",
		Example: "  muster open\n  MUSTER_TOKEN=$(muster token --person ada) muster open --print",
		RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error {
			link, err := c.SignIn(ctx)
			if err := a.print(link, err, func() { a.out.line(plain(link.URL)) }); err != nil || only || a.json {
				return err
			} else if err := a.browse(ctx, link.URL); err != nil {
				a.note(fmt.Sprintf("No browser could be started (%v). Open that link within a minute.", err))
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&only, "print", false, "only print the link")
	return cmd
}

// browse leads a browser to a link through a file that runs cannot read, since any process can read another's arguments.
func (a *app) browse(ctx context.Context, link string) error {
	dir, err := config.DataDir(a.dataDir)
	if err != nil {
		return err
	}
	page := filepath.Join(dir, filepath.Dir(wire.Socket), "open.html")
	if err := cmp.Or(os.MkdirAll(filepath.Dir(page), 0o700),
		os.WriteFile(page, fmt.Appendf(nil, `<!doctype html><meta http-equiv="refresh" content="0;url=%s"><title>Muster</title>`, html.EscapeString(link)), 0o600)); err != nil {
		return err
	}
	args := strings.Fields(os.Getenv("BROWSER"))
	if len(args) == 0 && runtime.GOOS == "darwin" {
		args = []string{"open"}
	} else if len(args) == 0 {
		args = []string{"xdg-open"}
	}
	return exec.CommandContext(context.WithoutCancel(ctx), args[0], append(args[1:], page)...).Start()
}

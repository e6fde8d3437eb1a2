package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"muster/internal/api/client"
	"muster/internal/api/wire"
)

func (a *app) secret() *cobra.Command {
	var r wire.SecretRequest
	list := func(secrets []wire.Secret, err error) error {
		return a.print(secrets, err, func() {
			rows := [][]string{{"NAME", "SOURCE", "WHERE"}}
			for _, s := range secrets {
				rows = append(rows, []string{s.Name, s.Source, plain(s.Where)})
			}
			a.printList(rows, "secret", "muster secret set NAME")
		})
	}
	set := &cobra.Command{
		Use: "set NAME", Short: "Say where a secret's value is found",
		Long: `Say where a secret's value is found. With no flag it is read from standard input, and sealed in the
ledger for every worker. Each source is read again whenever an agent starts, and after a 401.`,
		Example: "  muster secret set ANTHROPIC_API_KEY\n  muster secret set CODEX_API_KEY --command 'pass show openai'",
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) (err error) {
			if r == (wire.SecretRequest{}) {
				r.Value, err = a.readSecret()
			} else if r.File != "" && !strings.HasPrefix(r.File, "~/") {
				r.File, err = filepath.Abs(r.File)
			}
			if err != nil {
				return err
			}
			return list(c.SetSecret(ctx, args[0], r))
		}),
	}
	set.Flags().StringVar(&r.Variable, "variable", "", "a variable of each daemon's")
	set.Flags().StringVar(&r.File, "file", "", "a file on each host")
	set.Flags().StringVar(&r.Command, "command", "", "a command that prints it, on each host")
	return parent(&cobra.Command{Use: "secret", Short: "Register the secrets that agents get"}, set, &cobra.Command{
		Use: "ls", Aliases: []string{"list"}, Short: "List the secrets, without their values", Example: "  muster secret ls",
		RunE: a.calls(func(ctx context.Context, c *client.Client, _ []string) error { return list(c.Secrets(ctx)) }),
	}, &cobra.Command{
		Use: "rm NAME", Aliases: []string{"remove"}, Short: "Forget a secret", Example: "  muster secret rm CODEX_API_KEY",
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
			return list(c.RemoveSecret(ctx, args[0]))
		}),
	})
}

func (a *app) readSecret() (string, error) {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return textArgument("-")
	}
	a.note("Type or paste its value, which is not shown:")
	value, err := term.ReadPassword(int(os.Stdin.Fd()))
	return string(value), err
}

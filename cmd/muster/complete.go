package main

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/board"
)

func words[T ~string](values []T) (words []string) {
	for _, v := range values {
		words = append(words, string(v))
	}
	return words
}

func completeWith[T ~string](cmd *cobra.Command, flag string, values ...T) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words(values), cobra.ShellCompDirectiveNoFileComp))
}

// completeFrom asks the daemon for completions, and offers none if it is slow or away.
func (a *app) completeFrom(list func(context.Context, *client.Client) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		c, err := a.connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), time.Second)
		defer cancel()
		return list(ctx, c), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeArgument offers what the command's usage has next.
func (a *app) completeArgument(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	switch argumentAt(cmd, len(args)).name() {
	case "KEY":
		if slices.Contains([]string{"show", "why", "logs", "events", "wait", "comment"}, cmd.Name()) {
			return a.completeKeys(client.Selection{Statuses: []string{string(board.Done), string(board.Canceled)}})(cmd, args, prefix)
		}
		return a.completeKeys()(cmd, args, prefix)
	case "STATUS":
		return words(board.Statuses), cobra.ShellCompDirectiveNoFileComp
	case "FILE":
		return nil, cobra.ShellCompDirectiveDefault
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// completeKeys offers a page of open tickets, and then one of each other selection.
func (a *app) completeKeys(besides ...client.Selection) cobra.CompletionFunc {
	return a.completeFrom(func(ctx context.Context, c *client.Client) (keys []string) {
		for _, selection := range append([]client.Selection{{}}, besides...) {
			page, _ := c.Tickets(ctx, client.Filter{Selection: selection})
			for _, t := range page.Tickets {
				keys = append(keys, cobra.CompletionWithDesc(t.Key, plain(t.Title)))
			}
		}
		return keys
	})
}

func (a *app) completeHosts() cobra.CompletionFunc {
	return a.completeFrom(func(ctx context.Context, c *client.Client) (names []string) {
		hosts, _ := c.Hosts(ctx)
		for _, h := range hosts {
			names = append(names, cobra.CompletionWithDesc(h.Name, h.State))
		}
		return names
	})
}

package main

import (
	"github.com/spf13/cobra"

	"muster/cmd/muster/demo"
)

func (a *app) demo() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch three hosts work a queue and survive losing one",
		Long: `Start three real daemons on this machine, file tickets, kill one daemon in the
middle of an edit, and check that the change still lands. It needs no account or network, and
leaves nothing behind.`,
		Example: "  muster demo",
		RunE: func(cmd *cobra.Command, _ []string) error {
			story := a.out
			if a.json {
				story = a.notes
			}
			result, err := demo.Run(untilSignal(cmd.Context()), func(line string) {
				story.line(line)
				_ = story.Flush()
			})
			return a.print(result, err, func() {})
		},
	}
}

package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"muster/config"
	"muster/internal/ledger"
	"muster/ownership"
)

// release says what this binary is.
type release struct {
	Version   string              `json:"version"`
	Platform  string              `json:"platform"`
	Go        string              `json:"go"`
	Protocols ownership.Protocols `json:"protocols"`
}

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Say what this binary is", Long: "Say what this binary is. muster hosts --json has the version that each daemon runs.",
		Example: "  muster version",
		RunE: func(*cobra.Command, []string) error {
			r := release{config.Version(), runtime.GOOS + "/" + runtime.GOARCH, runtime.Version(), ledger.Speaks}
			return a.print(r, nil, func() {
				a.out.line(fmt.Sprintf("muster %s for %s, built with %s, protocol %d", r.Version, r.Platform, r.Go, r.Protocols.Newest))
			})
		},
	}
}

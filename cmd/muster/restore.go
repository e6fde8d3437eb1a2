package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"muster/config"
	"muster/internal/backup"
	"muster/internal/daemon"
)

const newEpoch = `

That starts a new epoch, with new keys and this one host, which holds the ledger. Other hosts join
it anew, and API tokens must be made again. From its first muster up it stops every host of the old
fleet that it can reach. A ticket that was running, or that has run since, runs again.`

func (a *app) restore() *cobra.Command {
	var o backup.Options
	cmd := a.restores(&o, &cobra.Command{
		Use: "restore FILE", Short: "Start the fleet again from a backup, in an empty data directory",
		Long:    "Start the fleet again from a backup, in an empty data directory." + newEpoch,
		Example: "  muster restore muster.zip && muster up\n  muster restore muster.zip --drill --data-dir /tmp/drill",
	})
	cmd.Flags().BoolVar(&o.Drill, "drill", false, "only to try the backup: leave the old fleet alone, start no ticket, and connect to no tracker")
	return cmd
}

func (a *app) recover() *cobra.Command {
	var o backup.Options
	return a.restores(&o, &cobra.Command{
		Use: "recover", Short: "Start the fleet again from this host's own data, after most voters are lost",
		Long:    "Start the fleet again from this host's own data, when its ledger is lost for good. Stop the daemon first." + newEpoch,
		Example: "  muster recover && muster up",
	})
}

func (a *app) restores(o *backup.Options, cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&o.Force, "force", false, "even if the old fleet is still working, which this one then stops")
	cmd.Flags().BoolVar(&o.Paused, "paused", false, "start no ticket until muster resume")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		o.Fatal = a.exit
		if o.DataDir, err = config.DataDir(a.dataDir); err != nil {
			return err
		}
		done := a.notes.busy(func() string { return "building the new ledger" })
		r, err := daemon.Restore(cmd.Context(), strings.Join(args, ""), *o)
		if done(); err == nil && !r.Stops && !o.Drill {
			a.note("This data is not a worker's, so it cannot stop the old fleet's hosts. Stop them yourself.")
		}
		return a.print(r, err, func() { a.printRestored(r, o.Drill) })
	}
	return cmd
}

func (a *app) printRestored(r backup.Restored, drill bool) {
	a.out.line(fmt.Sprintf("Fleet %s follows %s, with %s, from what %s had at %s (revision %d).", r.Fleet, plain(r.Former), count(r.Tickets, "ticket"), plain(r.Host), r.AsOf.Local().Format(time.DateTime), r.Revision))
	up := "muster up"
	if a.dataDir != "" {
		up += " --data-dir " + plain(a.dataDir)
	}
	if drill { // which is often beside the real host, and so cannot have its ports
		up += " --listen 127.0.0.1:7490 --http 127.0.0.1:0"
	}
	if a.out.line("  try: " + up); len(r.Others) > 0 && !drill {
		a.out.line("  then muster invite, and join again from: " + plain(strings.Join(r.Others, ", ")))
	}
	for _, name := range r.Unsealed {
		a.out.line("  then: muster secret set " + plain(name))
	}
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"muster/config"
	"muster/internal/api/client"
	"muster/internal/backup"
	"muster/internal/board"
	"muster/internal/daemon"
)

// saved is a backup that has been written and read back.
type saved struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
	backup.Manifest
	keys bool
}

func (a *app) backup() *cobra.Command {
	var noLogs bool
	cmd := &cobra.Command{
		Use: "backup FILE", Short: "Save the whole fleet to one file, while it runs",
		Long: `Save the whole fleet to one file, while it runs: every ticket, event, project and secret, the
archive, and this host's logs. The file holds the fleet's keys, so keep it as you would a password.
It replaces an earlier backup of that name only once it has been read back whole.`,
		Example: "  muster backup muster-$(date +%F).zip",
		RunE: a.calls(func(ctx context.Context, c *client.Client, args []string) error {
			done := a.notes.busy(func() string { return "backing up" })
			s, err := save(untilSignal(ctx), c, args[0], noLogs)
			done()
			if err == nil && !s.keys {
				a.note("It is not from a worker, so it cannot restore sealed secrets, or stop the old fleet.")
			}
			return answer(a, s, err, func() {
				a.out.line(fmt.Sprintf("Saved %s and %d archived, at revision %d, to %s (%s).", count(s.Tickets, "ticket"), s.Archived, s.Revision, plain(s.File), humanize.IBytes(uint64(s.Bytes))))
			})
		}),
	}
	cmd.Flags().BoolVar(&noLogs, "no-logs", false, "leave out this host's logs of runs")
	return cmd
}

func save(ctx context.Context, c *client.Client, path string, noLogs bool) (s saved, err error) {
	unwritable := func(err error) error {
		if _, worded := errors.AsType[*board.Error](err); worded || err == nil {
			return err
		}
		return board.Errorf(board.HostFault, "%s cannot be written, and is as it was: %v", path, err).Try("name a file on a disk with room")
	}
	if info, err := os.Stat(path); path == "-" || err == nil && (!info.Mode().IsRegular() || info.Size() > 0 && !backup.Resembles(path)) {
		return s, board.Errorf(board.Conflict, "%s is not a backup, so it is not replaced", path).Try("name a new file")
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return s, unwritable(err)
	}
	defer func() { _ = file.Cleanup() }()
	if err := c.Backup(ctx, file, noLogs); err != nil {
		return s, unwritable(err)
	}
	written, err := backup.Open(file.Name())
	if err != nil {
		return s, err
	}
	defer written.Close()
	if written.Missing > 0 { // which must not replace one that is whole
		lack := board.Errorf(board.HostFault, "no live worker has a good copy of %s of the archive, so the rest is saved as %s.incomplete", count(written.Missing, "volume"), path)
		return s, cmp.Or(unwritable(cmp.Or(file.Sync(), os.Rename(file.Name(), path+".incomplete"))), error(lack.Try("muster health")))
	}
	size, _ := file.Seek(0, io.SeekCurrent)
	return saved{path, size, written.Manifest, written.CAKey != nil}, unwritable(file.CloseAtomicallyReplace())
}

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
		return answer(a, r, err, func() { a.printRestored(r) })
	}
	return cmd
}

func (a *app) printRestored(r backup.Restored) {
	a.out.line(fmt.Sprintf("Fleet %s follows %s, with %s, from what %s had at %s (revision %d).", r.Fleet, plain(r.Former), count(r.Tickets, "ticket"), plain(r.Host), r.AsOf.Local().Format(time.DateTime), r.Revision))
	up := "muster up"
	if a.dataDir != "" {
		up += " --data-dir " + plain(a.dataDir)
	}
	if a.out.line("  try: " + up); len(r.Others) > 0 {
		a.out.line("  then muster invite, and join again from: " + plain(strings.Join(r.Others, ", ")))
	}
	for _, name := range r.Unsealed {
		a.out.line("  then: muster secret set " + plain(name))
	}
}

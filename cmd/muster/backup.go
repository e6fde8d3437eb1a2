package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"muster/internal/api/client"
	"muster/internal/backup"
	"muster/internal/board"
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
			return a.print(s, err, func() {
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

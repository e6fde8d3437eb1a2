package etcd

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"

	"muster/internal/ledger"
)

// Salvage returns every record that a stopped member has, with no majority to ask. It works on a copy, and changes nothing of the member's.
func Salvage(ctx context.Context, c Config, t Tenant) (ledger.Batch, error) {
	copied := c.Dir + ".salvage"
	defer os.RemoveAll(copied)
	if err := errors.Join(os.RemoveAll(copied), os.Mkdir(copied, 0o700), os.CopyFS(copied, os.DirFS(c.Dir))); err != nil {
		return ledger.Batch{}, err
	} else if err := commitAll(filepath.Join(copied, "member", "wal")); err != nil {
		return ledger.Batch{}, err
	}
	c.Dir, c.alone = copied, true
	site, err := Alone(c, t)
	if err != nil {
		return ledger.Batch{}, err
	}
	defer site.Close()
	revision, err := site.Sync(ctx)
	if err != nil {
		return ledger.Batch{}, err
	}
	return ledger.Read(ctx, site, revision)
}

// commitAll marks the whole of a log as committed. A follower hears that an entry is after it has been
// acknowledged, and etcd would drop the last ones. A log that ends in a torn write is left for etcd to repair.
func commitAll(dir string) error {
	snapshots, err := wal.ValidSnapshotEntries(zap.NewNop(), dir)
	if err != nil || len(snapshots) == 0 {
		return err
	}
	log, err := wal.Open(zap.NewNop(), dir, snapshots[len(snapshots)-1])
	if err != nil {
		return err
	}
	if _, state, entries, torn := log.ReadAll(); torn == nil && len(entries) > 0 {
		state.Commit = new(entries[len(entries)-1].GetIndex())
		err = log.Save(state, nil)
	}
	return errors.Join(err, log.Close())
}

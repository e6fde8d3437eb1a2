package cluster

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"muster/internal/ledger"
	"muster/internal/ledger/etcd"
	"muster/store"
)

// offline is a member that runs with no daemon around it.
func (id *Identity) offline(fatal func(error)) etcd.Config {
	return id.member(id.Ledger.Edition, time.Hour, slog.New(slog.DiscardHandler), fatal)
}

// Salvage returns every record in a stopped voter's copy of the ledger, or none if the host has no such copy.
func (id *Identity) Salvage(ctx context.Context, fatal func(error)) (ledger.Batch, error) {
	if c := id.offline(fatal); id.Ledger.Kind() == ledger.Embedded && etcd.Exists(c.Dir) {
		return etcd.Salvage(ctx, c, id.tenant(id.Ledger.Edition))
	}
	return ledger.Batch{}, nil
}

// NewSuccessor returns the first host of a fleet that replaces another, with new keys throughout. It is not stored yet.
func NewSuccessor(dir string) (*Identity, error) {
	id := newIdentity(dir)
	return id, id.invent()
}

// Seed gives a successor its ledger. The revision of the records says which edition that is.
func (id *Identity) Seed(ctx context.Context, whole ledger.Batch, fatal func(error)) error {
	id.Ledger.Edition = whole.Revision.Edition()
	c := id.offline(fatal)
	if err := os.RemoveAll(c.Dir); err != nil { // of a try that was cut short
		return err
	}
	site, err := etcd.Alone(c, id.tenant(id.Ledger.Edition))
	if err != nil {
		return err
	}
	defer site.Close()
	return site.Load(ctx, whole)
}

// KeepAside saves a host's identity and replica in a directory of their own, before it becomes another host.
// If it is to join a fleet, they go there, and so do its ledger and its archive.
func KeepAside(dataDir string, move bool) error {
	aside, err := os.MkdirTemp(dataDir, "former-"+time.Now().Format("2006-01-02-"))
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(dataDir)
	for _, entry := range slices.Backward(entries) { // so that the identity goes after the ledger and the replica
		from, to := filepath.Join(dataDir, entry.Name()), filepath.Join(aside, entry.Name())
		switch own := entry.Name() == IdentityFile || entry.Name() == store.File; {
		case err != nil:
		case move && (own || entry.Name() == store.ArchiveDir || strings.HasPrefix(entry.Name(), LedgerDir)):
			err = os.Rename(from, to)
		case own:
			err = os.Link(from, to)
		}
	}
	return err
}

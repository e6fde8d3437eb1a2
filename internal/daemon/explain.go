package daemon

import (
	"context"
	"errors"
	"path/filepath"

	"muster/config"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/recovery"
	"muster/store"
)

// explain words the end of the daemon for whoever started it.
func (d *daemon) explain(err error) error {
	dir := d.Settings.DataDir
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return nil
	case errors.Is(err, ledger.ErrDenied) && d.wasReady.Load():
		d.Log.Info(ledger.ErrDenied.Error())
		return nil // as asked, so that a service manager does not start it again
	case errors.Is(err, ledger.ErrDenied):
		return board.Errorf(board.Forbidden, "%v", ledger.ErrDenied).Try("muster up --join TOKEN, with an empty --data-dir")
	case errors.Is(err, recovery.ErrTwin):
		return board.Errorf(board.Conflict, "%v; one of the two has a copy of the other's data directory (here, %s)", err, dir).Try("give each host its own invitation and an empty --data-dir")
	case errors.Is(err, ledger.ErrRewound):
		return board.Errorf(board.HostFault, "%v", ledger.ErrRewound).Try("check this host's --ledger; muster recover keeps what only this host has, in a new fleet; or give that up by deleting " + filepath.Join(dir, store.File))
	}
	return explainDisk(err, dir)
}

// explainDisk words a failure that has no words yet, which is then most likely the disk's.
func explainDisk(err error, dir string) error {
	if err == nil || errors.As(err, new(*board.Error)) || errors.As(err, new(*config.Error)) {
		return err
	}
	return board.Errorf(board.HostFault, "%v", err).Try("check that " + dir + " can be written and that its disk has room, and try again")
}

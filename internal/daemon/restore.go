package daemon

import (
	"context"
	"path/filepath"

	"muster/internal/backup"
	"muster/internal/board"
)

// Restore makes an empty directory the first host of a backup's fleet. With no file it recovers the fleet from the host that is there.
func Restore(ctx context.Context, file string, o backup.Options) (done backup.Restored, err error) {
	if file != "" {
		if file, err = filepath.Abs(file); err != nil { // first, since the lock changes the working directory
			return done, err
		}
	}
	lock, err := lockDirectory(o.DataDir)
	if err != nil && board.AsError(err).Code == board.Conflict {
		hint := "muster restore FILE --data-dir NEW"
		if file == "" {
			hint = "stop it, and run this again"
		}
		return done, board.AsError(err).Try(hint)
	} else if err != nil {
		return done, explainDisk(err, o.DataDir)
	}
	defer lock.Close()
	if file == "" {
		done, err = backup.Recover(ctx, o)
	} else {
		done, err = backup.Restore(ctx, file, o)
	}
	return done, explainDisk(err, o.DataDir)
}

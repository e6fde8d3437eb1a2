package runner

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"muster/internal/runner/checkpoint"
	"muster/internal/runner/driver"
	"muster/internal/runner/repo"
	"muster/store"
)

// Janitor keeps a host's trees and checkpoints within bounds.
// It removes nothing that holds work until that work is in a bundle.
type Janitor struct {
	Options
	Shelf *checkpoint.Shelf
}

// Run tidies until ctx ends.
func (j *Janitor) Run(ctx context.Context) error {
	for {
		changed := j.Store.HostsChanged()
		if err := errors.Join(j.sweepTrees(ctx), j.sweepCheckpoints(), j.sweepCaches()); err != nil && ctx.Err() == nil {
			j.Log.Warn("some work could not be salvaged, so it stays where it is", "cause", err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		case <-time.After(min(time.Minute, max(time.Second, j.Settings.KeepTrees))):
		}
	}
}

func (j *Janitor) path(parts ...string) string {
	return filepath.Join(append([]string{j.Settings.DataDir}, parts...)...)
}

type leftTree struct {
	name string
	used time.Time
	size int64
}

// sweepTrees removes the trees of runs that have ended, the oldest first: all that are past their time, and more while space is short.
func (j *Janitor) sweepTrees(ctx context.Context) (err error) {
	entries, _ := os.ReadDir(j.path(driver.Trees)) // first: a run is recorded before it makes its tree
	runs := j.Store.Runs()
	var (
		trees []leftTree
		total int64
	)
	for _, entry := range entries {
		if !slices.ContainsFunc(runs, func(r store.Run) bool { return r.Name == entry.Name() }) {
			t := measure(j.path(driver.Trees, entry.Name()))
			trees, total = append(trees, t), total+t.size
		}
	}
	slices.SortFunc(trees, func(a, b leftTree) int { return a.used.Compare(b.used) })
	for _, t := range trees {
		if time.Since(t.used) < j.Settings.KeepTrees && total <= j.Settings.TreeSpace && FreeSpace(j.Settings.DataDir) >= j.Settings.FreeSpace {
			break
		} else if failure := j.remove(ctx, t.name); failure != nil {
			err = errors.Join(err, failure)
		} else {
			total -= t.size
		}
	}
	return err
}

func measure(dir string) leftTree {
	t := leftTree{name: filepath.Base(dir)}
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				if t.size += info.Size(); info.ModTime().After(t.used) && info.ModTime().Before(time.Now()) {
					t.used = info.ModTime()
				}
			}
		}
		return nil
	})
	return t
}

// remove salvages a tree's commits, changes and untracked files, and then removes it.
func (j *Janitor) remove(ctx context.Context, name string) error {
	dir := j.path(driver.Trees, name, "repo")
	if _, err := os.Stat(dir); err == nil {
		policy := j.policy()
		policy.Read = []string{j.path(driver.Clones)}
		tree := repo.OpenTree(dir, policy)
		state, err := tree.State(ctx)
		if err == nil {
			err = j.salvage(name, func(to io.Writer) error { return tree.Bundle(ctx, state, true, to) })
		}
		if err != nil {
			return &fs.PathError{Op: "salvage", Path: dir, Err: err}
		}
	}
	return driver.RemoveAll(filepath.Dir(dir))
}

func (j *Janitor) salvage(name string, write func(io.Writer) error) error {
	dir := j.path(driver.Salvage)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, name+".bundle")
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if err = write(file); err == nil {
		err = file.CloseAtomicallyReplace()
	}
	if err == nil {
		j.Log.Info("salvaged a run's work", "bundle", path)
	}
	return err
}

// sweepCheckpoints drops those of finished tickets.
func (j *Janitor) sweepCheckpoints() (err error) {
	entries, _ := os.ReadDir(j.Shelf.Dir)
	for _, entry := range entries {
		t := j.Store.Lookup(j.Shelf.Mark(entry.Name()).Ticket)
		if t != nil && t.Status.Finished() && !strings.HasPrefix(entry.Name(), ".") && time.Since(t.Since) >= j.Settings.KeepTrees {
			err = errors.Join(err, j.Shelf.Drop(t, entry.Name()))
		}
	}
	return err
}

// sweepCaches empties the agents' caches once space is so short that no run starts, and none is left.
func (j *Janitor) sweepCaches() error {
	if len(j.Store.Runs()) > 0 || FreeSpace(j.Settings.DataDir) >= j.Settings.FreeSpace {
		return nil
	}
	return driver.RemoveAll(j.path(driver.Caches))
}

// FreeSpace returns how many bytes are free on a directory's disk.
func FreeSpace(dir string) int64 {
	var fs syscall.Statfs_t
	_ = syscall.Statfs(dir, &fs) // the directory is locked, so it is there
	return int64(fs.Bavail * uint64(fs.Bsize))
}

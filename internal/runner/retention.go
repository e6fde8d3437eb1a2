package runner

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"muster/internal/board"
	"muster/internal/runner/driver"
	"muster/store"
)

// Retain deletes what the runs of pruned tickets left on this host, and keeps its logs within their space, until ctx ends.
func (j *Janitor) Retain(ctx context.Context) error {
	for pruned := -1; ; {
		changed, logs := j.Store.Changed(), 0
		if j.Store.Contact().InTouch {
			if now := j.Store.PrunedVolumes(); now != pruned && now > 0 {
				pruned = now
				j.dropPruned()
			}
			logs = j.capLogs()
		} else {
			changed = j.Node.Changed()
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second + time.Duration(logs)*time.Millisecond/4): // so that no number of files takes much of a core
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		}
	}
}

// ticketOf returns the ticket that a run's file is named for, or 0.
func ticketOf(file os.DirEntry) board.Key {
	name, _, _ := strings.Cut(file.Name(), ".")
	key, _ := board.ParseKey(name)
	return key
}

func (j *Janitor) dropPruned() {
	for _, dir := range []string{LogsDir, workDir, driver.Salvage} {
		files, _ := os.ReadDir(j.path(dir))
		for _, file := range files {
			if where, _ := j.Store.Where(ticketOf(file)); where == store.Pruned {
				_ = driver.RemoveAll(j.path(dir, file.Name())) // or else the next pass does
			}
		}
	}
}

// capLogs returns how many logs are left.
func (j *Janitor) capLogs() (left int) {
	const block = 4096 // the least that a file takes
	files, _ := os.ReadDir(j.path(LogsDir))
	var logs []os.FileInfo
	for _, file := range files {
		if info, err := file.Info(); err == nil && ticketOf(file) != 0 && j.Store.OpenTicket(ticketOf(file)) == nil {
			logs = append(logs, info)
		}
	}
	slices.SortFunc(logs, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	room, left := j.Settings.LogSpace, len(files)
	for _, log := range logs {
		if room -= (log.Size() + block - 1) / block * block; room < 0 {
			_ = os.Remove(j.path(LogsDir, log.Name()))
			left--
		}
	}
	return left
}

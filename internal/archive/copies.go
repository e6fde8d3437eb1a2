package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
)

const (
	copyLimit = time.Minute
	// unlisted is how long a file may wait for the commit that lists it.
	unlisted = 10 * time.Minute
)

// Serve answers the hosts that bring a volume, or want one.
func (a *Archivist) Serve(mux *http.ServeMux) {
	a.Node.Answer(mux, "GET archive/{sum}", ownership.Monitor, func(r *http.Request) ([]byte, error) { return a.Store.Shelf.Get(r.PathValue("sum")) })
	a.Node.Answer(mux, "PUT archive", ownership.Developer, func(r *http.Request) ([]byte, error) {
		file, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		return nil, a.Store.Shelf.Put(file)
	})
}

// spread stores a volume here and on another worker. Where this host's disk is the ledger's only copy, it may be the volume's too.
func (a *Archivist) spread(ctx context.Context, v *ledger.Volume, file []byte) error {
	if err := a.Store.Shelf.Put(file); err != nil {
		return err
	}
	err := errors.New("no other worker is up")
	for _, worker := range a.Node.Others(v.Sum) {
		if _, err = a.Node.Ask(ctx, copyLimit, worker, "PUT archive", file); err == nil {
			return nil
		}
	}
	if alone := a.Node.Class == ownership.Worker && a.Node.View().Raw.Len() == 1; alone || a.Node.Ledger.Kind() == ledger.Embedded && len(a.Node.Voters()) == 0 {
		return nil
	}
	_ = os.Remove(a.Store.Shelf.Path(v.Sum))
	return board.Errorf(board.Unreachable, "a volume needs a second copy: %v", err).Try("muster hosts")
}

// Missing lists the volumes that this host has no copy of.
func (a *Archivist) Missing() []*ledger.Volume {
	return slices.DeleteFunc(slices.Clone(a.Store.Volumes()), func(v *ledger.Volume) bool { return !a.Store.Shelf.Lacks(v) })
}

// Copy makes this host's files match the ledger's list of volumes, until ctx ends.
func (a *Archivist) Copy(ctx context.Context) error {
	for had := a.Store.Volumes(); ctx.Err() == nil; {
		changed, volumes, next := a.Store.HostsChanged(), a.Store.Volumes(), time.Minute
		if len(volumes) > 0 { // so that rot is found while another host has a good copy
			_, _ = a.Store.Shelf.Get(volumes[rand.N(len(volumes))].Sum)
		}
		if a.Fetch(ctx) != nil {
			next = 5 * time.Second
		}
		if a.Store.Contact().InTouch {
			a.discard(had, volumes)
			had = volumes
		}
		ledger.Sleep(ctx, time.Second)
		ledger.Wait(ctx, changed, next)
	}
	return ctx.Err()
}

// Fetch copies the volumes that this host lacks from other workers.
func (a *Archivist) Fetch(ctx context.Context) (err error) {
	for _, v := range a.Missing() {
		for _, worker := range a.Node.Others(v.Sum) {
			if file, err := a.Node.Ask(ctx, copyLimit, worker, "GET archive/"+v.Sum, nil); err == nil && a.Store.Shelf.Put(file) == nil && !a.Store.Shelf.Lacks(v) {
				break
			}
		}
		if a.Store.Shelf.Lacks(v) {
			err = fmt.Errorf("no live worker has volume %d of the archive", v.Number)
		}
	}
	return err
}

// discard removes the files of volumes that have been pruned, or were never listed.
func (a *Archivist) discard(had, volumes []*ledger.Volume) {
	pruned := map[string]bool{}
	for _, v := range had {
		pruned[v.Sum] = true
	}
	for _, v := range volumes {
		pruned[v.Sum] = false
	}
	files, _ := os.ReadDir(a.Store.Shelf.Dir)
	for _, file := range files {
		sum, _, _ := strings.Cut(file.Name(), ".")
		gone, known := pruned[sum]
		if !known {
			info, err := file.Info()
			gone = err == nil && time.Since(info.ModTime()) > unlisted
		}
		if gone {
			_ = os.Remove(filepath.Join(a.Store.Shelf.Dir, file.Name()))
		}
	}
}

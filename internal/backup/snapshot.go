package backup

import (
	"archive/zip"
	"bufio"
	"cmp"
	"encoding/gob"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/ledger"
	"muster/internal/runner"
	"muster/store"
)

// Snapshot is a host's replica as of one revision.
type Snapshot struct {
	source
	dir     string
	records *os.File
	volumes []string // their files
}

// Take copies the replica. The caller must Close the copy.
func Take(n *cluster.Node, s *store.Store, dataDir string) (*Snapshot, error) {
	records, err := os.CreateTemp(dataDir, ".backup-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(records.Name()) // so that no crash leaves it behind
	snap := &Snapshot{dir: dataDir, records: records}
	snap.source = source{
		Format: format, Version: config.Version(), Fleet: n.Fleet(), Host: n.Name, AsOf: s.Contact().Last,
		CA: n.CA, CAKey: n.CAKey, Formers: n.Formers,
	}
	buffer := bufio.NewWriter(records)
	encoder := gob.NewEncoder(buffer)
	snap.Revision, err = s.Dump(func(e ledger.Entry) error {
		switch kind, _ := ledger.Split(e.Key); kind {
		case ledger.TicketKind:
			snap.Tickets++
		case ledger.VolumeKind:
			if v, _ := ledger.Decode[ledger.Volume](e.Value); v == nil || s.Shelf.Lacks(v) {
				snap.Missing++
			} else {
				snap.Archived, snap.volumes = snap.Archived+v.Count(), append(snap.volumes, s.Shelf.Path(v.Sum))
			}
		}
		return encoder.Encode(e)
	})
	if err = cmp.Or(err, buffer.Flush()); err != nil {
		snap.Close()
		return nil, err
	}
	return snap, nil
}

// Close gives back the room that the copy takes.
func (s *Snapshot) Close() { _ = s.records.Close() }

// Write writes the backup, with or without this host's logs.
func (s *Snapshot) Write(to io.Writer, logs bool) error {
	z := zip.NewWriter(to)
	add := func(name string, from io.Reader, at time.Time) error {
		w, err := z.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: at})
		if err == nil {
			_, err = io.Copy(w, from)
		}
		return err
	}
	manifest, err := z.Create(manifestFile)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(manifest).Encode(s.source); err != nil {
		return err
	}
	if err := add(recordsFile, io.NewSectionReader(s.records, 0, 1<<62), s.AsOf); err != nil {
		return err
	}
	files := s.volumes
	if logs {
		entries, _ := os.ReadDir(filepath.Join(s.dir, runner.LogsDir))
		for _, entry := range entries {
			files = append(files, filepath.Join(s.dir, runner.LogsDir, entry.Name()))
		}
	}
	for _, name := range files {
		file, err := os.Open(name)
		if errors.Is(err, fs.ErrNotExist) { // it has just been pruned
			continue
		} else if err != nil {
			return err
		}
		if info, failure := file.Stat(); failure == nil && info.Mode().IsRegular() {
			err = add(path.Join(filepath.Base(filepath.Dir(name)), info.Name()), io.LimitReader(file, info.Size()), info.ModTime())
		}
		_ = file.Close()
		if err != nil {
			return err
		}
	}
	return z.Close()
}

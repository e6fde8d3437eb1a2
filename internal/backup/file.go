// Package backup writes a fleet to one file, and starts a new epoch of it from such a file or from a survivor's own data.
package backup

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/runner"
	"muster/store"
)

// A backup is a zip of these two, and of the archive and the logs as a data directory has them.
const (
	format       = 1
	manifestFile = "muster-backup.json"
	recordsFile  = "records.gob"
)

// Manifest says what a backup is of.
type Manifest struct {
	Format   int             `json:"format"`
	Version  string          `json:"version"`
	Fleet    string          `json:"fleet"`
	Host     string          `json:"host"`
	Revision ledger.Revision `json:"revision"`
	AsOf     time.Time       `json:"as_of"` // when the ledger last confirmed it
	Tickets  int             `json:"tickets"`
	Archived int             `json:"archived"`
	Missing  int             `json:"missing_volumes"` // of the archive, which its host had no copy of
}

// source is a manifest with the fleet's CA, whose key opens its secrets and stops its hosts.
type source struct {
	Manifest
	CA      []byte             `json:"ca"`
	CAKey   ed25519.PrivateKey `json:"ca_key"`
	Formers []cluster.Former   `json:"formers,omitempty"` // that its host was still calling on
}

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
	snap.source = source{Manifest{Format: format, Version: config.Version(), Fleet: n.Fleet(), Host: n.Name, AsOf: s.Contact().Last}, n.CA, n.CAKey, n.Formers}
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
	add := func(name string, method uint16, from io.Reader, at time.Time) error {
		w, err := z.CreateHeader(&zip.FileHeader{Name: name, Method: method, Modified: at})
		if err == nil {
			_, err = io.Copy(w, from)
		}
		return err
	}
	manifest, err := z.Create(manifestFile)
	if err != nil {
		return err
	} else if err := cmp.Or(json.NewEncoder(manifest).Encode(s.source), add(recordsFile, zip.Deflate, io.NewSectionReader(s.records, 0, 1<<62), s.AsOf)); err != nil {
		return err
	}
	files := s.volumes
	if entries, _ := os.ReadDir(filepath.Join(s.dir, runner.LogsDir)); logs {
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
			err = add(path.Join(filepath.Base(filepath.Dir(name)), info.Name()), zip.Deflate, io.LimitReader(file, info.Size()), info.ModTime())
		}
		if _ = file.Close(); err != nil {
			return err
		}
	}
	return z.Close()
}

// File is a backup, opened.
type File struct {
	source
	zip *zip.ReadCloser
}

func unreadable(name string, cause error) error {
	if errors.Is(cause, zip.ErrFormat) {
		cause = errors.New("it is cut short, or is not one")
	}
	return board.Errorf(board.ValidationFailed, "the backup %s cannot be used: %v", name, cause).Try("name a file that muster backup has made")
}

// Open reads all of a backup, so that damage shows before anything relies on it. The caller must Close it.
func Open(name string) (*File, error) {
	z, err := zip.OpenReader(name)
	if err != nil {
		return nil, unreadable(name, err)
	}
	f := &File{zip: z}
	if err := f.check(); err != nil {
		f.Close()
		return nil, unreadable(name, err)
	}
	return f, nil
}

// Resembles reports whether a file starts as a backup does, whole or not.
func Resembles(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 80))
	return bytes.Contains(start, []byte(manifestFile))
}

func (f *File) check() error {
	manifest, err := fs.ReadFile(f.zip, manifestFile)
	if err != nil || json.Unmarshal(manifest, &f.source) != nil || f.Format == 0 {
		return cmp.Or(errors.Unwrap(err), zip.ErrFormat)
	} else if f.Format != format {
		return fmt.Errorf("Muster %.60s made it, in a format that this version does not read", f.Version) //nolint:staticcheck // a name
	}
	for _, entry := range f.zip.File {
		sum := sha256.New()
		if err := copyOut(entry, sum); err != nil {
			return fmt.Errorf("%.80q is damaged: %w", entry.Name, err)
		} else if dir, name := path.Split(entry.Name); dir == store.ArchiveDir+"/" && !strings.HasPrefix(name, fmt.Sprintf("%x.", sum.Sum(nil))) {
			return fmt.Errorf("%.90q was damaged before it was saved", entry.Name)
		}
	}
	return nil
}

func copyOut(entry *zip.File, to io.Writer) error {
	from, err := entry.Open()
	if err != nil {
		return err
	}
	defer from.Close()
	_, err = io.Copy(to, from)
	return err
}

// Close closes the file.
func (f *File) Close() { _ = f.zip.Close() }

func (f *File) records() (ledger.Batch, error) {
	whole := ledger.Batch{Whole: true, Revision: f.Revision}
	from, err := f.zip.Open(recordsFile)
	if err != nil {
		return whole, err
	}
	defer func() { _ = from.Close() }()
	for decoder := gob.NewDecoder(from); ; {
		var e ledger.Entry
		if err := decoder.Decode(&e); errors.Is(err, io.EOF) {
			return whole, nil
		} else if err != nil {
			return whole, err
		}
		whole.Entries = append(whole.Entries, e)
	}
}

// unpack puts the volumes and the logs in a data directory.
func (f *File) unpack(dataDir string) error {
	for _, entry := range f.zip.File {
		dir, name := path.Split(entry.Name)
		if dir != store.ArchiveDir+"/" && dir != runner.LogsDir+"/" || !filepath.IsLocal(name) {
			continue
		} else if err := os.MkdirAll(filepath.Join(dataDir, dir), 0o700); err != nil {
			return err
		}
		to, err := os.OpenFile(filepath.Join(dataDir, dir, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		if err = copyOut(entry, to); err == nil && dir != runner.LogsDir+"/" {
			err = to.Sync()
		}
		if err = cmp.Or(err, to.Close(), os.Chtimes(to.Name(), entry.Modified, entry.Modified)); err != nil {
			return err
		}
	}
	return nil
}

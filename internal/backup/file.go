// Package backup writes a fleet to one file, and starts a new epoch of it from such a file or from a survivor's own data.
package backup

import (
	"archive/zip"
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

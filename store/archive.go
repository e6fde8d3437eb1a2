package store

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"weak"

	"github.com/google/renameio/v2"

	"muster/internal/board"
	"muster/internal/ledger"
)

// ArchiveDir holds the volumes, beside the store's file.
const ArchiveDir = "archive"

// volumeHeader is the first line of a volume. Each line after it is one [Archived].
const volumeHeader = `{"format":1}` + "\n"

// Archived is a finished ticket with all of its history.
type Archived struct {
	Key    board.Key     `json:"key"` // first, so that a line is found without being decoded
	Ticket *board.Ticket `json:"ticket"`
	Events []Event       `json:"events"`
}

// Pack returns a volume's file and its record, which has no number yet. The lines are of [Archived] tickets, in order.
func Pack(tickets []*board.Ticket, lines []byte) (*ledger.Volume, []byte) {
	var file bytes.Buffer
	packer := gzip.NewWriter(&file)
	_, _ = packer.Write(append([]byte(volumeHeader), lines...)) // into memory
	_ = packer.Close()
	v := &ledger.Volume{Sum: sumOf(file.Bytes()), Size: int64(file.Len())}
	for _, t := range tickets {
		if v.Add(t.Key); t.Updated.After(v.Newest) {
			v.Newest = t.Updated
		}
	}
	return v, file.Bytes()
}

func sumOf(file []byte) string { return fmt.Sprintf("%x", sha256.Sum256(file)) }

// Shelf holds the files of volumes, each named for its sum.
type Shelf struct {
	Dir string

	mu   sync.Mutex
	last weak.Pointer[opened] // neighbours are mostly read together
}

type opened struct {
	sum   string
	lines map[board.Key][]byte
}

// Path is where a volume's file is kept.
func (s *Shelf) Path(sum string) string { return filepath.Join(s.Dir, filepath.Base(sum)+".jsonl.gz") }

// Put flushes a volume's file to disk.
func (s *Shelf) Put(file []byte) error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(s.Path(sumOf(file)), file, 0o600, renameio.WithTempDir(s.Dir))
}

// Get returns a volume's file. One that is damaged is set aside, so that it is copied again.
func (s *Shelf) Get(sum string) ([]byte, error) {
	file, err := os.ReadFile(s.Path(sum))
	if err == nil && sumOf(file) != sum {
		return nil, cmp.Or(os.Rename(s.Path(sum), s.Path(sum)+".damaged"), errors.New("it was damaged"))
	}
	return file, err
}

// Lacks reports whether a volume's file is missing.
func (s *Shelf) Lacks(v *ledger.Volume) bool {
	_, err := os.Stat(s.Path(v.Sum))
	return errors.Is(err, fs.ErrNotExist)
}

// Lines returns the JSON of each ticket in a volume.
func (s *Shelf) Lines(v *ledger.Volume) (map[board.Key][]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := s.last.Value(); last != nil && last.sum == v.Sum {
		return last.lines, nil
	}
	text, err := s.unpack(v.Sum)
	if err != nil {
		return nil, board.Errorf(board.HostFault, "this host has no good copy of volume %d of the archive: %v", v.Number, err).
			Try("it copies one from any live worker; or ask another host")
	}
	o := &opened{v.Sum, map[board.Key][]byte{}}
	for line := range bytes.Lines(text) {
		name, _, _ := bytes.Cut(bytes.TrimPrefix(line, []byte(`{"key":"`)), []byte(`"`))
		key, _ := board.ParseKey(string(name))
		o.lines[key] = line
	}
	s.last = weak.Make(o)
	return o.lines, nil
}

func (s *Shelf) unpack(sum string) ([]byte, error) {
	file, err := s.Get(sum)
	if err != nil {
		return nil, err
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(unpacker)
	if text, known := bytes.CutPrefix(text, []byte(volumeHeader)); known {
		return text, err
	}
	return nil, errors.New("it is not in a format that this version of Muster reads")
}

func (v *view) takeVolume(e ledger.Entry) error {
	v.volumes = slices.DeleteFunc(slices.Clone(v.volumes), func(old *ledger.Volume) bool { return string(old.Key()) == e.Key })
	clear(v.finished)
	return takeOne(e, func(volume *ledger.Volume) {
		at, _ := slices.BinarySearchFunc(v.volumes, volume.Number, func(old *ledger.Volume, n int) int { return old.Number - n })
		v.volumes = slices.Insert(v.volumes, at, volume)
	})
}

// Volumes lists the archive's volumes, oldest first.
func (s *Store) Volumes() []*ledger.Volume {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.volumes
}

// PrunedVolumes counts the volumes that have been pruned.
func (s *Store) PrunedVolumes() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.archive.Volumes - len(s.volumes)
}

// Archive says how far finished work has left the ledger.
func (s *Store) Archive() ledger.Archive {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.archive
}

// Whereabouts says where a ticket is kept.
type Whereabouts int

// The whereabouts.
const (
	Unknown Whereabouts = iota // it has not been filed, as far as this host knows
	InLedger
	InArchive
	Pruned
)

// Where says where a ticket is kept, and the last volume that has it, if any does.
func (s *Store) Where(key board.Key) (Whereabouts, *ledger.Volume) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if e, err := s.entry(string(ledger.TicketKey(key))); err != nil || key == 0 || key > s.last || s.hides(key) {
		return Unknown, nil
	} else if e.Value != nil {
		return InLedger, s.volumeOf(key)
	} else if v := s.volumeOf(key); v != nil {
		return InArchive, v
	}
	return Pruned, nil
}

func (v *view) volumeOf(key board.Key) *ledger.Volume {
	for _, volume := range slices.Backward(v.volumes) {
		if volume.Has(key) {
			return volume
		}
	}
	return nil
}

// archived returns a ticket as its last volume has it, or the zero value. The caller holds the lock.
func (s *Store) archived(key board.Key) (a Archived, err error) {
	v := s.volumeOf(key)
	if v == nil {
		return a, nil
	}
	lines, err := s.Shelf.Lines(v)
	if err != nil {
		return a, err
	}
	return a, json.Unmarshal(lines[key], &a)
}

// record is entry with the archive beneath it. An archived ticket has a value, and no version.
func (s *Store) record(key string) (ledger.Entry, error) {
	e, err := s.entry(key)
	if kind, _ := ledger.Split(key); err != nil || e.Value != nil || kind != ledger.TicketKind {
		return e, err
	}
	a, err := s.archived(ledger.TicketAt(key))
	if a.Ticket != nil {
		e.Value = ledger.Encode(a.Ticket)
	}
	return e, err
}

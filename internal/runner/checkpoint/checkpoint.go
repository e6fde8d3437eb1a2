// Package checkpoint keeps a run's uncommitted work and its conversation on a second host, so
// that its successor can go on from there. None of it goes to the project's remote.
package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/renameio/v2"

	"muster/internal/board"
	"muster/ownership"
)

const (
	// MaxBytes limits one checkpoint. Work that is larger stays on its host.
	MaxBytes = 128 << 20
	format   = 1
)

// Mark says whose checkpoint it is, and how new.
type Mark struct {
	Format   int
	Ticket   board.Key `json:",omitzero"` // which it is where there is none
	ID       string
	Fence    ownership.Fence
	Sequence int
}

// Compare orders marks by fence, and then by sequence.
func (m Mark) Compare(n Mark) int {
	return cmp.Or(cmp.Compare(m.Fence.Epoch, n.Fence.Epoch), cmp.Compare(m.Fence.Generation, n.Fence.Generation), cmp.Compare(m.Sequence, n.Sequence))
}

// Checkpoint is a run at one moment.
type Checkpoint struct {
	Round   board.Round
	Pushed  string // where the ticket's branch was. Once it has moved, the bundle is out of date
	Merging string // the base whose conflicts were being resolved, if any
	Bundle  []byte
	Files   map[string][]byte // of the conversation, by their paths in the agent's home
}

// Encode returns a checkpoint as it is stored and sent: its mark, and then itself.
func Encode(m Mark, c *Checkpoint) []byte {
	var data bytes.Buffer
	m.Format = format
	encoder := gob.NewEncoder(&data)
	_, _ = encoder.Encode(m), encoder.Encode(c) // nothing in them can fail
	return data.Bytes()
}

// Decode reads a checkpoint, or with nil only its mark.
func Decode(r io.Reader, c *Checkpoint) (m Mark, err error) {
	decoder := gob.NewDecoder(r)
	switch err = decoder.Decode(&m); {
	case err == nil && (m.Format != format || !filepath.IsLocal(m.ID) || filepath.Base(m.ID) != m.ID):
		err = errors.New("the checkpoint is not in a format that this version of Muster reads")
	case err == nil && c != nil:
		err = decoder.Decode(c)
	}
	return m, err
}

// Shelf holds the newest checkpoint that this host has of each ticket.
type Shelf struct {
	Dir, Salvage string
	mu           sync.Mutex
}

// Path is where a ticket's checkpoint is kept.
func (s *Shelf) Path(id string) string { return filepath.Join(s.Dir, filepath.Base(id)) }

// Mark returns the mark of a ticket's checkpoint, which is zero if there is none that can be read.
func (s *Shelf) Mark(id string) Mark {
	file, err := os.Open(s.Path(id))
	if err != nil {
		return Mark{}
	}
	defer file.Close()
	if m, err := Decode(file, nil); err == nil {
		return m
	}
	return Mark{}
}

// Put flushes a checkpoint to disk, unless a newer one is there.
func (s *Shelf) Put(t *board.Ticket, m Mark, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.Mark(m.ID); old.Compare(m) >= 0 {
		return nil
	} else if old.Fence != m.Fence {
		if err := s.salvage(t, old); err != nil {
			return err
		}
	}
	return write(s.Path(m.ID), data)
}

// Drop removes a ticket's checkpoint.
func (s *Shelf) Drop(t *board.Ticket, id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.salvage(t, s.Mark(id)); err != nil {
		return err
	}
	return os.Remove(s.Path(id))
}

// salvage keeps the work in a checkpoint, unless its run went on to push everything. A later
// run need not have had it: this host may have been away when that one asked.
func (s *Shelf) salvage(t *board.Ticket, m Mark) error {
	pushed := func(r board.Run) bool { return r.Generation == m.Fence.Generation && r.Outcome == board.Succeeded }
	if m.ID == "" || m.ID == t.ID && slices.ContainsFunc(t.Runs, pushed) {
		return nil
	}
	var c Checkpoint
	data, err := s.Get(m.ID)
	if err != nil {
		return err
	} else if _, err = Decode(bytes.NewReader(data), &c); err != nil { // what cannot be read is kept whole
		c.Bundle = data
	}
	return write(filepath.Join(s.Salvage, fmt.Sprintf("%s.checkpoint.%d.%s.bundle", m.Ticket, m.Fence.Generation, m.ID)), c.Bundle)
}

func write(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// Get returns a ticket's checkpoint, or nil.
func (s *Shelf) Get(id string) ([]byte, error) {
	data, err := os.ReadFile(s.Path(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

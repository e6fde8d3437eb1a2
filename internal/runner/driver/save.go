package driver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"muster/internal/runner/checkpoint"
	"muster/internal/runner/repo"
	"muster/internal/runner/secret"
)

// saver checkpoints a run's tree and its agent's conversations.
type saver struct {
	*driver
	tree *repo.Tree

	mu       sync.Mutex
	pushed   repo.Commit
	merging  repo.Commit
	sequence int
	last     checkpoint.Checkpoint // with no bundle
	state    repo.State            // of that one
	seen     repo.State            // at the last try, which may have failed
	failing  bool
}

// hide adds to what is masked. Masks is read while checkpoints are made.
func (d *driver) hide(values secret.Values) {
	d.log.Hide(values)
	d.masking.Lock()
	defer d.masking.Unlock()
	d.Masks = append(d.Masks, values...)
}

// newest returns the checkpoint that the run should go on from, or nil.
func (d *driver) newest(ctx context.Context) (*checkpoint.Checkpoint, error) {
	if d.Ticket.Progress == nil {
		return nil, nil
	}
	data, err := d.desk.call(ctx, http.MethodGet, CheckpointPath, nil)
	if err != nil || len(data) == 0 {
		return nil, err
	}
	var c checkpoint.Checkpoint
	if m, err := checkpoint.Decode(bytes.NewReader(data), &c); err != nil {
		d.say("its checkpoint cannot be read, so it goes on from the last push: %v", err)
	} else if m.Fence.Generation >= d.Ticket.Progress.Generation {
		return &c, nil
	}
	return nil, nil
}

func (d *driver) restoreHome(files map[string][]byte) error {
	home := filepath.Join(d.dir, "home")
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for name, data := range files {
		err = errors.Join(err, root.MkdirAll(path.Dir(name), 0o700), root.WriteFile(name, data, 0o600))
	}
	return err
}

// conversations reads the files of an agent's home that resume its conversations. It takes the
// latest that fit beside the work, so that no amount of talk keeps the work from being saved.
func (s *saver) conversations() map[string][]byte {
	files := map[string][]byte{}
	root, err := os.OpenRoot(filepath.Join(s.dir, "home"))
	if err != nil {
		return files
	}
	defer func() { _ = root.Close() }()
	s.masking.Lock()
	masks := s.Masks
	s.masking.Unlock()
	found := map[string]fs.FileInfo{}
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		transcript := path.Ext(name) == ".jsonl" && (strings.HasPrefix(name, "claude/projects/") || strings.HasPrefix(name, "codex/sessions/"))
		if err != nil || !entry.Type().IsRegular() || !transcript && path.Ext(name) != ".session" {
			return nil //nolint:nilerr // what cannot be read is left out
		}
		if info, err := entry.Info(); err == nil {
			found[name] = info
		}
		return nil
	})
	const spare, framing = 1 << 20, 32 // for files that grow meanwhile, and for the encoding of each
	room := int64(checkpoint.MaxBytes/2 - spare)
	for _, name := range slices.SortedFunc(maps.Keys(found), func(a, b string) int {
		return cmp.Or(found[b].ModTime().Compare(found[a].ModTime()), cmp.Compare(a, b))
	}) {
		if size := found[name].Size() + int64(len(name)) + framing; size <= room {
			data, _ := root.ReadFile(name)
			files[name], room = masks.Mask(data), room-size
		}
	}
	return files
}

// save makes a checkpoint, if anything has changed since the last.
func (s *saver) save(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	state, err := s.tree.State(ctx)
	c := checkpoint.Checkpoint{Round: s.Ticket.Round, Pushed: string(s.pushed), Merging: string(s.merging), Files: s.conversations()}
	if err != nil || state == s.state && c.Pushed == s.last.Pushed && maps.EqualFunc(c.Files, s.last.Files, bytes.Equal) {
		return err
	} else if state != s.seen {
		s.seen = state
		s.pulse.beat()
	}
	bundle := bounded{room: checkpoint.MaxBytes / 2}
	if err := s.tree.Bundle(ctx, state, false, &bundle); bundle.room < 0 {
		return fmt.Errorf("the work is over %d MiB; have git ignore what is built", checkpoint.MaxBytes>>21)
	} else if err != nil {
		return err
	}
	s.sequence++
	c.Bundle = bundle.data
	mark := checkpoint.Mark{Ticket: s.Ticket.Key, ID: s.Ticket.ID, Fence: s.Ticket.Fence, Sequence: s.sequence}
	host, err := s.desk.call(ctx, http.MethodPut, CheckpointPath, checkpoint.Encode(mark, &c))
	if err == nil && len(host) > 0 && state != s.state {
		s.say("checkpoint %d is on %s", s.sequence, host)
	}
	if c.Bundle = nil; err == nil {
		s.state, s.last = state, c
	}
	return err
}

// try is save for a run that goes on regardless. It says so once.
func (s *saver) try(ctx context.Context) {
	err := s.save(ctx)
	if err != nil && !s.failing && ctx.Err() == nil {
		s.say("no checkpoint could be made, so the latest edits are only on this host: %v", err)
	}
	s.failing = err != nil
}

// during saves now and then for as long as some work lasts.
func (s *saver) during(ctx context.Context, work func() error) error {
	ctx, stop := context.WithCancel(ctx)
	var saving sync.WaitGroup
	defer saving.Wait()
	defer stop()
	saving.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(s.CheckpointEvery):
				s.try(ctx)
			}
		}
	})
	return work()
}

// bounded is a buffer that refuses more than it has room for.
type bounded struct {
	data []byte
	room int
}

func (b *bounded) Write(p []byte) (int, error) {
	if b.room -= len(p); b.room < 0 {
		return 0, errors.New("too large")
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

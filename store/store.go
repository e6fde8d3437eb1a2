// Package store is one host's own state: its replica of the ledger, the
// fleet's events, its runs, and what it remembers of its peers.
//
// What the fleet is working on is kept in memory. Everything is written to one
// bbolt file a moment later, and finished tickets are read back from there.
package store

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"

	"muster/internal/ledger"
)

// File is the name of a host's store, within its data directory.
const File = "muster.db"

// Options configure a Store.
type Options struct {
	Path string
	// Silence is how long the ledger may go unconfirmed before it counts as away.
	Silence time.Duration
	Log     *slog.Logger
}

// Store is safe for concurrent use. The records that it returns are shared,
// and must not be changed.
type Store struct {
	Shelf *Shelf

	options  Options
	db       *bbolt.DB
	ledger   ledger.Ledger
	kind     ledger.Kind
	patience patience
	train    *train // nil unless the ledger is paced
	hurried  atomic.Bool
	newest   atomic.Int64 // the revision of the last sync
	dirty    chan struct{}
	broken   chan error // a read found the file damaged

	flushing sync.Mutex

	mu sync.RWMutex
	view
	revision ledger.Revision
	op       string // of that revision
	contact  Contact
	local    local
	fault    error                   // why the last flush failed
	pending  map[string]ledger.Entry // records that the file does not have yet
	logs     []ledger.Entry          // and events, oldest first
	dropped  map[string]bool         // and the logs that it is to lose

	changed       chan struct{}
	hostsChanged  chan struct{}
	subscriptions map[*Subscription]struct{}
}

// Open loads the store, creating it if need be. A damaged file is set aside
// and the replica is built again from the ledger.
func Open(o Options) (*Store, error) {
	db, err := openFile(o.Path, o.Log)
	if err != nil {
		return nil, err
	}
	s := &Store{
		options: o, db: db, view: newView(), pending: map[string]ledger.Entry{}, dropped: map[string]bool{},
		Shelf: &Shelf{Dir: filepath.Join(filepath.Dir(o.Path), ArchiveDir)},
		dirty: make(chan struct{}, 1), broken: make(chan error, 1),
		changed: make(chan struct{}), hostsChanged: make(chan struct{}), subscriptions: map[*Subscription]struct{}{},
	}
	if err := db.View(s.load); err != nil {
		_ = db.Close()
		return nil, err
	}
	return s, nil
}

// Connect names the ledger to follow and commit to. Call it once, before Run.
func (s *Store) Connect(l ledger.Ledger, kind ledger.Kind) {
	if s.ledger, s.kind, s.patience = l, kind, withVoters; kind.Traits().Paced {
		s.patience, s.train = withRemote, newTrain(s)
	}
}

// Run follows the ledger and writes the file, until ctx ends or one of them cannot go on.
func (s *Store) Run(ctx context.Context) error {
	from := ledger.Position{Revision: s.revision, Op: s.op} // which only the follower changes
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.ledger.Follow(ctx, from, s.apply) })
	group.Go(func() error { return s.writeBehind(ctx) })
	if s.train != nil {
		group.Go(func() error { return s.train.run(ctx) })
	}
	return group.Wait()
}

// Close writes what is pending and closes the file.
func (s *Store) Close() error {
	err := s.Flush()
	if closeErr := s.db.Close(); err == nil {
		err = closeErr
	}
	return err
}

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

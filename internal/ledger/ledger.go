// Package ledger is the fleet's shared authority: the records that it holds,
// the changes that can be made to them, and the three operations that a
// backend must provide.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Revision numbers the ledger's commits.
type Revision int64

// Entry is one stored record. Version is the revision that last wrote it.
type Entry struct {
	Key     string
	Value   []byte // nil once deleted
	Version Revision
}

// Position is a place in the ledger's history. A ledger that was rewound can come to the same revision again, but not to the same operation.
type Position struct {
	Revision Revision
	Op       string // "" if that is not known
}

// Batch is one or more whole commits, in order.
type Batch struct {
	Revision Revision
	Entries  []Entry
	// Whole marks a batch that lists every record instead, because the
	// follower is new or the commits that it missed have been compacted.
	Whole bool
}

// End returns the position after the batch.
func (b Batch) End() Position {
	for _, e := range slices.Backward(b.Entries) {
		if kind, _ := Split(e.Key); kind == LogKind && e.Version == b.Revision {
			return Position{b.Revision, e.Key}
		}
	}
	return Position{Revision: b.Revision}
}

var (
	// ErrRewound means that the ledger has lost commits that this host has seen.
	ErrRewound = errors.New("the ledger has been rewound, and lacks changes that this host has seen")
	// ErrStale refuses a change because a record that it read has moved.
	ErrStale = errors.New("a record changed since it was read")
	// ErrFull refuses a change because the ledger has reached its size limit.
	ErrFull = errors.New("the ledger has reached its size limit")
	// ErrUntaken is wrapped in a failure after which the change is known not to be applied.
	ErrUntaken = errors.New("the ledger has refused")
	// ErrDenied refuses a host that has been removed from the fleet.
	ErrDenied = errors.New("this host has been removed from the fleet")
)

// Early refuses a change for now, because the ledger takes only so many a minute. It was not applied.
type Early struct {
	Wait time.Duration
	Told bool // the ledger's service has asked for the wait
}

func (e *Early) Error() string {
	return fmt.Sprintf("the ledger takes no change for %v", e.Wait.Round(time.Second))
}

// Ledger is a backend. Each operation rides out faults until its context ends.
type Ledger interface {
	// Commit applies all of c or none of it, and returns its revision. With
	// ErrStale it returns a revision that shows the newer record. After any
	// error but those of this package, c may have been applied, or may yet be.
	Commit(ctx context.Context, c *Change) (Revision, error)
	// Follow hands every commit after a position to apply, until that fails, or the ledger is found to lack that position.
	Follow(ctx context.Context, after Position, apply func(Batch) error) error
	// Sync returns the newest revision, as the authority confirms it.
	Sync(ctx context.Context) (Revision, error)
}

// Read returns every record as of a revision that the ledger has reached, or of a later one.
func Read(ctx context.Context, l Ledger, at Revision) (Batch, error) {
	enough, whole, records := errors.New("enough"), Batch{Whole: true}, map[string]Entry{}
	err := l.Follow(ctx, Position{}, func(b Batch) error {
		if b.Whole {
			clear(records)
		}
		for _, e := range b.Entries {
			if records[e.Key] = e; e.Value == nil {
				delete(records, e.Key)
			}
		}
		if whole.Revision = b.Revision; b.Revision >= at {
			return enough
		}
		return nil
	})
	if !errors.Is(err, enough) {
		return Batch{}, err
	}
	for _, key := range slices.Sorted(maps.Keys(records)) {
		whole.Entries = append(whole.Entries, records[key])
	}
	return whole, nil
}

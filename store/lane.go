package store

import (
	"context"
	"sync"
	"time"

	"muster/internal/ledger"
)

// Lane groups the changes of concurrent callers. While one commit is on its
// way the next gathers, so an idle host waits for nothing, and a busy one
// makes every voter flush once for many changes.
//
// A group is built again as a whole if any record in it has moved, so changes
// that often lose races belong in a lane of their own.
type Lane struct {
	store *Store
	turn  sync.Mutex // held by the caller that is committing
	next  time.Time  // no commit starts before it

	mu    sync.Mutex
	queue []*rider
}

// With a crowd in it, a lane rests between commits for as long as the last took.
// The groups double in size, and the fleet's cores go to the work.
const (
	crowd     = 3
	maxGather = 10 * time.Millisecond
)

type rider struct {
	build func(*ledger.Change) error
	done  bool
	err   error
}

// NewLane returns an empty lane.
func (s *Store) NewLane() *Lane { return &Lane{store: s} }

// Update is [Store.Update] in company. A group is committed under the context of one of its callers.
func (l *Lane) Update(ctx context.Context, build func(*ledger.Change) error) error {
	if l.store.train != nil { // which groups every change
		return l.store.Update(ctx, build)
	}
	r := &rider{build: build}
	l.mu.Lock()
	l.queue = append(l.queue, r)
	l.mu.Unlock()

	l.turn.Lock()
	defer l.turn.Unlock()
	for !r.done {
		l.commit(ctx)
	}
	return r.err
}

func (l *Lane) waiting() []*rider {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.queue
}

func (l *Lane) commit(ctx context.Context) {
	time.Sleep(time.Until(l.next))
	began, group := time.Now(), l.waiting()
	err := l.store.Update(ctx, func(c *ledger.Change) error {
		group = l.waiting()
		for i, r := range group {
			if c.Full() {
				group = group[:i]
				break
			}
			r.err = c.Part(r.build)
		}
		return nil
	})
	for _, r := range group {
		if r.done = true; err != nil {
			r.err = err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = append([]*rider(nil), l.queue[len(group):]...)
	if len(group)+len(l.queue) >= crowd {
		l.next = time.Now().Add(min(time.Since(began), maxGather))
	}
}

package store

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
)

// boarding is how long a train waits for the changes that one event causes together.
const boarding = 20 * time.Millisecond

// train takes all of a host's changes to a ledger that allows only a few commits a minute. They are built as one
// when its turn comes, so that each sees the others. One that is urgent takes them all with it at once.
type train struct {
	store   *Store
	stirred chan struct{}

	mu      sync.Mutex
	waiting []*passenger
	stopped bool
}

type passenger struct {
	ctx    context.Context
	build  builder
	urgent bool // so there is always room for it
	answer chan error
}

func newTrain(s *Store) *train { return &train{store: s, stirred: make(chan struct{}, 1)} }

func missed(why string) error {
	return board.Errorf(board.LedgerUnavailable, "%s, so nothing was changed", why).Try("run it again later")
}

// ride commits a change. Once that is on its way it waits for the answer, even if ctx ends.
func (t *train) ride(ctx context.Context, build builder, urgent bool) error {
	p := &passenger{ctx, build, urgent, make(chan error, 1)}
	t.mu.Lock()
	if t.stopped {
		p.answer <- missed("this host is stopping")
	} else {
		t.waiting = append(t.waiting, p)
	}
	t.mu.Unlock()
	wake(t.stirred)
	defer context.AfterFunc(ctx, func() { wake(t.stirred) })()
	return <-p.answer
}

func (t *train) run(ctx context.Context) error {
	for turn := (<-chan time.Time)(nil); ; {
		select {
		case <-ctx.Done():
			t.mu.Lock()
			t.stopped = true
			t.mu.Unlock()
			t.alight(func(*passenger) (bool, error) { return true, missed("this host is stopping") })
			return ctx.Err()
		case <-t.stirred:
		case <-turn:
		}
		time.Sleep(boarding)
		if early := t.depart(ctx); early != nil {
			turn = time.After(early.Wait)
		}
	}
}

// alight gives some passengers their answers, and returns the rest.
func (t *train) alight(answer func(*passenger) (bool, error)) []*passenger {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting = slices.DeleteFunc(t.waiting, func(p *passenger) bool {
		ends, err := answer(p)
		if ends {
			p.answer <- err
		}
		return ends
	})
	return slices.Clone(t.waiting)
}

// depart makes one commit, unless it is too early for that.
func (t *train) depart(ctx context.Context) *ledger.Early {
	present := func() []*passenger {
		return t.alight(func(p *passenger) (bool, error) {
			return p.ctx.Err() != nil, missed("the ledger had no turn for it in time")
		})
	}
	group := present()
	if len(group) == 0 {
		return nil
	}
	aboard := map[*passenger]error{}
	for _, p := range group { // who are told if the ledger is away
		aboard[p] = nil
	}
	err := t.store.update(ctx, func(c *ledger.Change) error {
		clear(aboard)
		for _, p := range present() {
			if !c.Full() || p.urgent {
				aboard[p] = c.Part(p.build)
			}
		}
		return nil
	}, t.store.commit)
	early, _ := errors.AsType[*ledger.Early](err)
	left := t.alight(func(p *passenger) (bool, error) {
		own, went := aboard[p]
		switch deadline, limited := p.ctx.Deadline(); {
		case early != nil:
			return early.Told && limited && time.Until(deadline) < early.Wait, missed("the remote has asked for a pause, and " + early.Error())
		case err != nil:
			return went, err
		}
		return went, own
	})
	if early == nil && len(left) > 0 {
		wake(t.stirred)
	}
	return early
}

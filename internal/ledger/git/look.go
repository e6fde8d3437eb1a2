package git

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
)

// A call to the remote that hangs must not cost the lease, so the first is short. Later ones are longer, in case it is only slow.
const (
	firstTry = 10 * time.Second
	longTry  = 160 * time.Second

	firstPause = 250 * time.Millisecond
	longPause  = 6 * time.Second
)

// tries spaces and bounds the calls that make up one operation.
type tries struct{ limit, pause time.Duration }

func newTries() *tries { return &tries{firstTry, firstPause} }

func (t *tries) make(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, t.limit)
	defer cancel()
	err := call(ctx)
	if ctx.Err() != nil {
		t.limit = min(2*t.limit, longTry)
	}
	return err
}

// rest reports whether to make another.
func (t *tries) rest(ctx context.Context) bool {
	pause := t.pause
	t.pause = min(2*pause, longPause)
	return ledger.Sleep(ctx, pause)
}

// Sync implements [ledger.Ledger] with a fetch, which concurrent callers share.
func (l *Ledger) Sync(ctx context.Context) (revision ledger.Revision, err error) {
	asked := l.ask()
	err = l.await(ctx, func() bool {
		revision = l.history.head().revision
		return l.answered >= asked
	})
	return revision, err
}

func (l *Ledger) ask() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.asked++
	select {
	case l.wanted <- struct{}{}:
	default:
	}
	return l.asked
}

func (l *Ledger) keepLooking(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.wanted:
		}
		for t := newTries(); !l.look(ctx, t) && ctx.Err() == nil; {
			t.rest(ctx)
		}
		if l.untidy.Swap(false) { // the hour spares a commit that is still being made
			l.done.Go(func() { _, _ = l.git.Run(ctx, "gc", "--quiet", "--prune=1.hour.ago") })
		}
	}
}

// look brings the history up to the remote's, and reports whether there is no use in trying again.
func (l *Ledger) look(ctx context.Context, t *tries) bool {
	l.mu.Lock()
	asked, had, began := l.asked, l.history.head().commit, time.Now()
	idle := l.answered == asked || l.fatal != nil
	l.mu.Unlock()
	if idle {
		return true
	}
	var commit string
	err := t.make(ctx, func(ctx context.Context) (err error) {
		commit, err = l.fetch(ctx)
		return err
	})
	if err == nil && commit == "" {
		err = errDeleted
	} else if err == nil {
		err = l.adopt(ctx, commit, had, false)
	}
	broken := errors.Is(err, errDeleted) || errors.Is(err, ledger.ErrRewound) || errors.Is(err, errForeign)
	l.update(func() {
		l.fault = err
		if err == nil {
			l.answered, l.pace.looked = asked, began
		} else if broken {
			l.fatal = l.broken(err, commit)
		}
	})
	return err == nil || broken
}

// fetch returns where the ref is on the remote, or "".
func (l *Ledger) fetch(ctx context.Context) (string, error) {
	const mirror = "refs/remote/ledger"
	l.git.Unlock("refs/remote")
	// A pattern, unlike a name, may match nothing.
	if _, err := l.git.Run(ctx, "fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--", l.config.Remote, "+"+Ref+"*:"+mirror+"*"); err != nil {
		return "", err
	}
	return l.resolve(ctx, mirror)
}

// broken words a ledger that must not be used until a person has mended it. The caller holds the lock.
func (l *Ledger) broken(cause error, found string) error {
	head := l.history.head()
	failure := board.Errorf(board.HostFault, "the ledger at %s in %s cannot be used: %v", Ref, l.config.Remote, cause)
	if head.commit == "" {
		return failure.Try("check this host's --ledger; or put the ref back from another host, whose muster up says how")
	}
	// Two histories cannot be merged, so one of them has to give way.
	return failure.Try(fmt.Sprintf("to give up what only this host has, delete its %s and muster.db; or to put back its revision %d, in place of any change made since, run: git --git-dir '%s' push --force-with-lease=%s:%s '%s' %s:%[4]s",
		filepath.Base(l.config.Dir), head.revision, l.config.Dir, Ref, found, l.config.Remote, seenRef))
}

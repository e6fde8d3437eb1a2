package git

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"muster/internal/ledger"
)

const (
	// maxLinks bounds the history on the remote.
	maxLinks = 256
	// maxRefusals is how often a push may fail for certain, with no rival to explain it.
	maxRefusals = 2
)

// Commit implements [ledger.Ledger]. A push whose answer is lost is made again on the same
// condition, until the ref has moved. Then the operation id is there or can never be.
func (l *Ledger) Commit(ctx context.Context, c *ledger.Change) (ledger.Revision, error) {
	select {
	case l.pushing <- struct{}{}:
		defer func() { <-l.pushing }()
	case <-ctx.Done():
		return 0, fmt.Errorf("%w: another is still on its way", ledger.ErrUntaken)
	}
	if l.behind(c) {
		if _, err := l.Sync(ctx); err != nil {
			return 0, fmt.Errorf("%w: %w", ledger.ErrUntaken, err)
		}
	}
	var doubt link // the head on which a push may yet land
	for t, refusals := newTries(), 0; ; {
		head, revision, err := l.judge(c, doubt)
		if revision != 0 || err != nil {
			return revision, err
		}
		commit, err := l.extend(ctx, head, c)
		if err == nil {
			err = t.make(ctx, func(ctx context.Context) error { return l.push(ctx, Ref, head.commit, commit) })
		}
		switch {
		case err == nil:
			_ = l.adopt(context.WithoutCancel(ctx), commit, "", true) // if it cannot, the next look does
			return head.revision + 1, nil
		case errors.Is(err, ledger.ErrFull):
			return 0, err
		case errors.Is(err, errInDoubt):
			doubt = head
		}
		lookErr := l.reconsider(ctx, doubt == head)
		if lookErr == nil && l.head() != head {
			continue
		}
		refusals++
		if doubt != head && (lookErr != nil || refusals >= maxRefusals) {
			l.update(func() { l.pace.refused(time.Now()) })
			return 0, fmt.Errorf("%w: %w", ledger.ErrUntaken, err)
		} else if lookErr != nil || !t.rest(ctx) {
			return 0, err
		}
	}
}

// reconsider looks at the remote after a push has failed. Only a doubt is worth waiting out an outage.
func (l *Ledger) reconsider(ctx context.Context, inDoubt bool) error {
	if !inDoubt {
		limited, cancel := context.WithTimeout(ctx, firstTry)
		defer cancel()
		ctx = limited
	}
	_, err := l.Sync(ctx)
	return err
}

// behind reports whether a change has read what this host's copy has yet to fetch.
func (l *Ledger) behind(c *ledger.Change) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for read := range c.Reads() {
		if read.Version > l.history.head().revision {
			return true
		}
	}
	return l.answered == 0
}

// judge returns a change's answer if the history has it, and otherwise the head to push it on.
func (l *Ledger) judge(c *ledger.Change, doubt link) (head link, answer ledger.Revision, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	head = l.history.head()
	if applied := l.history.versions[c.Op()]; applied != 0 || l.fatal != nil {
		return head, applied, l.fatal
	}
	for read := range c.Reads() {
		if l.history.versions[read.Key] != read.Version {
			return head, head.revision, ledger.ErrStale
		}
	}
	if early := l.pace.early(time.Now(), c.Urgent()); early != nil && doubt != head {
		return head, 0, early
	}
	return head, 0, nil
}

// extend makes the commit that applies a change to a head.
func (l *Ledger) extend(ctx context.Context, head link, c *ledger.Change) (string, error) {
	f := frame{Revision: head.revision + 1, Entries: c.Writes(), Op: c.Op(), Follows: head.op}
	for i := range f.Entries {
		f.Entries[i].Version = f.Revision
	}
	if !c.Urgent() {
		f.Paced = time.Now()
	}
	l.mu.Lock()
	links := len(l.history.links)
	l.mu.Unlock()
	if links >= 2*maxLinks || links >= maxLinks && !c.Urgent() { // a whole frame may be slow to send
		if commit, err := l.afresh(ctx, head, f); !errors.Is(err, ledger.ErrFull) || !c.Urgent() { // a full ledger can still be moved
			return commit, err
		}
	}
	return l.store(ctx, f, head.commit)
}

// afresh makes a commit with no parent, of every record as a frame leaves it.
func (l *Ledger) afresh(ctx context.Context, head link, f frame) (string, error) {
	whole, err := ledger.Read(ctx, l, head.revision) // if it is newer, the push is refused
	if err != nil {
		return "", err
	}
	written := map[string]bool{}
	for _, e := range f.Entries {
		written[e.Key] = true
	}
	kept := slices.DeleteFunc(whole.Entries, func(e ledger.Entry) bool { return written[e.Key] })
	f.Whole, f.Entries = true, slices.Concat(kept, slices.DeleteFunc(f.Entries, func(e ledger.Entry) bool { return e.Value == nil }))
	return l.store(ctx, f, "")
}

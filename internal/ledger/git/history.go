package git

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"muster/internal/ledger"
)

// seenRef holds the newest commit that this host has accepted.
const seenRef = "refs/seen"

// link is one commit of the ledger.
type link struct {
	commit, op string
	revision   ledger.Revision
}

// history is the ledger since its last whole frame. Values stay on disk.
type history struct {
	links    []link
	versions map[string]ledger.Revision
}

func (h history) head() link {
	if len(h.links) == 0 {
		return link{}
	}
	return h.links[len(h.links)-1]
}

func (h history) has(commit string) bool {
	return slices.ContainsFunc(h.links, func(k link) bool { return k.commit == commit })
}

// follows reports whether the history has passed through a position, or starts after the archive may have dropped its operation id.
func (h history) follows(p ledger.Position) bool {
	return h.versions[p.Op] == p.Revision || slices.ContainsFunc(h.links, func(k link) bool { return k.op == p.Op }) ||
		h.versions[string(ledger.ArchiveKey)] > p.Revision && h.links[0].revision > p.Revision
}

var (
	errDeleted = errors.New("it has been deleted")
	// The copy that a move has made counts only once the move is done, which that copy cannot say.
	errLater = errors.New("it has been replaced in a move, and this host must hear from a live worker where the fleet is")
)

// resolve returns where a ref of this host's copy is, or "".
func (l *Ledger) resolve(ctx context.Context, ref string) (string, error) {
	return l.git.Run(ctx, "for-each-ref", "--format=%(objectname)", ref)
}

// adopt extends the history to a commit that the remote has had, unless that would take something back.
// Had is the head from before the remote was asked, since this host may have pushed meanwhile.
func (l *Ledger) adopt(ctx context.Context, commit, had string, own bool) error {
	l.adopting.Lock()
	defer l.adopting.Unlock()
	old := l.history // only this function changes it
	head := old.head()
	if commit == had || had != head.commit && old.has(commit) {
		return nil
	}
	more, fresh, turns, err := l.since(ctx, head, commit)
	if err == nil && fresh && head.op != "" && !more.follows(ledger.Position{Revision: head.revision, Op: head.op}) {
		err = ledger.ErrRewound
	}
	if errors.Is(err, ledger.ErrRewound) && had != head.commit {
		return errOvertaken
	} else if err != nil {
		return err
	} else if _, err := l.git.Run(ctx, "update-ref", seenRef, commit); err != nil {
		return err
	}
	l.update(func() {
		if fresh {
			l.history = more
		} else {
			l.history.links = append(l.history.links, more.links...)
			maps.Copy(l.history.versions, more.versions)
		}
		for _, at := range turns {
			l.pace.count(at, own, time.Now())
		}
	})
	l.untidy.Store(l.untidy.Load() || fresh && head.commit != "")
	return nil
}

// errOvertaken is an answer that is older than one of this host's own pushes, and proves nothing.
var errOvertaken = errors.New("overtaken")

// since reads what a commit adds to a head. If it is fresh, it stands alone.
func (l *Ledger) since(ctx context.Context, head link, commit string) (more history, fresh bool, turns []time.Time, err error) {
	listed, err := l.git.Run(ctx, "rev-list", "--reverse", commit, "^"+cmp.Or(head.commit, commit+"^{tree}"))
	if err != nil {
		return more, false, nil, err
	} else if listed == "" {
		return more, false, nil, ledger.ErrRewound
	}
	more.versions = map[string]ledger.Revision{}
	err = l.read(ctx, strings.Fields(listed), func(commit string, f frame) error {
		switch edition := f.Revision.Edition(); {
		case edition > l.config.Edition:
			return errLater
		case edition == l.config.Edition && len(more.links) == 0 && f.Whole:
			fresh = true
		case edition < l.config.Edition || f.Follows != head.op || f.Revision != head.revision+1:
			return ledger.ErrRewound
		}
		for _, e := range f.Entries {
			more.versions[e.Key] = e.Version
			if e.Value == nil {
				more.versions[e.Key] = 0
			}
		}
		head = link{commit: commit, op: f.Op, revision: f.Revision}
		if !f.Paced.IsZero() {
			turns = append(turns, f.Paced)
		}
		more.links = append(more.links, head)
		return nil
	})
	return more, fresh, turns, err
}

// Follow implements [ledger.Ledger]. It learns of other hosts' commits at each Sync.
func (l *Ledger) Follow(ctx context.Context, from ledger.Position, apply func(ledger.Batch) error) error {
	after := cmp.Or(from.Revision, -1) // a new ledger is at 0
	if _, err := l.Sync(ctx); err != nil {
		return err
	}
	l.mu.Lock()
	lost := from.Op != "" && after.Edition() == l.config.Edition && !l.history.follows(from)
	l.mu.Unlock()
	if lost {
		return ledger.ErrRewound
	}
	for {
		var commits []string
		err := l.await(ctx, func() bool {
			for _, k := range l.history.links {
				if k.revision > after {
					commits = append(commits, k.commit)
				}
			}
			return len(commits) > 0
		})
		if err != nil {
			return err
		}
		var refusal error
		err = l.read(ctx, commits, func(_ string, f frame) error {
			after, refusal = f.Revision, apply(f.Batch)
			return refusal
		})
		l.mu.Lock()
		tidied := !l.history.has(commits[0])
		l.mu.Unlock()
		if refusal != nil || err != nil && !tidied {
			return err
		}
	}
}

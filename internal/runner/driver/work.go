package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/runner/repo"
)

// Bounds on resolving conflicts.
const (
	maxConflictTries = 3
	maxConflictFiles = 30
)

// worker is a run that does a ticket's work.
type worker struct {
	*driver
	saver    *saver
	fence    *repo.Fence
	tree     *repo.Tree
	base     repo.Commit
	progress board.Progress
	brief    project.Brief
}

func (d *driver) work(ctx context.Context) (board.Ending, error) {
	w := &worker{driver: d}
	if err := w.setUp(ctx); err != nil {
		_ = os.RemoveAll(d.dir) // no agent has been there
		return board.Ending{}, err
	}
	err := w.bringUpToDate(ctx)
	if err == nil {
		err = w.saver.during(ctx, func() error { return w.walk(ctx) })
		if err != nil || len(w.saver.conversations()) > 0 { // for whoever goes on, in this round or the next
			w.saver.try(context.WithoutCancel(ctx))
		}
	}
	if err != nil {
		return board.Ending{}, err
	}
	if w.tree.Plain(ctx) { // so all of it has been pushed; any other is salvaged in time
		_ = os.RemoveAll(d.dir)
	}
	return board.Ending(ending(board.Succeeded, "pushed %.12s", w.progress.Commit)), nil
}

// setUp advances the remote's fence, and only then fetches, so that it sees every push of an earlier run.
func (w *worker) setUp(ctx context.Context) (err error) {
	t, branch := w.Ticket, "refs/heads/"+w.branch()
	if w.fence, err = w.cache.Take(ctx, w.pushRemote(), t.ID, t.Fence); err != nil {
		return ofRemote("push to "+w.pushRemote(), err)
	}
	var at []repo.Commit
	if w.base, at, err = w.fetchBase(ctx, branch); err == nil && w.Project.PushRepo != "" {
		at, err = w.cache.Fetch(ctx, w.Project.PushRepo, branch)
		err = ofRemote("fetch", err)
	}
	if err != nil {
		return err
	}
	if w.tree, err = w.cache.Checkout(ctx, filepath.Join(w.dir, "repo"), w.Policy, w.branch(), cmp.Or(at[0], w.base), w.Project.Base, w.base); err != nil {
		return err
	}
	w.saver, w.brief = &saver{driver: w.driver, tree: w.tree, pushed: at[0]}, w.driver.brief(ctx, t, w.base)
	w.progress = t.Resume(w.Project.Pipeline)
	w.brief.Resumed = w.progress.Begun
	saved, err := w.newest(ctx)
	if saved == nil {
		return err
	}
	if err = w.restoreHome(saved.Files); err == nil && saved.Round == t.Round && saved.Pushed == string(at[0]) && w.progress.Begun {
		err = w.restore(ctx, saved.Bundle)
	}
	if err == nil { // before this run's generation makes that checkpoint one that does not count
		w.saver.try(ctx)
	}
	return err
}

// restore gives the tree a checkpoint's work. One that no longer applies, as after the base was rewritten, is salvaged instead.
func (w *worker) restore(ctx context.Context, bundle []byte) error {
	failure := w.tree.Restore(ctx, bundle)
	if failure == nil || ctx.Err() != nil {
		w.say("it goes on from a checkpoint")
		return failure
	}
	path := filepath.Join(w.DataDir, Salvage, w.Name+".checkpoint.bundle")
	w.say("its checkpoint cannot be used (%v), so that is kept as %s, and it goes on from the last push", failure, path)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), renameio.WriteFile(path, bundle, 0o600))
}

// bringUpToDate rebases the branch as a round begins, so that conflicts are met early. A run that resumes stays where it was.
func (w *worker) bringUpToDate(ctx context.Context) error {
	if w.progress.Begun || w.saver.pushed == "" {
		w.progress.Begun = true
		return nil
	}
	files, err := w.tree.Rebase(ctx, w.base)
	if err != nil || len(files) == 0 {
		w.progress.Begun = err == nil
		return err
	}
	const needed = "a person must merge %s into the branch %s, and retry"
	if i := slices.IndexFunc(files, w.tree.Binary); i >= 0 {
		return hold("%s is not text, and both sides have changed it; "+needed, files[i], w.Project.Base, w.branch())
	} else if len(files) > maxConflictFiles {
		return hold("%d files are in conflict, which is too many for an agent; "+needed, len(files), w.Project.Base, w.branch())
	}
	for left := files; len(left) > 0; left = slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !w.tree.Marked(file) }) {
		if w.progress.Conflicts >= maxConflictTries {
			return hold("%d tries have not resolved the conflicts in %s; "+needed, maxConflictTries, strings.Join(left, ", "), w.Project.Base, w.branch())
		}
		brief := w.brief
		brief.Phase, brief.Trouble = project.Conflict, strings.Join(left, "\n")
		if _, err := w.turn(ctx, w.tree, brief, &w.progress); err != nil {
			return err
		}
		w.progress.Conflicts++ // only now, since a limit or a lost host is not a try
	}
	if err := w.publish(ctx, fmt.Sprintf("Merge %s into %s", w.Project.Base, w.branch())); err != nil {
		return err
	}
	w.progress.Begun = true
	return w.record(ctx, board.Passage{Phase: project.Conflict, How: board.Inferred, Note: "resolved " + tail(strings.Join(files, ", "), 300)})
}

// publish commits what has been left, and pushes the branch under the fence.
func (w *worker) publish(ctx context.Context, message string) error {
	w.saver.mu.Lock() // no checkpoint may pair the new branch with the old files
	defer w.saver.mu.Unlock()
	head, err := w.cache.Collect(ctx, w.tree, message)
	if err != nil {
		return ending(board.Failed, "its work cannot be committed: %v", err)
	}
	if w.progress.Commit = string(head); head == cmp.Or(w.saver.pushed, w.base) {
		return nil
	} else if err := w.fence.Push(ctx, repo.Update{Ref: "refs/heads/" + w.branch(), From: w.saver.pushed, To: head}); err != nil {
		return ofRemote("push", err)
	}
	w.saver.pushed = head
	return nil
}

package driver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/runner/checkpoint"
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
	clashes  []string // the files in conflict, while a merge is under way
}

func (d *driver) work(ctx context.Context) (board.Ending, error) {
	w := &worker{driver: d}
	err := w.setUp(ctx)
	if err == nil {
		err = w.bringUpToDate(ctx)
	}
	if err == nil {
		err = w.saver.during(ctx, func() error { return w.walk(ctx) })
	}
	if d.spoke && (err != nil || len(w.saver.conversations()) > 0) { // for whoever goes on, in this round or the next
		w.saver.try(context.WithoutCancel(ctx))
	}
	if !d.spoke || err == nil && w.tree.Plain(ctx) { // so all of it has been pushed; any other is salvaged in time
		_ = RemoveAll(d.dir)
	}
	if err != nil {
		return board.Ending{}, err
	}
	return succeeded("pushed %.12s", w.progress.Commit), nil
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
	if w.tree, err = w.checkout(ctx, w.branch(), cmp.Or(at[0], w.base), w.base); err != nil {
		return err
	}
	w.saver, w.brief = &saver{driver: w.driver, tree: w.tree, pushed: at[0]}, w.driver.brief(ctx, t, w.base)
	w.progress = t.Resume(w.Project.Pipeline)
	w.brief.Resumed = w.progress.Begun
	saved, err := w.newest(ctx)
	if saved == nil {
		return err
	}
	if err := w.restoreHome(saved.Files); err != nil {
		return err
	}
	// A round begins once its conflicts are resolved, so a checkpoint of a merge is of use only until then.
	sameStage := w.progress.Begun == (saved.Merging == "")
	if saved.Round == t.Round && saved.Pushed == string(at[0]) && sameStage {
		if err := w.restore(ctx, saved); err != nil {
			return err
		}
	}
	w.saver.try(ctx) // before this run's generation makes that checkpoint one that does not count
	return nil
}

// restore gives the tree a checkpoint's work. One that no longer applies, as after the base
// was rewritten, is passed over, and the hosts that have it salvage it.
func (w *worker) restore(ctx context.Context, saved *checkpoint.Checkpoint) (err error) {
	if saved.Merging != "" {
		err = w.rebase(ctx, repo.Commit(saved.Merging))
	}
	if err == nil {
		err = w.tree.Restore(ctx, saved.Bundle, saved.Merging != "")
	}
	if err == nil {
		w.say("it goes on from a checkpoint")
		w.brief.Resumed = true
	} else {
		w.say("its checkpoint cannot be used, so it goes on from the last push: %v", err)
	}
	return ctx.Err()
}

func (w *worker) rebase(ctx context.Context, base repo.Commit) (err error) {
	if w.clashes, err = w.tree.Rebase(ctx, base); len(w.clashes) > 0 {
		w.saver.merging = base
	}
	return err
}

// bringUpToDate rebases the branch as a round begins, so that conflicts are met early. A run that resumes stays where it was.
func (w *worker) bringUpToDate(ctx context.Context) (err error) {
	if !w.progress.Begun && w.saver.pushed != "" && len(w.clashes) == 0 {
		err = w.rebase(ctx, w.base)
	}
	if err == nil && len(w.clashes) > 0 {
		return w.saver.during(ctx, func() error { return w.resolve(ctx, w.clashes) })
	}
	w.progress.Begun = err == nil
	return err
}

// resolve gives an agent the conflicts that it can be expected to resolve, and concludes the merge.
func (w *worker) resolve(ctx context.Context, files []string) error {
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
	w.progress.Begun, w.brief.Resumed = true, false
	return w.record(ctx, board.Passage{Phase: project.Conflict, How: board.Inferred, Note: "resolved " + tail(strings.Join(files, ", "), 300)})
}

// publish commits what has been left, and pushes the branch under the fence.
func (w *worker) publish(ctx context.Context, message string) error {
	w.saver.mu.Lock() // no checkpoint may pair the new branch with the old files
	defer w.saver.mu.Unlock()
	head, err := w.cache.Collect(ctx, w.tree, w.base, message)
	if err != nil {
		return ending(board.Failed, "its work cannot be committed: %v", err)
	}
	w.progress.Commit, w.progress.Base = string(head), string(w.base)
	if head == cmp.Or(w.saver.pushed, w.base) {
		return nil
	}
	if err := w.fence.Push(ctx, repo.Update{Ref: "refs/heads/" + w.branch(), From: w.saver.pushed, To: head}); err != nil {
		return ofRemote("push", err)
	}
	w.saver.pushed, w.saver.merging = head, ""
	return nil
}

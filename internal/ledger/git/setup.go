package git

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"muster/internal/ledger"
)

// Holds implements [ledger.Site].
func (l *Ledger) Holds(ctx context.Context) (ledger.Edition, error) {
	edition, _, err := l.holds(ctx)
	return edition, err
}

func (l *Ledger) holds(ctx context.Context) (edition ledger.Edition, commit string, err error) {
	if commit, err = l.fetch(ctx); commit == "" {
		return ledger.Vacant, "", err
	}
	err = l.read(ctx, []string{commit}, func(_ string, f frame) error {
		edition = f.Revision.Edition()
		return nil
	})
	if errors.Is(err, errForeign) {
		err = fmt.Errorf("%s is taken: %w", Ref, err)
	}
	return edition, commit, err
}

// Load implements [ledger.Site].
func (l *Ledger) Load(ctx context.Context, whole ledger.Batch) error {
	edition, old, err := l.holds(ctx)
	if err != nil {
		return err
	} else if edition >= whole.Revision.Edition() {
		return ledger.ErrSuperseded
	}
	commit, err := l.store(ctx, frame{Batch: whole, Op: whole.End().Op}, "")
	if err != nil {
		return err
	}
	return l.push(ctx, Ref, old, commit)
}

// rival is run by git between hearing where a ref is and asking to move it.
const rival = `#!/bin/sh
git -c core.hooksPath=/dev/null push --quiet --force -- "$2" "$RIVAL" && touch "$0.ran"
`

// Prove implements [ledger.Site]. git itself refuses a push that it can see is stale, which
// proves nothing of the remote. So a rival moves a spare ref while a push to it is under way.
func (l *Ledger) Prove(ctx context.Context) (err error) {
	var commits [3]string
	for i := 0; i < len(commits) && err == nil; i++ {
		commits[i], err = l.store(ctx, frame{}, commits[0])
	}
	ref, hook := "refs/muster/proof/"+strings.ToLower(rand.Text()), filepath.Join(l.config.Dir, "proof", "pre-push")
	defer os.RemoveAll(filepath.Dir(hook))
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(hook), 0o700), os.WriteFile(hook, []byte(rival), 0o700)); err != nil {
		return err
	} else if err := l.push(ctx, ref, "", commits[0]); err != nil {
		return fmt.Errorf("cannot push under refs/muster/: %w", err)
	}
	defer l.git.Run(ctx, "push", "--quiet", "--", l.config.Remote, ":"+ref) //nolint:errcheck // one that stays does no harm
	_, refusal := l.git.With("RIVAL="+commits[1]+":"+ref).Run(ctx, "-c", "core.hooksPath="+filepath.Dir(hook),
		"push", "--quiet", "--force-with-lease="+ref+":"+commits[0], "--", l.config.Remote, commits[2]+":"+ref)
	if _, err := os.Stat(hook + ".ran"); err != nil {
		return fmt.Errorf("the test of a stale update could not be made: %w", errors.Join(refusal, err))
	}
	at, err := l.git.Run(ctx, "ls-remote", "--", l.config.Remote, ref)
	if err == nil && (refusal == nil || !strings.HasPrefix(at, commits[1])) {
		return errors.New("it accepted a stale update, so two hosts could both win a claim there")
	}
	return err
}

package driver

import (
	"cmp"
	"context"
	"fmt"

	"muster/internal/runner/repo"
)

// remoteError is a failure to use a project's remote, which every host may have alike.
type remoteError struct{ error }

func ofRemote(what string, err error) error {
	if err == nil {
		return nil
	}
	return remoteError{fmt.Errorf("cannot %s: %w", what, err)}
}

func (d *driver) branch() string { return d.Ticket.Branch() }

func (d *driver) pushRemote() string { return cmp.Or(d.Project.PushRepo, d.Project.Repo) }

// fetchBase returns the base as the remote has it now, and where some other refs are there.
func (d *driver) fetchBase(ctx context.Context, others ...string) (base repo.Commit, at []repo.Commit, err error) {
	if at, err = d.cache.Fetch(ctx, d.Project.Repo, append(others, "refs/heads/"+d.Project.Base)...); err != nil {
		return "", nil, ofRemote("fetch", err)
	} else if base = at[len(others)]; base == "" {
		return "", nil, hold("%s has no branch %s; push one, or set the project's base", d.Project.Repo, d.Project.Base)
	}
	return base, at, nil
}

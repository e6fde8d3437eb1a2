package tracker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"muster/internal/board"
	"muster/internal/ledger"
)

// forgeOf returns the forge that has a ticket's pull request, or why no connection can ask about it.
func (m *Manager) forgeOf(t *board.Ticket) (Forge, error) {
	c := m.Store.Forge(t.Project)
	if c == nil {
		return nil, fmt.Errorf("no connection has its pull requests; muster connect github --project %s", t.Project)
	}
	tracker, _, err := m.open(*c, "")
	if err != nil {
		return nil, err
	}
	forge := tracker.(Forge)
	if !m.has(forge, t) {
		return nil, fmt.Errorf("its pull request is not in %s", c.Repo)
	}
	return forge, nil
}

// Merge returns the commit of the base that has a ticket's pull request, or "" if that is not merged. With a guard it merges it
// first, if the guard lets it. If something has come up since it was cleared, it is not merged, and is left to be weighed again.
func (m *Manager) Merge(ctx context.Context, t *board.Ticket, guard func(context.Context) error) (string, error) {
	if t.Pull == nil || t.Pull.Number == 0 {
		return "", nil
	}
	forge, err := m.forgeOf(t)
	if err != nil {
		return "", err
	}
	p, err := forge.Pull(ctx, t.Pull.Number, t.Pushed())
	switch {
	case err != nil || p.Merged != "" || guard == nil:
		return p.Merged, err
	case p.Head != t.Pushed():
		return "", fmt.Errorf("its pull request is at %.12s, which is not what was reviewed", p.Head)
	}
	if err := guard(ctx); err != nil {
		return "", err
	} else if p.doubtful(m.Store.Project(t.Project)) {
		stands := board.Pull{Number: t.Pull.Number, URL: t.Pull.URL, Waits: "it has changed since its checks passed"}
		return "", m.Store.Update(ctx, func(c *ledger.Change) error {
			return m.Tickets.Edit(c, func(e *board.Edit) error { return e.SetPull(t.Key, stands) })
		})
	}
	return forge.Merge(ctx, t.Pull.Number, t.Pushed())
}

// withMerges says of each issue whether its pull request is merged. Where the forge cannot tell, that issue alone is put off to the next poll.
func (s *syncer) withMerges(ctx context.Context, issues []Issue) (known []Issue) {
	for _, i := range issues {
		var err error
		if i.Merged, err = s.merged(ctx, i); err == nil {
			known = append(known, i)
			continue
		}
		s.putOff[i.ID] = errors.New("its pull request cannot be read: " + err.Error()) // unwrapped, since the fault may be another connection's
	}
	return known
}

// merged reports whether an issue that has just been closed as done, or dropped, has a pull request that is merged.
// People, and the trackers' own integrations, do that sooner than a poll of the forge would show the merge.
func (s *syncer) merged(ctx context.Context, i Issue) (bool, error) {
	link := s.Store.Link(i.ID)
	if link == nil || i.Gone {
		return false, nil
	}
	done, dropped, t := i.State.Stage == Done && link.State.Stage != Done, !i.Selected && !link.Unselected, s.Store.OpenTicket(link.Ticket)
	if !done && !dropped || t == nil || t.Status != board.InReview || t.Pull == nil || t.Pull.Over { // only a delivery could still count as done
		return false, nil
	}
	forge, err := s.forgeOf(t)
	if slices.Contains(s.Store.Unconnected(), t.Project) {
		return false, err
	} else if forge == nil { // so nothing else will decide
		return false, nil
	}
	p, err := forge.Pull(ctx, t.Pull.Number, t.Pushed())
	return p.Merged != "", err
}

package tracker

import (
	"context"
	"fmt"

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

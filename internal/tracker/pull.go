package tracker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
)

// tend takes a ticket's pull request one step on. It asks the forge only if the ticket waits for it, or it may have changed.
func (s *syncer) tend(ctx context.Context, key board.Key, changed bool) error {
	t, err := s.Store.Ticket(key)
	if err != nil {
		return err
	}
	own := s.has(s.forge, t)
	open := own && !t.Pull.Over
	switch p := s.Store.Project(t.Project); {
	case own && t.Pull.Over && (t.Status.Finished() || t.Pushed() == ""):
		return s.editLink(ctx, s.forge.PullID(t.Pull.Number), func(l *ledger.Link) { l.Settled = true })
	case !open && (t.Status.Finished() || t.Pushed() == "" || p == nil || p.Land != project.ByPull):
		return nil
	case !open:
		return s.openPull(ctx, t, p)
	case t.Overtaken():
	case !changed && !t.Status.Finished() && (!accepted(t, s.Store) || t.Landing != nil && t.Pull.Cleared == t.Pushed() || s.judged[key] == t.Version):
		return nil
	}
	return s.look(ctx, t)
}

// has reports whether a ticket has a pull request on a forge. After a change of repository, its number there is another's.
func (m *Manager) has(forge Forge, t *board.Ticket) bool {
	if t.Pull == nil {
		return false
	}
	link := m.Store.Link(forge.PullID(t.Pull.Number))
	return link != nil && link.Pull && link.Ticket == t.Key
}

// accepted reports whether a ticket has passed its review, and waits only to land or for a person's word.
func accepted(t *board.Ticket, b board.Tickets) bool {
	c := board.Holdup(t, b)
	return t.Landing != nil || c.Person && c.Finding == board.AwaitsAcceptance
}

func (s *syncer) openPull(ctx context.Context, t *board.Ticket, p *project.Project) error {
	d := Draft{From: p.PushRepo, Branch: t.Branch(), Base: p.Base, Title: s.mask(fmt.Sprintf("%.250s", t.Title))}
	d.Body = fmt.Sprintf("Muster is working on %s here. It merges this once its review and the checks have passed.", t.Key)
	if t.Mode == board.Human {
		d.Body += " It also needs a person's approval."
	}
	if t.Origin != nil {
		d.Body += "\n\nIt is for " + t.Origin.URL
	}
	if len(t.Accept) > 0 {
		d.Body += "\n\nIt must meet:\n\n" + quote(s.mask("- "+strings.Join(t.Accept, "\n- ")))
	}
	var pull board.Pull
	err := s.guarded(ctx, func() (err error) {
		pull.Number, pull.URL, err = s.forge.Open(ctx, d)
		return err
	})
	switch refusal := Refusal(err); {
	case strings.Contains(refusal.Message, "No commits between"): // so there is nothing to merge
		pull.Cleared = t.Pushed()
	case refusal.Status != 0:
		pull.Waits, pull.Person = "it could not be opened: "+refusal.Error(), true
		s.later(task{t.Key, true}, 10*time.Minute)
	case err != nil:
		return err
	}
	return s.edit(ctx, func(c *ledger.Change, e *board.Edit) error {
		if old := t.Pull; s.has(s.forge, t) && old.Number != pull.Number {
			ledger.Delete(c, ledger.LinkKey(s.forge.PullID(old.Number)))
		}
		if pull.Number != 0 {
			ledger.Put(c, ledger.LinkKey(s.forge.PullID(pull.Number)), &ledger.Link{Connection: s.Name, Ticket: t.Key, Pull: true})
		}
		return e.SetPull(t.Key, pull)
	})
}

// look reads a pull request, makes the writes that it needs, and records what follows for its ticket.
func (s *syncer) look(ctx context.Context, t *board.Ticket) error {
	id, commit := s.forge.PullID(t.Pull.Number), ""
	link, due := s.Store.Link(id), accepted(t, s.Store)
	if due {
		commit = t.Pushed()
	}
	p, err := s.forge.Pull(ctx, t.Pull.Number, commit)
	if err != nil {
		return err
	}
	switch {
	case p.Closed:
	case t.Status.Finished():
		err = s.write(ctx, id, func() error { return s.forge.Close(ctx, t.Pull.Number) })
	case due && link.ReadyFor != commit:
		if err = s.ready(ctx, id, link, p); err == nil {
			s.later(task{t.Key, true}, s.Every)
			err = s.editLink(ctx, id, func(l *ledger.Link) { l.Ready, l.ReadyFor = time.Now(), commit })
		}
		return err
	}
	if err != nil {
		return err
	}
	var again time.Duration
	err = s.edit(ctx, func(c *ledger.Change, e *board.Edit) (err error) {
		if e.Lookup(t.Key).Version != t.Version {
			again = s.Every
			return nil
		}
		own := *link // a change may be built again, and must then hear everything again
		own.Heard = slices.Clone(link.Heard)
		again, err = judgement{Edit: e, t: t, link: &own, pull: p, every: s.Every, now: time.Now()}.apply()
		s.judged[t.Key] = e.Lookup(t.Key).Version
		if err != nil {
			return err
		}
		return putLink(c, id, func(l *ledger.Link) { l.Connection, l.Heard = s.Name, own.Heard })
	})
	if again > 0 {
		s.later(task{t.Key, true}, again)
	}
	return err
}

// ready asks for eyes on a round that has been accepted, and resolves the threads that it was given.
func (s *syncer) ready(ctx context.Context, id string, link *ledger.Link, p Pull) error {
	for _, thread := range p.Threads {
		if slices.Contains(link.Heard, digest(thread.Last)) {
			if err := s.write(ctx, id, func() error { return s.forge.Resolve(ctx, thread) }); err != nil {
				return err
			}
		}
	}
	if !p.Draft {
		return nil
	}
	return s.write(ctx, id, func() error { return s.forge.MarkReady(ctx, p) })
}

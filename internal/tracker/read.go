package tracker

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/store"
)

// overlap is how far each poll reaches back, for changes that the tracker was slow to show.
const overlap = 20 * time.Second

// sighting is a change that has been taken.
type sighting struct{ updated, at time.Time }

// poll takes what has changed. Its cursor moves only once all of that has been, and stays
// put while nothing does, so that the request is the same and GitHub does not count it.
func (s *syncer) poll(ctx context.Context) error {
	var (
		rows []Row
		at   time.Time
	)
	for page := ""; page != "" || at.IsZero(); {
		listing, err := s.tracker.List(ctx, s.since, page)
		if err != nil {
			return err
		}
		rows, page, at = append(rows, listing.Rows...), listing.Next, cmp.Or(at, listing.At)
	}
	ids := slices.Collect(maps.Keys(s.putOff))
	for _, row := range rows {
		// A tracker's times are coarse, so a second change may have had the same one.
		if seen := s.seen[row.ID]; !seen.updated.Before(row.Updated) && seen.at.Sub(row.Updated) > 2*time.Second {
			continue
		}
		if link := s.Store.Link(row.ID); link != nil && link.Pull && s.forge != nil && !link.Settled {
			s.later(task{link.Ticket, true}, 0)
		} else if row.Selected || link != nil && !link.Pull && link.Connection == s.Name {
			ids = append(ids, row.ID)
		}
		ids = slices.AppendSeq(ids, maps.Keys(s.blocks[row.ID]))
	}
	if _, err := s.take(ctx, ids); err != nil {
		return err
	}
	clear(s.seen)
	if len(rows) > 0 {
		s.since = at.Add(-overlap)
	}
	for _, row := range rows {
		if row.Updated.After(s.seen[row.ID].updated) {
			s.seen[row.ID] = sighting{row.Updated, at}
		}
	}
	return nil
}

// pass is a reading of everything, one step at a time, for the changes that no poll shows.
type pass struct {
	page    string
	listed  map[string]bool // nil between passes
	rest    []string        // the links that the listing did not have
	count   int             // of those that have ended
	failed  int             // steps, in a row
	failure error
}

// step takes the next page of what is selected, and after the last, of the links that were not among those.
func (s *syncer) step(ctx context.Context) error {
	p := &s.pass
	if p.listed == nil || p.page != "" {
		listing, err := s.tracker.List(ctx, time.Time{}, p.page)
		if err != nil {
			return err
		}
		return s.stepListed(ctx, listing)
	}
	some := slices.Clone(p.rest[:min(len(p.rest), FetchSize)])
	if link := s.Store.Link(some[0]); link != nil && link.Pull {
		some = some[:1]
		s.later(task{link.Ticket, true}, 0)
	} else {
		some = slices.DeleteFunc(some, func(id string) bool { link := s.Store.Link(id); return link != nil && link.Pull })
		if _, err := s.take(ctx, some); err != nil {
			return err
		}
	}
	p.rest = slices.DeleteFunc(p.rest, func(id string) bool { return slices.Contains(some, id) })
	p.endIfDone()
	return nil
}

func (s *syncer) stepListed(ctx context.Context, listing Listing) error {
	p, ids := &s.pass, []string{}
	for _, row := range listing.Rows {
		if row.Selected {
			ids = append(ids, row.ID)
		}
	}
	if _, err := s.take(ctx, ids); err != nil {
		return err
	}
	s.since = cmp.Or(s.since, listing.At.Add(-overlap))
	if p.listed == nil {
		p.listed = map[string]bool{}
	}
	for _, id := range ids {
		p.listed[id] = true
	}
	if p.page = listing.Next; p.page != "" {
		return nil
	}
	for id, link := range s.Store.Unsettled() {
		if link.Connection == s.Name && !p.listed[id] && (!link.Pull || s.forge != nil) {
			p.rest = append(p.rest, id)
		}
	}
	p.endIfDone()
	return nil
}

func (p *pass) endIfDone() {
	if len(p.rest) == 0 {
		p.listed, p.count = nil, p.count+1
	}
}

// take reads some issues, and applies them to the board.
func (s *syncer) take(ctx context.Context, ids []string) (all []Issue, err error) {
	slices.Sort(ids)
	for ids = slices.Compact(ids); len(ids) > 0; {
		n := min(len(ids), FetchSize)
		issues, err := s.tracker.Fetch(ctx, ids[:n])
		if err != nil {
			return nil, err
		}
		for _, id := range ids[:n] {
			delete(s.putOff, id)
		}
		issues = s.withMerges(ctx, issues)
		ids, all = ids[n:], append(all, issues...)
		slices.SortStableFunc(issues, func(a, b Issue) int { return cmp.Or(len(b.Children)-len(a.Children), a.Moved.Compare(b.Moved)) })
		for _, i := range issues {
			if s.Store.Link(i.ID) == nil { // its sub-issues may have been filed before it
				ids = append(ids, slices.DeleteFunc(slices.Clone(i.Children), func(id string) bool { return s.Store.Link(id) == nil })...)
			}
			for _, b := range i.Blockers {
				if s.blocks[b.ID] == nil {
					s.blocks[b.ID] = map[string]bool{}
				}
				s.blocks[b.ID][i.ID] = true
			}
		}
		if err := s.absorb(ctx, issues); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (s *syncer) absorb(ctx context.Context, issues []Issue) error {
	return blameLedger(store.UpdateEach(ctx, s.Store, issues, func(c *ledger.Change, i Issue) error {
		if err := s.checkFence(c); err != nil {
			return err
		}
		if err := c.Part(func(c *ledger.Change) error { return s.absorbOne(c, i) }); err != nil {
			s.Log.Warn("an issue could not be taken, and stops no other", "issue", i.Ref, "cause", err)
		}
		return nil
	}))
}

// adopts reports whether a link is of the same project, and its own connection has ended. If so its issue is brought up to date.
func (s *syncer) adopts(link *ledger.Link) bool {
	t := s.Store.Lookup(link.Ticket)
	if t == nil || t.Project != s.Project || slices.ContainsFunc(s.Store.Connections(), func(c *ledger.Connection) bool { return c.Name == link.Connection }) {
		return false
	}
	s.later(task{key: t.Key}, s.Every)
	return true
}

func (s *syncer) absorbOne(c *ledger.Change, i Issue) error {
	old, err := ledger.Get(c, ledger.LinkKey(i.ID))
	if err != nil || old != nil && old.Connection != s.Name && !s.adopts(old) {
		return err
	}
	i.Title, i.Body, i.Comments = s.mask(i.Title), s.mask(i.Body), slices.Clone(i.Comments)
	for n := range i.Comments {
		i.Comments[n].Text = s.mask(i.Comments[n].Text)
	}
	in := intake{connection: &s.Connection, issue: i, link: new(*cmp.Or(old, &ledger.Link{}))}
	in.link.Connection, in.link.Heard = s.Name, slices.Clone(in.link.Heard)
	if i.Parent != "" {
		if parent, _ := ledger.Get(c, ledger.LinkKey(i.Parent)); parent != nil {
			in.parent = parent.Ticket
		}
	}
	err = s.Tickets.Edit(c, func(e *board.Edit) (err error) {
		in.Edit = e
		switch {
		case old == nil:
			err = in.file()
		case in.ticket() == nil:
			if where, _ := s.Store.Where(old.Ticket); where != store.Pruned {
				return board.NotFound(old.Ticket)
			} else if i.State.ID == old.State.ID {
				return nil
			}
			return in.file() // which it is if it has been reopened
		default:
			err = in.update()
		}
		if slices.ContainsFunc(e.Events, board.Event.Declines) { // which changes no ticket, and so wakes nothing
			s.later(task{key: in.link.Ticket}, 0)
		}
		in.link.Settled = in.link.Settled && in.ticket().Status.Finished()
		return err
	})
	if err == nil && in.link.Ticket != 0 && !reflect.DeepEqual(old, in.link) {
		ledger.Put(c, ledger.LinkKey(i.ID), in.link)
	}
	return err
}

package tracker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
)

var (
	errUnseen = errors.New("the tracker does not show the issue, and does not say that it is deleted")
	errMoved  = errors.New("someone has just moved the issue")
)

// due returns a ticket with its link and its outbox, as the replica has them.
func (s *syncer) due(key board.Key) (t *board.Ticket, link *ledger.Link, o outbox, err error) {
	if t, err = s.Store.Ticket(key); err != nil {
		return nil, nil, o, err
	} else if link = s.Store.Link(t.Origin.ID); link == nil {
		return nil, nil, o, fmt.Errorf("the link of %s cannot be read", key)
	}
	events, err := s.Store.History(link.Told, key)
	return t, link, outstanding(t, s.Store, link, events), err
}

// show brings a ticket's issue up to date. It reads the issue first, so that a person's move wins and nothing is said twice.
func (s *syncer) show(ctx context.Context, key board.Key, atLeisure bool) error {
	t, link, o, err := s.due(key)
	if err != nil {
		return err
	}
	unqueued := o.Shown
	unqueued.Label = link.Shown.Label
	switch quiet := len(o.comments) == 0 && link.NextLabel == "" && link.NextState == ""; {
	case quiet && o.Shown == link.Shown:
		return s.editLink(ctx, t.Origin.ID, func(l *ledger.Link) { l.Settled = t.Status.Finished() })
	case quiet && unqueued == link.Shown && link.Shown.Label == "" && o.Label == Queued && !atLeisure:
		s.leisure = append(s.leisure, queued{key, time.Now().Add(s.Every)}) // most start sooner than that
		return nil
	}
	issues, err := s.take(ctx, []string{t.Origin.ID})
	if err != nil {
		return err
	} else if len(issues) == 0 {
		return cmp.Or(s.putOff[t.Origin.ID], errUnseen)
	} else if t, link, o, err = s.due(key); err != nil {
		return err
	}
	if !issues[0].Gone {
		if err := s.send(ctx, t, issues[0], link, &o); err != nil {
			return err
		}
	}
	return s.editLink(ctx, t.Origin.ID, func(l *ledger.Link) {
		l.State, l.Updated = link.State, link.Updated
		l.Shown, l.Told, l.NextState, l.NextLabel, l.Settled = o.Shown, o.told, "", "", t.Status.Finished()
	})
}

// send makes each write that the issue lacks.
func (s *syncer) send(ctx context.Context, t *board.Ticket, i Issue, link *ledger.Link, o *outbox) (err error) {
	state := i.State
	if o.Stage != link.Shown.Stage && !link.Dropped {
		if state, err = s.tracker.StateFor(ctx, i, o.Stage); err != nil {
			return err
		}
	}
	stale := slices.DeleteFunc([]string{link.Shown.Label, link.NextLabel}, func(label string) bool { return label == o.Label || !slices.Contains(i.Labels, label) })
	var writes []func() error
	for _, label := range slices.Compact(stale) { // before the intent, which would forget one
		if err := s.write(ctx, i.ID, func() error { return s.tracker.SetLabel(ctx, i, label, false) }); err != nil {
			return err
		}
	}
	adds := o.Label != "" && o.Label != link.Shown.Label && !slices.Contains(i.Labels, o.Label)
	if state != i.State {
		writes = append(writes, func() error {
			// No tracker has a conditional write, so this look leaves a person's move only one round trip in which to be lost.
			if now, err := s.tracker.Fetch(ctx, []string{i.ID}); err != nil || len(now) == 0 || now[0].State != i.State {
				return cmp.Or(err, errMoved)
			}
			at, err := s.tracker.SetState(ctx, i, state)
			if err == nil {
				link.State, link.Updated = state, at
			}
			return err
		})
	}
	if adds {
		writes = append(writes, func() error { return s.tracker.SetLabel(ctx, i, o.Label, true) })
	}
	if len(writes) > 0 {
		err = s.editLink(ctx, i.ID, func(l *ledger.Link) { l.NextState, l.NextLabel = state.ID, o.Label })
	}
	for _, write := range slices.Concat(s.sayings(ctx, t, i, link, o), writes) {
		if err == nil {
			err = s.write(ctx, i.ID, write)
		}
	}
	return err
}

// sayings returns the writes that leave the issue with each of the outbox's comments, once.
func (s *syncer) sayings(ctx context.Context, t *board.Ticket, i Issue, link *ledger.Link, o *outbox) (writes []func() error) {
	say := func(c Comment) (string, error) {
		c.Text = s.mask(c.Text)
		return s.tracker.Say(ctx, i, c)
	}
	own := map[string]string{}
	for _, c := range i.Comments {
		if _, twice := own[c.Mark]; twice { // by a host that was frozen between its guard and its write
			writes = append(writes, func() error { _, err := say(Comment{ID: c.ID}); return err })
		} else if len(c.Mark) == MarkSize {
			own[c.Mark] = c.ID
		}
	}
	if c := (Comment{ID: o.Comment, Text: o.progress, Mark: mark(t.ID, "progress")}); o.Progress != link.Shown.Progress {
		if id, found := own[c.Mark]; found {
			c.ID = id
		}
		writes = append(writes, func() (err error) {
			if o.Comment, err = say(c); c.ID != "" && Refusal(err).Status != 0 { // someone has deleted it
				c.ID = ""
				o.Comment, err = say(c)
			}
			return err
		})
	}
	for _, c := range o.comments {
		if _, found := own[c.Mark]; !found {
			writes = append(writes, func() error { _, err := say(c); return err })
		}
	}
	return writes
}

// write makes one write that the ledger cannot fence, guarded just before. One that can never work is noted and dropped.
func (s *syncer) write(ctx context.Context, id string, write func() error) error {
	err := s.guarded(ctx, write)
	if refusal := Refusal(err); refusal.Status != 0 {
		return s.edit(ctx, func(c *ledger.Change, e *board.Edit) error {
			link, err := ledger.Get(c, ledger.LinkKey(id))
			if link == nil {
				return err
			}
			e.Remark(link.Ticket, fmt.Sprintf("%s has refused a write for good: %v", s.Tracker, &refusal))
			ledger.Put(c, ledger.LinkKey(id), link) // as it is, since a change with only events is not committed
			return nil
		})
	}
	return err
}

func (s *syncer) guarded(ctx context.Context, write func() error) error {
	if err := s.line.space(ctx); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	if err := s.Store.Sync(limited); err != nil {
		return fmt.Errorf("%w: %w", errLedger, err)
	} else if !s.holds(s.Store.Poller(s.Name)) {
		return errSuperseded
	}
	return write()
}

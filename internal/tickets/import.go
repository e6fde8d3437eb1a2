package tickets

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/tickets/importfile"
)

// Imported says what an import did.
type Imported struct {
	First   board.Key // the rest follow it
	Count   int
	Idle    int // of Count, those with no command
	Skipped int // rows whose idempotency keys had filed tickets before
}

// pending is a row on its way to being a ticket.
type pending struct {
	spec      board.Spec
	afterRows []int // earlier rows that it waits for
}

// Import files every row or none. The tickets are staged out of sight, over as
// many commits as they need, and one more commit publishes them.
func (s *Service) Import(ctx context.Context, by board.Actor, file importfile.File) (Imported, error) {
	for _, row := range file.Rows {
		if err := mayFile(by, row.Draft); err != nil {
			return Imported{}, err
		}
	}
	s.store.CatchUp(ctx)
	rows, problems := s.review(file.Rows)
	if problems = append(problems, file.Problems...); len(problems) > 0 {
		slices.SortStableFunc(problems, func(a, b board.Problem) int { return cmp.Compare(a.Line, b.Line) })
		return Imported{}, board.Invalid(problems).Try("nothing was imported; mend the file and import it again")
	}
	done := Imported{Count: len(rows), Skipped: len(file.Rows) - len(rows)}
	for _, row := range rows {
		if row.spec.Run == "" {
			done.Idle++
		}
	}
	if len(rows) == 0 {
		return done, nil
	}
	err := s.filings.Update(context.WithoutCancel(ctx), func(c *ledger.Change) (err error) {
		done.First, err = reserve(c, len(rows))
		ledger.Put(c, ledger.ImportKey(done.First), &ledger.Import{First: done.First, Last: done.First + board.Key(len(rows)-1)})
		return err
	})
	if err != nil {
		return Imported{}, err
	}
	if err = s.stage(ctx, by, done.First, rows); err == nil {
		err = s.publish(ctx, by, done.First)
	}
	if err != nil && s.store.Contact().InTouch {
		_ = s.Abandon(context.WithoutCancel(ctx), done.First) // or else recovery does it
	}
	return done, err
}

// review checks the rows as if each were added in turn, and returns those to
// file. In after, a row may also name another's idempotency key.
func (s *Service) review(rows []importfile.Row) (all []pending, problems []board.Problem) {
	last, names := s.store.LastKey(), map[string]board.Key{}
	for _, row := range rows {
		draft, own := row.Draft, last+board.Key(len(all))+1
		var unknown []board.Problem
		draft.After, unknown = s.resolve(draft.After, names)
		spec, found := draft.Spec()
		found = append(found, unknown...)
		p := pending{spec: spec}
		p.spec.After = nil
		for _, key := range spec.After {
			switch {
			case last < key && key < own:
				p.afterRows = append(p.afterRows, int(key-last-1))
			case key <= last && s.store.Status(key) != "":
				p.spec.After = append(p.spec.After, key)
			default:
				found = append(found, board.Problem{Field: "after", Message: fmt.Sprintf("%s is neither a ticket nor an earlier row", key)})
			}
		}
		earlier := board.Key(0)
		if name := spec.IdempotencyKey; name != "" {
			if _, twice := names[name]; twice {
				found = append(found, board.Problem{Field: "idempotency_key", Message: fmt.Sprintf("%.70q is on an earlier row too", name)})
			}
			if earlier = s.store.FiledAs(name); s.store.Hidden(earlier) {
				found = append(found, board.Problem{Field: "idempotency_key", Message: "an unfinished import has it; try again in a minute"})
			}
			names[name] = cmp.Or(earlier, own)
		}
		if earlier == 0 {
			all = append(all, p)
		}
		for _, problem := range found {
			problem.Line = row.Line
			problems = append(problems, problem)
		}
	}
	return all, problems
}

// resolve turns the idempotency keys in an after list into the keys of their tickets.
func (s *Service) resolve(after []string, rows map[string]board.Key) (keys []string, problems []board.Problem) {
	for _, name := range after {
		key := rows[name]
		if key == 0 {
			key, _ = board.ParseKey(name)
		}
		if key == 0 {
			key = s.store.FiledAs(name)
		}
		if key == 0 {
			problems = append(problems, board.Problem{Field: "after", Message: fmt.Sprintf("%.70q is neither a ticket's key, nor the idempotency key of a ticket or an earlier row", name)})
		} else {
			keys = append(keys, key.String())
		}
	}
	return keys, problems
}

func (s *Service) stage(ctx context.Context, by board.Actor, first board.Key, rows []pending) error {
	now := time.Now()
	for at := 0; at < len(rows); {
		var end int
		err := s.store.Update(ctx, func(c *ledger.Change) error {
			imp, err := underWay(c, first)
			if err != nil {
				return err
			}
			ledger.Put(c, ledger.ImportKey(first), imp) // a new version shows that it is alive
			for end = at; end < len(rows) && !c.Full() && err == nil; end++ {
				err = stageRow(c, first, first+board.Key(end), rows[end], by, now)
			}
			return err
		})
		if err != nil {
			cause := board.AsError(err)
			return board.Errorf(board.Conflict, "nothing was imported: %s", cause.Message).Try("import the file again")
		}
		at = end
	}
	return nil
}

func stageRow(c *ledger.Change, first, key board.Key, row pending, by board.Actor, now time.Time) error {
	if other, err := filedAs(c, row.spec); err != nil {
		return err
	} else if other != 0 {
		return fmt.Errorf("%s was filed meanwhile with one of its idempotency keys", other)
	}
	row.spec.After = slices.Clone(row.spec.After)
	for _, i := range row.afterRows {
		row.spec.After = append(row.spec.After, first+board.Key(i))
	}
	return create(c, key, row.spec, by, now)
}

func (s *Service) publish(ctx context.Context, by board.Actor, first board.Key) error {
	return s.store.Update(ctx, func(c *ledger.Change) error {
		imp, err := underWay(c, first)
		if err != nil {
			return err
		}
		ledger.Delete(c, ledger.ImportKey(first))
		c.Tell(board.Event{
			Name: board.TicketImported, Time: time.Now(), Actor: by, Ticket: imp.First, Through: imp.Last,
			Message: fmt.Sprintf("imported %s to %s", imp.First, imp.Last),
		})
		return nil
	})
}

func underWay(c *ledger.Change, first board.Key) (*ledger.Import, error) {
	imp, err := ledger.Get(c, ledger.ImportKey(first))
	if err == nil && (imp == nil || imp.Abandoned) {
		err = board.Errorf(board.Conflict, "the import stalled, and the fleet gave it up").Try("import the file again")
	}
	return imp, err
}

// Abandon clears away an import that will never be published. Its keys are not used again.
func (s *Service) Abandon(ctx context.Context, first board.Key) error {
	for finished := false; !finished; {
		err := s.store.Update(ctx, func(c *ledger.Change) error {
			imp, err := ledger.Get(c, ledger.ImportKey(first))
			if finished = imp == nil; finished {
				return err
			}
			imp.Abandoned = true
			ledger.Put(c, ledger.ImportKey(first), imp)
			for ; imp.Last >= imp.First && !c.Full(); imp.Last-- {
				if err := unstage(c, first, imp.Last); err != nil {
					return err
				}
			}
			if imp.Last < imp.First {
				ledger.Delete(c, ledger.ImportKey(first))
			} else {
				ledger.Put(c, ledger.ImportKey(first), imp) // what is left of it
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func unstage(c *ledger.Change, first, key board.Key) error {
	t, err := ledger.Get(c, ledger.TicketKey(key))
	if t == nil {
		return err
	}
	if t.IdempotencyKey != "" {
		ledger.Delete(c, ledger.FilingKey(t.IdempotencyKey))
	}
	return c.Unstage(first, key)
}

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
	Idle    int // of Count, those that wait for someone to claim them
	Skipped int // rows whose idempotency keys had filed tickets before
}

// Import files every row or none. The tickets are staged out of sight, over as
// many commits as they need, and one more commit publishes them.
// It uses up the file's rows: each is held once, as a row, as a rehearsed ticket, or in the store.
func (s *Service) Import(ctx context.Context, by board.Actor, file importfile.File) (Imported, error) {
	for _, row := range file.Rows {
		d := row.Draft
		if err := by.MayFile(board.Spec{Run: d.Run, Review: d.Review, Dir: d.Dir, Env: d.Env}); err != nil {
			return Imported{}, err
		}
	}
	s.store.CatchUp(ctx)
	r := s.rehearse(by, file.Rows)
	rows := r.tickets
	if problems := slices.Concat(r.problems, file.Problems); len(problems) > 0 {
		slices.SortStableFunc(problems, func(a, b board.Problem) int { return cmp.Compare(a.Line, b.Line) })
		return Imported{}, board.Invalid(problems).Try("nothing was imported; mend the file and import it again")
	}
	done := Imported{Count: len(rows), Skipped: len(file.Rows) - len(rows)}
	for _, row := range rows {
		if !row.Automatic() && row.Kind == board.Task && row.Status == board.Todo {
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
	if err = s.stage(ctx, by, done.First, r); err == nil {
		err = s.publish(ctx, by, done.First, r.linked)
	}
	if err != nil && s.store.Contact().InTouch {
		_ = s.Abandon(context.WithoutCancel(ctx), done.First) // or else recovery does it
	}
	return done, err
}

func (s *Service) stage(ctx context.Context, by board.Actor, first board.Key, r *rehearsal) error {
	now, rows := time.Now(), r.tickets
	for at := 0; at < len(rows); {
		var end int
		err := s.store.Update(ctx, func(c *ledger.Change) error {
			imp, err := underWay(c, first)
			if err != nil {
				return err
			}
			ledger.Put(c, ledger.ImportKey(first), imp) // a new version shows that it is alive
			for end = at; end < len(rows) && !c.Full() && err == nil; end++ {
				err = stageRow(c, r.born(end, first), by, now)
			}
			return err
		})
		if err != nil {
			cause := board.AsError(err)
			return board.Errorf(board.Conflict, "nothing was imported: %s", cause.Message).Try("import the file again")
		}
		clear(rows[at:end])
		at = end
	}
	return nil
}

func stageRow(c *ledger.Change, t *board.Ticket, by board.Actor, now time.Time) error {
	if other, err := filedAs(c, t.IdempotencyKey); err != nil {
		return err
	} else if other != 0 {
		return fmt.Errorf("%s was filed meanwhile with one of its idempotency keys", other)
	}
	remember(c, t)
	e := board.NewEdit(c.Board(), nil, by, now)
	if err := e.File(t); err != nil {
		return err
	}
	return c.Apply(e.Steps)
}

func (s *Service) publish(ctx context.Context, by board.Actor, first board.Key, linked bool) error {
	return s.store.Update(ctx, func(c *ledger.Change) error {
		imp, err := underWay(c, first)
		if err == nil && linked { // the board may have changed since the rehearsal
			err = s.rules.checkCycles(c, nil, imp.First, imp.Last)
		}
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
				if err := s.unstage(c, first, imp.Last); err != nil {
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

func (s *Service) unstage(c *ledger.Change, first, key board.Key) error {
	t, err := c.Ticket(key)
	if t == nil {
		return err
	}
	if t.IdempotencyKey != "" {
		ledger.Delete(c, ledger.FilingKey(t.IdempotencyKey))
	}
	if err := c.Unstage(first, key); err != nil {
		return err
	}
	e := board.NewEdit(c.Board(), nil, s.rules.self(), time.Now())
	if err := e.Unlink(t, &board.Ticket{}); err != nil {
		return err
	}
	return c.Apply(e.Steps)
}

package tickets

import (
	"context"

	"muster/internal/board"
	"muster/internal/ledger"
)

// Add files a ticket. If its idempotency key has filed one before, it returns
// that one, and fresh is false.
func (s *Service) Add(ctx context.Context, by board.Actor, d board.Draft) (t *board.Ticket, fresh bool, err error) {
	born, problems := d.Ticket()
	if err := by.MayFile(born.Spec); err != nil {
		return nil, false, err
	}
	for field, keys := range map[string][]board.Key{"after": born.After, "related": born.Related, "parent": {born.Parent}} {
		for _, key := range keys {
			if key == 0 {
				continue
			} else if _, err := s.Find(ctx, key); err != nil {
				problems = append(problems, board.Problem{Field: field, Message: err.Error()})
			}
		}
	}
	if len(problems) > 0 {
		return nil, false, board.Invalid(problems).Try("muster add --help")
	}
	var key board.Key
	start := s.newHeadStart()
	// Others ride in the same commit, so this caller's hanging up must not end it.
	err = s.filings.Update(context.WithoutCancel(ctx), func(c *ledger.Change) (err error) {
		key, fresh, err = start.File(c, s.rules, by, *born)
		return err
	})
	if start.End(err == nil); err != nil {
		if cause := board.AsError(err); cause.Code == board.OutcomeUnknown {
			err = board.Errorf(cause.Code, "%s", cause.Message).Try("muster ls, before you add it again; with --idempotency-key that is always safe")
		}
		return nil, false, err
	}
	if s.store.Hidden(key) {
		return nil, false, board.Errorf(board.Conflict, "an import under way has the same idempotency key").Try("run it again once that has ended")
	}
	t, err = s.Find(ctx, key)
	return t, fresh, err
}

// File files a ticket, unless its idempotency key has filed one.
func (r Rules) File(c *ledger.Change, by board.Actor, t board.Ticket) (key board.Key, fresh bool, err error) {
	if key, err = filedAs(c, t.IdempotencyKey); key != 0 || err != nil {
		return key, false, err
	}
	err = r.edit(c, 0, by, func(e *board.Edit) error {
		if err := e.File(&t); err != nil || t.Parent == 0 || len(t.After) == 0 {
			return err // only its parent can be waiting for a new ticket
		}
		return r.checkCycles(c, e.Changed, t.Key, t.Key)
	})
	remember(c, &t)
	return t.Key, true, err
}

// filedAs returns the ticket that an idempotency key has filed, or 0.
func filedAs(c *ledger.Change, idempotencyKey string) (board.Key, error) {
	if idempotencyKey == "" {
		return 0, nil
	}
	earlier, err := ledger.Get(c, ledger.FilingKey(idempotencyKey))
	if earlier == nil {
		return 0, err
	}
	return earlier.Ticket, nil
}

func remember(c *ledger.Change, t *board.Ticket) {
	if t.IdempotencyKey != "" {
		ledger.Put(c, ledger.FilingKey(t.IdempotencyKey), &ledger.Filing{Ticket: t.Key})
	}
}

package tickets

import (
	"context"

	"muster/internal/board"
	"muster/internal/ledger"
)

// Update is what a project's run has to record.
type Update struct {
	Progress *board.Progress `json:"progress,omitempty"`
	Passed   []board.Passage `json:"passed,omitempty"`
	Usage    board.Usage     `json:"usage,omitzero"`
	Model    string          `json:"model,omitempty"` // which the usage is of
	// Begin asks leave to start an agent. The run is counted first, at an unknown cost, so that no crash can hide it.
	Begin bool `json:"begin,omitempty"`
}

// Standing is a run's ticket after an update, and what it may still spend.
type Standing struct {
	Ticket *board.Ticket `json:"ticket"`
	Budget float64       `json:"budget"`
	Hold   string        `json:"hold,omitempty"` // why the ticket has no leave
	Wait   string        `json:"wait,omitempty"` // why the fleet has none
}

// Record commits [Rules.Record].
func (s *Service) Record(ctx context.Context, by Caller, u Update) (now Standing, err error) {
	err = s.runs.Update(ctx, func(c *ledger.Change) (err error) {
		now, err = s.rules.Record(c, by, u)
		return err
	})
	return now, err
}

// Record stores a run's update under its fence.
func (r Rules) Record(c *ledger.Change, by Caller, u Update) (now Standing, err error) {
	err = r.edit(c, by.Ticket, r.self(), func(e *board.Edit) error {
		if err := by.fenced(e.Lookup(by.Ticket)); err != nil {
			return err
		}
		purse, payer, usage := r.Replica.Purse(r.Now()), e.Lookup(by.Ticket).Payer(e), u.Usage
		now = Standing{Budget: min(purse.Caps.Ticket-payer.Cost, purse.Caps.Day-purse.Today.Cost())}
		if u.Begin {
			if now.Hold, now.Wait = payer.Overspent(purse.Caps), purse.Closed(); now.Hold+now.Wait == "" {
				usage = usage.Plus(board.Usage{Runs: 1, Unknown: 1})
			}
		}
		err := e.Record(by.Ticket, u.Progress, u.Passed)
		if err == nil && usage != (board.Usage{}) {
			err = r.charge(c, e, by.Ticket, usage, u.Model)
		}
		now.Ticket = e.Lookup(by.Ticket)
		return err
	})
	return now, err
}

func (r Rules) charge(c *ledger.Change, e *board.Edit, key board.Key, usage board.Usage, model string) error {
	day := ledger.SpendKey(board.Day(r.Now()), r.Host)
	sum, err := ledger.Get(c, day)
	if err != nil {
		return err
	} else if sum == nil {
		sum = &board.Usage{}
	}
	ledger.Put(c, day, new(sum.Plus(usage)))
	return e.Charge(key, usage, model)
}

package tickets

import (
	"errors"
	"slices"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
)

// Claim takes a ticket for this host's boot, on condition that the ticket, its
// dependencies, the host and the pause are all still as they were read.
func (r Rules) Claim(c *ledger.Change, key board.Key, boot ownership.BootID) error {
	self, hostErr := ledger.Get(c, ledger.HostKey(r.Host))
	fleet, fleetErr := ledger.Get(c, ledger.FleetKey)
	if err := errors.Join(hostErr, fleetErr); err != nil {
		return err
	} else if self == nil || fleet == nil || fleet.Paused || !self.In(boot) || self.Withdrawn() != "" {
		return ErrOvertaken
	}
	return r.edit(c, key, r.self(), func(e *board.Edit) error {
		t := e.Lookup(key)
		switch cast := t.Cast(e, r.Replica.Purse(r.Now())); {
		case t.Fence.Held() || t.NotBefore.After(r.Now()) || cast.Wait.Message != "" || self.Lacks(cast.Needs) != "":
			return ErrOvertaken
		case t.Landing != nil:
			if err := takeTurn(c, t); err != nil {
				return err
			}
			return e.StartLanding(key, fleet.Epoch, r.Host, boot)
		case t.Status != board.Todo || !t.Automatic() || t.MayClaim(board.RunActor(key), e) != nil || t.OpenChild(e) != 0:
			return ErrOvertaken
		default:
			return e.Start(key, cast.Agent, fleet.Epoch, r.Host, boot)
		}
	})
}

// takeTurn lets a project land one ticket at a time.
func takeTurn(c *ledger.Change, t *board.Ticket) error {
	last, err := ledger.Get(c, ledger.LandingKey(t.Project))
	if last != nil {
		if other, _ := c.Ticket(last.Ticket); other != nil && other.Landing != nil && other.Fence.Held() {
			return ErrOvertaken
		}
	}
	ledger.Put(c, ledger.LandingKey(t.Project), &ledger.Filing{Ticket: t.Key})
	return err
}

// Settle records a run's result if its fence still holds. The check and the
// write are one commit.
func (r Rules) Settle(c *ledger.Change, key board.Key, fence ownership.Fence, end board.Ending) (verdict ownership.Verdict, err error) {
	err = r.edit(c, key, r.self(), func(e *board.Edit) error {
		if verdict = fence.Judge(e.Lookup(key).Fence); verdict == ownership.Held {
			if p := end.Parked; p != nil {
				ledger.Put(c, ledger.ParkingKey(p.Account), p)
				c.Tell(board.Event{Name: board.AccountParked, Time: r.Now(), Actor: r.self(), Message: p.Account + " until " + p.Until.UTC().Format(time.RFC3339) + ": " + p.Reason})
			}
			return e.Finish(key, end, r.Backoff)
		}
		if slices.ContainsFunc(e.Lookup(key).Runs, func(run board.Run) bool { return run.Generation == fence.Generation && run.Result == end.Result }) {
			verdict = ownership.Held // an earlier try landed, and its answer was lost
		}
		return nil
	})
	return verdict, err
}

// TakeOver frees a ticket from a fence whose boot has ended.
func (r Rules) TakeOver(c *ledger.Change, key board.Key, fence ownership.Fence, why string) error {
	holder, err := ledger.Get(c, ledger.HostKey(fence.Host))
	if err != nil {
		return err
	}
	return r.edit(c, key, r.self(), func(e *board.Edit) error {
		if e.Lookup(key).Fence != fence || holder != nil && holder.In(fence.Boot) {
			return ErrOvertaken
		}
		return e.TakeOver(key, why)
	})
}

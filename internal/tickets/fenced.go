package tickets

import (
	"context"
	"errors"
	"slices"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
)

// ClaimResult says how a claim ended.
type ClaimResult string

// A claim that could not be written is not a lost race, and is never counted as one.
const (
	Won    ClaimResult = "won"
	Lost   ClaimResult = "lost"
	Failed ClaimResult = "failed"
)

// Claim takes a ticket for this host's boot, on condition that the ticket, its
// dependencies, the host and the pause are all still as they were read.
func (s *Service) Claim(ctx context.Context, key board.Key, boot ownership.BootID) (ClaimResult, error) {
	err := s.runs.Update(ctx, func(c *ledger.Change) error {
		self, hostErr := ledger.Get(c, ledger.HostKey(s.host))
		fleet, fleetErr := ledger.Get(c, ledger.FleetKey)
		if err := errors.Join(hostErr, fleetErr); err != nil {
			return err
		} else if self == nil || fleet == nil || fleet.Paused || !self.In(boot) || self.Withdrawn() != "" {
			return errOvertaken
		}
		return s.edit(c, key, s.self, func(e *board.Edit) error {
			t := e.Lookup(key)
			switch cast := t.Cast(e, s.store.Purse(time.Now())); {
			case t.Fence.Held() || t.NotBefore.After(time.Now()) || cast.Wait.Message != "" || self.Lacks(cast.Needs) != "":
				return errOvertaken
			case t.Landing != nil:
				if err := takeTurn(c, t); err != nil {
					return err
				}
				return e.StartLanding(key, fleet.Epoch, s.host, boot)
			case t.Status != board.Todo || !t.Automatic() || t.MayClaim(board.RunActor(key), e) != nil || t.OpenChild(e) != 0:
				return errOvertaken
			default:
				return e.Start(key, cast.Agent, fleet.Epoch, s.host, boot)
			}
		})
	})
	switch {
	case err == nil:
		return Won, nil
	case errors.Is(err, errOvertaken):
		return Lost, nil
	}
	return Failed, err
}

// takeTurn lets a project land one ticket at a time.
func takeTurn(c *ledger.Change, t *board.Ticket) error {
	last, err := ledger.Get(c, ledger.LandingKey(t.Project))
	if last != nil {
		if other, _ := c.Ticket(last.Ticket); other != nil && other.Landing != nil && other.Fence.Held() {
			return errOvertaken
		}
	}
	ledger.Put(c, ledger.LandingKey(t.Project), &ledger.Filing{Ticket: t.Key})
	return err
}

// Settle records a run's result if its fence still holds. The check and the
// write are one commit. The error says why a verdict is unverifiable.
func (s *Service) Settle(ctx context.Context, key board.Key, fence ownership.Fence, end board.Ending) (ownership.Verdict, error) {
	var verdict ownership.Verdict
	err := s.runs.Update(ctx, func(c *ledger.Change) error {
		return s.edit(c, key, s.self, func(e *board.Edit) error {
			if verdict = fence.Judge(e.Lookup(key).Fence); verdict == ownership.Held {
				if p := end.Parked; p != nil {
					ledger.Put(c, ledger.ParkingKey(p.Account), p)
					c.Tell(board.Event{Name: board.AccountParked, Time: time.Now(), Actor: s.self, Message: p.Account + " until " + p.Until.UTC().Format(time.RFC3339) + ": " + p.Reason})
				}
				return e.Finish(key, end, s.backoff)
			}
			if slices.ContainsFunc(e.Lookup(key).Runs, func(run board.Run) bool { return run.Generation == fence.Generation && run.Result == end.Result }) {
				verdict = ownership.Held // an earlier try landed, and its answer was lost
			}
			return nil
		})
	})
	if err != nil {
		return ownership.Unverifiable, err
	}
	return verdict, nil
}

// TakeOver frees a ticket from a fence whose boot has ended, and reports whether this call did it.
func (s *Service) TakeOver(ctx context.Context, key board.Key, fence ownership.Fence, why string) (bool, error) {
	err := s.runs.Update(ctx, func(c *ledger.Change) error {
		holder, err := ledger.Get(c, ledger.HostKey(fence.Host))
		if err != nil {
			return err
		}
		return s.edit(c, key, s.self, func(e *board.Edit) error {
			if e.Lookup(key).Fence != fence || holder != nil && holder.In(fence.Boot) {
				return errOvertaken
			}
			return e.TakeOver(key, why)
		})
	})
	if errors.Is(err, errOvertaken) {
		return false, nil
	}
	return err == nil, err
}

package tracker

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
)

// update commits a change under the connection's fence.
func (s *syncer) update(ctx context.Context, build func(*ledger.Change) error) error {
	return blameLedger(s.Store.Update(ctx, func(c *ledger.Change) error {
		if err := s.checkFence(c); err != nil {
			return err
		}
		return build(c)
	}))
}

// checkFence makes a change depend on this host's still being the poller.
func (s *syncer) checkFence(c *ledger.Change) error {
	if p, _ := ledger.Get(c, ledger.PollerKey(s.Name)); p == nil || !s.holds(*p) {
		return errSuperseded
	}
	return nil
}

// blameLedger marks a failure of the ledger, so that it is not reported as the tracker's.
func blameLedger(err error) error {
	if failure, ok := errors.AsType[*board.Error](err); ok && (failure.Code == board.LedgerUnavailable || failure.Code == board.OutcomeUnknown) {
		return fmt.Errorf("%w: %w", errLedger, err)
	}
	return err
}

func (s *syncer) edit(ctx context.Context, rule func(*ledger.Change, *board.Edit) error) error {
	return s.update(ctx, func(c *ledger.Change) error {
		return s.Tickets.Edit(c, func(e *board.Edit) error { return rule(c, e) })
	})
}

// editLink asks nothing of the ledger if the replica shows no change to make.
func (s *syncer) editLink(ctx context.Context, id string, change func(*ledger.Link)) error {
	if link := s.Store.Link(id); link == nil || !changes(link, change) {
		return nil
	}
	return s.update(ctx, func(c *ledger.Change) error { return putLink(c, id, change) })
}

func putLink(c *ledger.Change, id string, change func(*ledger.Link)) error {
	link, err := ledger.Get(c, ledger.LinkKey(id))
	if link != nil && changes(link, change) {
		ledger.Put(c, ledger.LinkKey(id), link)
	}
	return err
}

func changes(link *ledger.Link, change func(*ledger.Link)) bool {
	was := *link
	change(link)
	return !reflect.DeepEqual(was, *link)
}

func alertOf(connection string) ledger.Alert {
	return ledger.Alert{Code: "tracker_failing/" + connection, Tier: ledger.Overdue, Title: connection, Hint: "muster connect ls"}
}

// report records when the connection's trouble begins and ends, so that every host can tell of it.
func (s *syncer) report(ctx context.Context, err error) error {
	if errors.Is(err, errSuperseded) || errors.Is(err, errLedger) || ctx.Err() != nil {
		return err
	}
	was, trouble := s.Store.Poller(s.Name), ""
	s.failures++
	if err == nil {
		s.failures = 0
	} else if fault, ok := errors.AsType[*Fault](err); ok {
		trouble = fault.Error()
	} else {
		trouble = s.mask(err.Error())
	}
	alert := alertOf(s.Name)
	alert.Since, alert.Message = was.Since, "the tracker cannot be used: "+trouble
	_, told := s.Store.Alerts()[string(alert.Key())]
	overdue := trouble != "" && was.Trouble != "" && time.Since(was.Since) > alertAfter*s.Every && !told
	if s.failures == 1 || (trouble == "") == (was.Trouble == "") && !overdue { // one failure is no trouble
		return err
	}
	return errors.Join(err, s.update(ctx, func(c *ledger.Change) error {
		now := s.fence
		switch {
		case overdue:
			ledger.Put(c, alert.Key(), &alert)
			return nil
		case trouble != "":
			now.Trouble, now.Since = trouble, time.Now()
		case told:
			ledger.Delete(c, alert.Key())
		}
		ledger.Put(c, ledger.PollerKey(s.Name), &now)
		return nil
	}))
}

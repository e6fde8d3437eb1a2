package recovery

import (
	"context"
	"errors"
	"time"

	"muster/cluster"
	"muster/ownership"
)

// ErrTwin means that two daemons have this host's identity.
var ErrTwin = errors.New("another daemon is running as this host")

// succession is a daemon's wait for a boot that began somewhere else: in another
// directory, on another machine, or before this one restarted. It cannot kill that
// boot's runs, and may be a copy. So it challenges the boot as any peer would.
type succession struct {
	expiry Step // that follows its challenge
	timers Timers
}

// next returns the step to take now against the last boot, if there is one. It fails if that boot has answered.
func (s *succession) next(last *ownership.Host, contact, now time.Time) ([]Action, error) {
	step := Step{Kind: Expire, Host: last.Name, Boot: last.Boot, Challenges: last.Challenges}
	switch {
	case s.expiry.Boot == last.Boot && last.Answers >= s.expiry.Challenges:
		return nil, ErrTwin
	case last.Challenged():
		s.expiry = step
		due, _ := s.timers.Due([]Action{{step, last.Grace, "it has started again, and its last boot did not answer"}}, contact, now)
		return due, nil
	}
	s.expiry = step
	s.expiry.Challenges++
	step.Kind = Challenge
	return []Action{{Step: step, Reason: "a daemon has started as it, somewhere else"}}, nil
}

// outwait is a beat while the last boot may still be running elsewhere.
func (l *Lease) outwait(ctx context.Context, last *ownership.Host) error {
	due, err := l.succession.next(last, l.Store.Contact().Since, time.Now())
	for _, a := range due {
		err = l.editSelf(ctx, func(h *ownership.Host, tell cluster.Tell) {
			if event := a.apply(h); event != "" {
				tell(event, a.Reason)
			}
		})
	}
	if err != nil {
		return err
	}
	return errors.New("its last boot was in another place, or before the machine restarted, and has a grace period to show that it still runs")
}

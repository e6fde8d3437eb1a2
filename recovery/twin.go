package recovery

import (
	"errors"
	"time"

	"muster/ownership"
)

// ErrTwin means that two daemons have this host's identity.
var ErrTwin = errors.New("another daemon is running as this host")

// Outwait returns what to do now about a boot that began in another home: in another directory, on
// another machine, or before this one restarted. This daemon cannot kill that boot's runs, and may
// be a copy. So it challenges the boot as any peer would, and gives up if that answers.
func (t *Tenure) Outwait(last *ownership.Host, contact, now time.Time) ([]Action, error) {
	if t.outwaited != last.Boot {
		t.outwaited, t.inherited = last.Boot, last.Challenges
	}
	step := Step{Kind: Expire, Host: last.Name, Boot: last.Boot, Challenges: last.Challenges}
	switch {
	case last.Answers > t.inherited: // an answer to an older challenge may have been sent before that boot died
		return nil, ErrTwin
	case last.Challenged():
		due, _ := t.timers.Due([]Action{{step, last.Grace, "it has started again, and its last boot did not answer"}}, contact, now)
		return due, nil
	}
	step.Kind = Challenge
	return []Action{{Step: step, Reason: "a daemon has started as it, somewhere else"}}, nil
}

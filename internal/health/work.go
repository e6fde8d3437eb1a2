package health

import (
	"fmt"
	"time"

	"muster/internal/board"
)

// The invariants of the tickets, which are judged from the last survey.

func about(key board.Key, n Notice) Notice {
	n.Ticket = key
	return n
}

// each words the findings that have lasted for a limit.
func (f Facts) each(findings []Finding, limit time.Duration, word func(x Finding, age string) Notice) (all []Notice) {
	for _, x := range findings {
		if f.At.Sub(x.Since) >= limit && len(all) < maxNotices {
			all = append(all, about(x.Ticket, word(x, f.ago(x.Since))))
		}
	}
	return all
}

func (f Facts) dispatch() []Notice {
	limit := f.Settings.Limits.Dispatch
	return append(f.each(f.Dealt, limit, func(x Finding, age string) Notice {
		return on(x.Detail, notice("starved", "muster doctor, on "+x.Detail, "%s has waited %s, though it is next and %s has a free slot for it", x.Ticket, age, x.Detail))
	}), f.each(f.Unplaced, 15*limit, func(x Finding, age string) Notice {
		return notice("unplaced", "muster why "+x.Ticket.String(), "%s, and any like it, has waited %s with no host up that could take it", x.Ticket, age)
	})...)
}

func (f Facts) inFlight() []Notice {
	return f.each(f.Runless, f.Settings.Limits.Dispatch, func(x Finding, age string) Notice {
		return on(x.Detail, notice("no_run", "muster retry "+x.Ticket.String()+", or restart "+x.Detail, "%s has been held by %s for %s, and has no run there", x.Ticket, x.Detail, age))
	})
}

func (f Facts) phaseAge() []Notice {
	return f.each(f.Phases, f.Settings.Limits.Phase, func(x Finding, age string) Notice {
		return notice("phase_old", fmt.Sprintf("muster logs %s -f; muster retry %[1]s starts it afresh", x.Ticket), "%s has been in its %s phase for %s", x.Ticket, x.Detail, age)
	})
}

func (f Facts) triage() []Notice {
	return f.each(f.Triaging, f.Settings.Limits.Triage, func(x Finding, age string) Notice {
		return notice("triage_silent", fmt.Sprintf("muster why %s, and muster logs %[1]s", x.Ticket), "%s has had no answer from its %s for %s", x.Ticket, x.Detail, age)
	})
}

func (f Facts) eventRate() []Notice {
	return f.each(f.Runaway, 0, func(x Finding, _ string) Notice {
		return f.mend(Hold, notice("runaway", "muster events --ticket "+x.Ticket.String()+" --since 10m", "%s has had %s events within ten minutes", x.Ticket, x.Detail))
	})
}

func (f Facts) pulls() []Notice {
	return f.each(f.Pulls, f.Settings.Limits.Pull, func(x Finding, age string) Notice {
		return notice("pull_stalled", "muster why "+x.Ticket.String(), "the pull request of %s has waited %s: %s", x.Ticket, age, x.Detail)
	})
}

func (f Facts) blockedTree() []Notice {
	return f.each(f.Roots, 0, func(x Finding, _ string) Notice {
		return notice("blocked_tree", "muster why "+x.Ticket.String(), "%s %s", x.Ticket, x.Detail)
	})
}

func (f Facts) stalls() []Notice {
	if f.Blocked == 0 {
		return nil
	}
	all := []Notice{notice("blocked", "muster ls --status blocked", "blocked tickets wait for a person: %d", f.Blocked)}
	return append(all, f.each(f.GivenUp, f.Settings.Limits.Repull, func(x Finding, age string) Notice {
		return f.mend(Repull, notice("given_up", "muster retry "+x.Ticket.String(), "the fleet gave up on %s %s ago", x.Ticket, age))
	})...)
}

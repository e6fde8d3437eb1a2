package board

import (
	"fmt"
	"slices"
	"time"

	"muster/internal/board/project"
)

// Cast is who is to do a ticket, or why nobody can yet.
type Cast struct {
	Agent string   // "" where no agent is needed
	Needs []string // of the host: the ticket's labels, and the agent's
	Wait  Concern
	Until time.Time // when time alone could change it, or zero
}

// Cast picks the agent for a ticket that the fleet works: the first of the chain whose account is not parked.
func (t *Ticket) Cast(board Tickets, purse Purse) Cast {
	if t.Project == "" {
		return Cast{Needs: t.Needs}
	}
	p := board.Project(t.Project)
	switch {
	case p == nil:
		return Cast{Wait: wait("its project "+t.Project+" cannot be read", "muster project apply "+t.Project+" FILE")}
	case t.Landing != nil:
		return Cast{Needs: with(t.Needs, project.Command.Label()), Wait: t.pullHoldup(board)}
	case t.Overtaken():
		return Cast{Wait: wait("its pull request was merged by hand, so it gets no further round", t.try("cancel KEY"))}
	case t.Run != "":
		return Cast{Needs: with(t.Needs, project.Command.Label())}
	case purse.Closed() != "":
		raise := "--day-runs N"
		if purse.Today.Cost() >= purse.Caps.Day {
			raise = "--day DOLLARS"
		}
		return Cast{Wait: wait(purse.Closed(), "muster spend "+raise+", or wait for midnight UTC")}
	}
	first, soonest := p.Worker, Parking{}
	if t.Audit != nil {
		first = p.Reviewer
	} else if t.Consult != nil {
		first = p.Director
	}
	for _, name := range p.Chain(first) {
		i := slices.IndexFunc(purse.Parked, func(parked Parking) bool { return parked.Account == p.Agents[name].Account })
		if i < 0 {
			return Cast{Agent: name, Needs: with(t.Needs, p.Agents[name].Kind.Label()), Until: soonest.Until}
		} else if soonest.Until.IsZero() || purse.Parked[i].Until.Before(soonest.Until) {
			soonest = purse.Parked[i]
		}
	}
	if first == "" {
		return Cast{Wait: wait("its project no longer has an agent for it", t.try("cancel KEY"))}
	}
	return Cast{Until: soonest.Until, Wait: wait(fmt.Sprintf("the account %s is parked until %s: %s", soonest.Account, soonest.Until.UTC().Format("Jan 2 15:04 MST"), soonest.Reason), "muster spend")}
}

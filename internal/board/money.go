package board

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"muster/internal/board/project"
)

// Usage is what some runs of agents have taken. Costs are in dollars.
type Usage struct {
	Runs      int     `json:"runs,omitempty"`
	Input     int64   `json:"input_tokens,omitempty"`
	Output    int64   `json:"output_tokens,omitempty"`
	Measured  float64 `json:"measured,omitempty" doc:"Cost that agents reported."`
	Estimated float64 `json:"estimated,omitempty" doc:"Cost worked out from tokens and a price."`
	Unknown   int     `json:"unknown,omitempty" doc:"Runs whose cost is in neither."`
}

// Plus returns the sum of two usages.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.Runs + v.Runs, u.Input + v.Input, u.Output + v.Output, u.Measured + v.Measured, u.Estimated + v.Estimated, u.Unknown + v.Unknown}
}

// Cost is all that is known of it.
func (u Usage) Cost() float64 { return u.Measured + u.Estimated }

func (u Usage) String() string {
	s := fmt.Sprintf("$%.2f measured", u.Measured)
	if u.Estimated > 0 {
		s += fmt.Sprintf(", $%.2f estimated", u.Estimated)
	}
	if u.Unknown > 0 {
		s += fmt.Sprintf(", unknown for %d", u.Unknown)
	}
	return fmt.Sprintf("agent runs: %d; %s; %d tokens in, %d out", u.Runs, s, u.Input, u.Output)
}

// Caps bound what agents spend. A ticket's include its reviews.
type Caps struct {
	Ticket     float64 `json:"ticket,omitempty" minimum:"0" doc:"Dollars for one ticket."`
	TicketRuns int     `json:"ticket_runs,omitempty" minimum:"0" doc:"Agent runs for one ticket."`
	Day        float64 `json:"day,omitempty" minimum:"0" doc:"Dollars for the fleet in one day, by UTC."`
	DayRuns    int     `json:"day_runs,omitempty" minimum:"0" doc:"Runs of unknown cost for the fleet in one day."`
}

// Over returns the caps, with each that is not set taken from others.
func (c Caps) Over(other Caps) Caps {
	return Caps{cmp.Or(c.Ticket, other.Ticket), cmp.Or(c.TicketRuns, other.TicketRuns), cmp.Or(c.Day, other.Day), cmp.Or(c.DayRuns, other.DayRuns)}
}

// DefaultCaps hold until the operator sets others.
var DefaultCaps = Caps{Ticket: 10, TicketRuns: 20, Day: 100, DayRuns: 500}

// Parking keeps an account from use until its limit resets.
type Parking struct {
	Account string    `json:"account"`
	Until   time.Time `json:"until"`
	Reason  string    `json:"reason"`
}

// Purse is what the fleet may spend at one moment.
type Purse struct {
	Caps   Caps      `json:"caps"`
	Today  Usage     `json:"today"`
	Parked []Parking `json:"parked"`
}

// Day names the day that a moment's spending counts toward.
func Day(now time.Time) string { return now.UTC().Format(time.DateOnly) }

// Closed says why no agent may start today, or is "".
func (p Purse) Closed() string {
	switch {
	case p.Today.Cost() >= p.Caps.Day:
		return fmt.Sprintf("the fleet has spent $%.2f today, and its cap is $%g", p.Today.Cost(), p.Caps.Day)
	case p.Today.Unknown >= p.Caps.DayRuns:
		return fmt.Sprintf("the fleet has made %d runs of unknown cost today, and its cap is %d", p.Today.Unknown, p.Caps.DayRuns)
	}
	return ""
}

// Overspent says why the ticket may pay for no more runs, or is "".
func (t *Ticket) Overspent(c Caps) string {
	switch {
	case t.Cost >= c.Ticket:
		return fmt.Sprintf("%s has spent $%.2f, and its cap is $%g; a person must decide whether it is worth more", t.Key, t.Cost, c.Ticket)
	case t.AgentRuns >= c.TicketRuns:
		return fmt.Sprintf("%s has had %d agent runs, which is its cap; a person must decide whether it is worth more", t.Key, t.AgentRuns)
	}
	return ""
}

// Payer returns the ticket that pays for this one's runs. A review that a person has released pays for itself.
func (t *Ticket) Payer(board Tickets) *Ticket {
	if t.Subject() != 0 && !t.Released {
		return cmp.Or(board.Lookup(t.Subject()), t)
	}
	return t
}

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

// Charge adds usage to a ticket, to its current run, and to the ticket that it is about.
func (e *Edit) Charge(key Key, u Usage, model string) error {
	add := func(t *Ticket) { t.Usage, t.AgentRuns, t.Cost = t.Usage.Plus(u), t.AgentRuns+u.Runs, t.Cost+u.Cost() }
	if subject := e.Lookup(key).Subject(); e.Lookup(subject) != nil {
		if err := e.change(subject, add); err != nil {
			return err
		}
	}
	return e.change(key, func(t *Ticket) {
		add(t)
		t.Runs = slices.Clone(t.Runs)
		run := &t.Runs[len(t.Runs)-1]
		run.Usage, run.Model = run.Usage.Plus(u), shorten(cmp.Or(model, run.Model), 100)
	})
}

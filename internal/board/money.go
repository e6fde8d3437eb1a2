package board

import (
	"cmp"
	"fmt"
	"slices"
	"time"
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

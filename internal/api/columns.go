package api

import (
	"cmp"
	"slices"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/scheduler"
)

// columns counts the tickets that pass a filter by status, and keeps the most urgent of each as cards.
func (s *Server) columns(f filter, cards int, finished []*board.Ticket, now scheduler.Situation) []wire.Column {
	first, counts := map[board.Status][]*board.Ticket{}, map[board.Status]int{}
	for t := range s.matches(f, false, 0) {
		counts[t.Status]++
		list, rank := first[t.Status], slices.Index(board.Priorities, t.Priority)
		at := len(list)
		for at > 0 && slices.Index(board.Priorities, list[at-1].Priority) > rank {
			at--
		}
		if at < cards {
			first[t.Status] = slices.Insert(list[:min(len(list), cards-1)], at, t)
		}
	}
	for _, t := range finished { // a review that is over is no news, unless it is asked for
		if f.passes(t) && (t.Subject() == 0 || len(f.tests) > 0) {
			if counts[t.Status]++; len(first[t.Status]) < cards {
				first[t.Status] = append(first[t.Status], t)
			}
		}
	}
	var columns []wire.Column
	for _, status := range board.Statuses {
		column := wire.Column{Status: status, Count: counts[status], Cards: []wire.Card{}}
		for _, t := range first[status] {
			column.Cards = append(column.Cards, presentCard(t, now))
		}
		columns = append(columns, column)
	}
	return columns
}

func presentCard(t *board.Ticket, now scheduler.Situation) wire.Card {
	run := t.LastRun()
	c := wire.Card{
		Key: t.Key.String(), Title: t.Title, Priority: string(t.Priority), Role: string(t.Role()), Project: t.Project, Host: run.Host,
		Phase: string(t.Phase()), Round: int(t.Round), Cost: t.Usage.Cost(), Waiting: now.Why(t).Reason, Stalled: t.Stall(now.Tickets) != "",
	}
	for _, run := range t.Runs { // a landing has none
		c.Agent = cmp.Or(run.Agent, c.Agent)
	}
	if who := cmp.Or(t.Holder, t.Assignee); who != "" && !who.Run() {
		c.Agent = string(who)
	}
	return c
}

package api

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
	"muster/scheduler"
)

const (
	maxNeeds = 50
	// pulse is how often a stream says something, by which a reader knows that it is alive.
	pulse = 2 * time.Second
)

type overviewInput struct {
	Selection
	Cards  int    `query:"cards" minimum:"1" maximum:"1000" default:"20" doc:"How many to a column."`
	Window string `query:"window" doc:"How far back the timeline goes. The default is 2h."`
	Follow bool   `query:"follow" doc:"Go on as things change."`
}

func (s *Server) overview(ctx context.Context, g cluster.Grant, in *overviewInput) (*huma.StreamResponse, error) {
	f, err := s.filter(ctx, g.Actor, in.Selection)
	if err != nil {
		return nil, err
	}
	window, err := duration("window", in.Window, 2*time.Hour)
	return stream(func(out lines[wire.Overview]) error {
		// A change goes out at once. Many in a row are gathered, for longer the longer they go on.
		var sent wire.Overview
		for rest := time.Duration(0); ; {
			committed, regrouped, began := s.Store.Changed(), s.Node.Changed(), time.Now()
			if err := cmp.Or(out.send(news(&sent, s.look(g, f, in.Cards, window))), out.flush()); err != nil || !in.Follow {
				return err
			}
			time.Sleep(rest)
			rest = min(time.Second, time.Since(began)+rest/4)
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-committed:
			case <-regrouped:
			case <-time.After(pulse):
			}
			if time.Since(began) > 2*rest {
				rest = 0
			}
		}
	}), err
}

// news returns the parts of an overview that differ from those sent, and takes note of them.
func news(sent *wire.Overview, now wire.Overview) wire.Overview {
	return wire.Overview{
		Summary: now.Summary, Needs: changed(&sent.Needs, now.Needs), Board: changed(&sent.Board, now.Board),
		Fleet: changed(&sent.Fleet, now.Fleet), Timeline: changed(&sent.Timeline, now.Timeline),
	}
}

func changed[T any](sent **T, now *T) *T {
	if reflect.DeepEqual(*sent, now) {
		return nil
	}
	*sent = now
	return now
}

func (s *Server) look(g cluster.Grant, f filter, cards int, window time.Duration) wire.Overview {
	facts, now, lately := s.Health.Facts(), s.survey(), s.recent.update(s.Store)
	queue, needs := s.todo(g.Actor, facts.Fleet), s.needs(g, facts, maxNeeds)
	needs = append(needs, s.assignments(g, queue.assigned, needs)...)
	columns, posts := s.columns(f, cards, lately.finished, now), s.posts(facts.Fleet, queue.owned)
	return wire.Overview{
		Summary: s.summary(g, facts, posts, len(needs), queue.unplaced, lately), Needs: new(needs[:min(len(needs), maxNeeds)]),
		Board: &columns, Fleet: &posts, Timeline: s.timeline(lately, facts.Fleet, window),
	}
}

// todo is the tickets in that status, by whom they wait for.
type todo struct {
	owned    map[string][]board.Key // by host
	unplaced []*board.Ticket        // ready, and no host could take them even with a free slot
	assigned []*board.Ticket        // ready, and the caller's
}

func (s *Server) todo(caller board.Actor, v cluster.View) todo {
	out, pools := todo{owned: map[string][]board.Key{}}, map[string]ownership.Roster{}
	for t := range s.Store.OpenTickets(0) {
		switch {
		case t.Status != board.Todo:
		case t.Automatic():
			lane := strings.Join(t.Needs, " ")
			if _, known := pools[lane]; !known {
				pools[lane] = v.Pool(t.Needs)
			}
			if owner := pools[lane].Owner(t.Key.String()); owner != "" {
				out.owned[owner] = append(out.owned[owner], t.Key)
			} else if board.Holdup(t, s.Store).Message == "" {
				out.unplaced = append(out.unplaced, t)
			}
		case t.Assignee.Names(caller) && t.MayClaim(caller, s.Store) == nil:
			out.assigned = append(out.assigned, t)
		}
	}
	return out
}

// assignments words as needs the caller's tickets that are not among the others.
func (s *Server) assignments(g cluster.Grant, assigned []*board.Ticket, others []wire.Need) (needs []wire.Need) {
	listed := map[string]bool{}
	for _, n := range others {
		listed[n.Key] = true
	}
	for _, t := range assigned {
		if listed[t.Key.String()] {
			continue
		}
		need := wire.Need{Key: t.Key.String(), Title: t.Title, Code: string(board.Assigned), Tier: ledger.InTime.String(), Since: t.Since, Message: "it is assigned to you", Hint: "muster claim " + t.Key.String(), Version: int(t.Version)}
		if len(others)+len(needs) < maxNeeds {
			need.Action = board.Remedy(board.Assigned, t, s.offers(g, t))
		}
		needs = append(needs, need)
	}
	return needs
}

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

func (s *Server) posts(v cluster.View, owned map[string][]board.Key) []wire.Post {
	posts := []wire.Post{}
	for _, h := range s.presentHosts(v) {
		keys := owned[h.Name]
		p := wire.Post{Host: h, Draining: s.Store.Host(h.Name).Draining, Runs: []string{}, Owns: len(keys), Next: append([]string{}, board.Names(keys[:min(3, len(keys))])...)}
		for _, t := range s.Store.Running(h.Name) {
			p.Runs = append(p.Runs, t.Key.String())
		}
		posts = append(posts, p)
	}
	return posts
}

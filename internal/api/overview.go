package api

import (
	"cmp"
	"context"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/health"
	"muster/ownership"
	"muster/scheduler"
)

// pulse is how often a stream says something, by which a reader knows that it is alive.
const pulse = 2 * time.Second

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

// glance is what the parts of one overview are made from.
type glance struct {
	health.Facts
	lately
	checks  []health.Check
	notices []health.Notice
	now     scheduler.Situation
	queue   todo
}

func (s *Server) look(g cluster.Grant, f filter, cards int, window time.Duration) wire.Overview {
	v := glance{Facts: s.Health.Facts(), lately: s.recent.update(s.Store), now: s.survey()}
	v.checks, v.queue = v.Checks(), s.todo(g.Actor, v.Fleet)
	v.notices = v.Digest(v.checks)
	needs := s.needs(g, v.Facts, v.notices, v.queue.assigned)
	columns, posts := s.columns(f, cards, v.finished, v.now), s.posts(v.Fleet, v.queue.owned)
	return wire.Overview{
		Summary: s.summary(g, v, posts, len(needs)), Needs: new(needs[:min(len(needs), maxNeeds)]),
		Board: &columns, Fleet: &posts, Timeline: s.timeline(v.lately, v.Fleet, window),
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

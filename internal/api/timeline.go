package api

import (
	"cmp"
	"slices"
	"time"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/ownership"
)

func (s *Server) timeline(lately lately, v cluster.View, window time.Duration) *wire.Timeline {
	out, from := &wire.Timeline{Lanes: []wire.Lane{}, Failovers: []wire.Failover{}}, time.Now().Add(-window)
	runs, tickets := map[string][]wire.Stretch{}, slices.Clone(lately.touched)
	var unknown time.Time // since when
	if contact := s.Store.Contact(); !contact.InTouch {
		unknown = contact.Last
	}
	for _, name := range v.Raw.Names() {
		tickets = append(tickets, s.Store.Running(name)...)
	}
	slices.SortFunc(tickets, func(a, b *board.Ticket) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(b.Version, a.Version))
	})
	for _, t := range slices.CompactFunc(tickets, func(a, b *board.Ticket) bool { return a.Key == b.Key }) {
		for i, run := range t.Runs {
			if !run.Ended.IsZero() && run.Ended.Before(from) {
				continue
			}
			runs[run.Host] = append(runs[run.Host], wire.Stretch{Ticket: t.Key.String(), From: run.Started, To: cmp.Or(run.Ended, unknown), State: cmp.Or(string(run.Outcome), "running")})
			if move := (wire.Failover{Ticket: t.Key.String(), From: run.Host, Status: t.Status, Lost: run.Ended}); run.Outcome == board.Lost {
				if i+1 < len(t.Runs) {
					move.To, move.Resumed = t.Runs[i+1].Host, t.Runs[i+1].Started
				}
				out.Failovers = append(out.Failovers, move)
			}
		}
	}
	down := outages(lately.hostNews)
	for _, name := range v.Raw.Names() {
		lane := wire.Lane{Host: name, Runs: append([]wire.Stretch{}, runs[name]...), Outages: append([]wire.Stretch{}, down[name]...)}
		if state := map[ownership.Phase]string{ownership.Expired: "lost", ownership.Stopped: "stopped"}[v.Host(name).Phase]; state != "" && len(lane.Outages) == 0 {
			lane.Outages = append(lane.Outages, wire.Stretch{From: time.Unix(0, 0), State: state}) // since before the events that are at hand
		}
		lane.Outages = slices.DeleteFunc(lane.Outages, func(o wire.Stretch) bool { return !o.To.IsZero() && o.To.Before(from) })
		slices.SortStableFunc(lane.Runs, func(a, b wire.Stretch) int { return a.From.Compare(b.From) })
		out.Lanes = append(out.Lanes, lane)
	}
	out.Seconds = int(zoom(out.Lanes, window).Seconds())
	return out
}

// zoom returns the shortest of some round lengths that shows all of the lanes.
func zoom(lanes []wire.Lane, window time.Duration) time.Duration {
	var oldest time.Duration
	for _, lane := range lanes {
		for _, s := range slices.Concat(lane.Runs, lane.Outages) {
			oldest = max(oldest, time.Since(s.From))
		}
	}
	for _, seconds := range []int{20, 40, 120, 240, 600, 1200, 3600, 7200, 21600} {
		if length := time.Duration(seconds) * time.Second; oldest < length {
			return min(length, window)
		}
	}
	return window
}

// outages returns the times in which each host took no work.
func outages(events []board.Event) map[string][]wire.Stretch {
	states := map[board.EventName]string{
		board.HostChallenged: "challenged", board.HostExpired: "lost", board.HostStopped: "stopped", board.HostHeld: "held", board.HostSidelined: "held",
		board.HostAnswered: "", board.HostStarted: "", board.HostRestored: "",
	}
	all := map[string][]wire.Stretch{}
	for _, e := range events {
		state, bears := states[e.Name]
		if last := len(all[e.Host]) - 1; bears && last >= 0 && all[e.Host][last].To.IsZero() {
			all[e.Host][last].To = e.Time
		}
		if state != "" {
			all[e.Host] = append(all[e.Host], wire.Stretch{From: e.Time, State: state})
		}
	}
	return all
}

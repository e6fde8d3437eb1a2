package api

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/ownership"
	"muster/scheduler"
	"muster/store"
)

func orNull[T ~string](s T) *string {
	if s == "" {
		return nil
	}
	return new(string(s))
}

func (s *Server) survey() scheduler.Situation { return scheduler.Survey(s.Node, s.Store) }

func presentTicket(t *board.Ticket, now scheduler.Situation) wire.Ticket {
	wait := now.Why(t)
	out := wire.Ticket{
		Key: t.Key.String(), Title: t.Title, Status: t.Status, Kind: string(t.Kind), Role: string(t.Role()), Mode: string(t.Mode),
		Round: int(t.Round), Priority: string(t.Priority), Assignee: orNull(t.Assignee), Holder: orNull(t.Holder), Host: orNull(t.Fence.Host),
		Generation: int(t.Fence.Generation), Attempts: t.Attempts, Takeovers: t.Takeovers, Waiting: orNull(wait.Reason), Hint: wait.Hint, Stall: t.Stall(now.Tickets),
		ID: t.ID, Version: int(t.Version), Author: string(t.Author), Created: t.Created, Updated: t.Updated,
		Run: t.Run, Body: t.Body, Accept: t.Accept, Needs: t.Needs, After: board.Names(t.After), Timeout: t.Timeout.String(), Dir: t.Dir,
		Env: slices.Sorted(maps.Keys(t.Env)), Review: t.Review, Reviewer: string(t.Reviewer), ReviewKey: name(t.ReviewKey),
		Returns: t.Returns, Findings: t.Findings, Asks: t.Asks, Answer: t.Answer, Heartbeat: t.Heartbeat,
		Parent: name(t.Parent), Related: board.Names(t.Related), Runs: t.Runs, Origin: t.Origin, Pull: t.Pull,
	}
	if t.Audit != nil {
		out.ReviewOf, out.ReviewRound = new(t.Audit.Of.String()), int(t.Audit.Round)
	}
	if out.Project, out.Landed, out.Usage, out.Phase = t.Project, t.Landed, t.Usage, string(t.Phase()); t.Progress != nil && t.Audit == nil {
		out.Branch = t.Branch()
	}
	if t.Block != nil {
		out.BlockedReason = orNull(t.Block.Reason)
	}
	addDelivery(&out, t.Delivery)
	return out
}

func name(key board.Key) string {
	if key == 0 {
		return ""
	}
	return key.String()
}

func addDelivery(t *wire.Ticket, d *board.Delivery) {
	if d != nil && d.Waived {
		t.Waivers = append(t.Waivers, d)
	} else if d != nil {
		t.Reports = append(t.Reports, d)
	}
}

// presentEvent shows an event about a range of tickets as about the one asked for, if there is one.
func presentEvent(e store.Event, about board.Key) wire.Event {
	out := wire.Event{
		Revision: int64(e.Revision), Cursor: e.Cursor().String(), Time: e.Time, Name: string(e.Name), Actor: string(e.Actor),
		Host: e.Host, Generation: int(e.Generation), Message: e.Message, Comment: string(e.Comment), Code: e.Code,
	}
	if e.Ticket != 0 {
		out.Ticket = max(e.Ticket, about).String()
	}
	return out
}

// presentOwner ranks the workers for a demand. A ticket that runs is owned by its host, whose slot it fills.
func presentOwner(d ownership.Demand, runningOn string, now scheduler.Situation) wire.Owner {
	owner, ranking := now.Rank(d)
	if runningOn != "" {
		owner = runningOn
	}
	out := wire.Owner{Key: d.Key, Owner: orNull(owner), Ranking: []wire.Candidate{}}
	above := runningOn != ""
	for _, c := range ranking {
		if c.Host == runningOn {
			above, c.Skipped = false, ""
		} else if above && c.Skipped == "" {
			c.Skipped = "it is running on " + runningOn
		}
		out.Ranking = append(out.Ranking, wire.Candidate{Host: c.Host, Skipped: orNull(c.Skipped)})
	}
	return out
}

func (s *Server) presentHosts(v cluster.View) []wire.Host {
	hosts := []wire.Host{}
	for _, h := range v.Hosts {
		if h.Phase != ownership.Removed {
			hosts = append(hosts, s.presentHost(h, v))
		}
	}
	return hosts
}

func (s *Server) presentHost(h *ownership.Host, v cluster.View) wire.Host {
	out := wire.Host{
		Name: h.Name, Class: string(h.Class), Voter: h.Seat == ownership.Voter, Slots: h.Slots,
		Running: len(s.Store.Running(h.Name)), Labels: append([]string{}, h.Labels...), Agents: h.Agents, Address: h.Addr, Version: s.Node.VersionOf(h),
	}
	sight := v.Sights[h.Name]
	if h.Name == s.Node.Name {
		sight = ownership.Alive
	}
	out.State, out.Detail = stateOf(h, sight, s.Store.Contact().InTouch)
	return out
}

func stateOf(h *ownership.Host, sight ownership.Sight, inTouch bool) (state, detail string) {
	switch {
	case h.Phase == ownership.Removed:
		return "left", "removed"
	case h.Phase == ownership.Stopped, sight == ownership.Gone && !inTouch, sight == ownership.Gone && h.Class != ownership.Worker:
		return "left", "stopped cleanly"
	case h.Phase == ownership.Expired:
		return "expired", "left a challenge unanswered"
	case h.Challenged():
		return "suspect", "has been challenged"
	case h.Class == ownership.Worker && h.Phase == ownership.Enrolled:
		return "suspect", "has joined, but not started"
	case sight == ownership.Stalled && inTouch:
		return "suspect", "its heartbeat has stalled"
	case sight != ownership.Alive && sight != ownership.Stalled && (h.Answers == 0 || !inTouch):
		return "suspect", "gossip does not hear it"
	case h.Removing, h.Phase == ownership.Stopping:
		return "draining", h.Withdrawn()
	case h.Draining:
		return "draining", ""
	case h.Sidelined != "":
		return "held", h.Withdrawn()
	case h.Held() && !inTouch:
		return "held", "back from the dead"
	case h.Held():
		return "held", fmt.Sprintf("back from the dead; %v to go", max(0, time.Until(h.HeldUntil)).Round(time.Second))
	case sight != ownership.Alive && inTouch:
		return "live", "answers through the ledger, but gossip does not hear it"
	}
	return "live", ""
}

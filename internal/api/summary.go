package api

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/health"
)

func (s *Server) summary(g cluster.Grant, f glance, posts []wire.Post, needs int) *wire.Summary {
	out := &wire.Summary{
		Needs: needs, Spent: f.Purse.Today.Cost(), Cap: f.Purse.Caps.Day, Survives: f.Survival().Survives, Paused: f.Paused, Now: f.Now,
		Host: f.Self, Actor: string(g.Actor), ReadOnly: s.readOnly(g), Operates: !s.readOnly(g) && g.Actor.May(board.Operate) == nil, Projects: []string{},
		// A blocked ticket is a need already, and a pause is in the sentence.
		Notices: slices.DeleteFunc(slices.Clone(f.notices), func(n health.Notice) bool {
			return n.NeedsPerson() || slices.Contains([]string{"blocked", "given_up", "blocked_tree", "paused", "alerts", "unplaced"}, n.Code)
		}),
	}
	if unplaced := f.queue.unplaced; len(unplaced) > 0 && !f.Paused && f.Contact.InTouch {
		why := f.now.Why(unplaced[0])
		out.Notices = append(out.Notices, health.Notice{Code: "unplaced", Hint: why.Hint, Message: fmt.Sprintf("%s cannot start. %s: %s", english.Plural(len(unplaced), "ticket", ""), unplaced[0].Key, why.Reason)})
	}
	var lost []string
	for _, p := range posts {
		if p.State == "expired" {
			lost = append(lost, p.Name)
		} else if p.State == "suspect" && !slices.ContainsFunc(out.Notices, func(n health.Notice) bool { return n.Host == p.Name }) {
			out.Notices = append(out.Notices, health.Notice{Code: "suspect", Host: p.Name, Message: p.Name + " is not heard from", Hint: "muster hosts"})
		}
		if out.Hosts, out.Running = out.Hosts+1, out.Running+p.Running; slices.Contains([]string{"live", "draining", "held"}, p.State) {
			out.HostsUp++
		}
	}
	landed := f.landed
	for _, p := range s.Store.Projects() {
		out.Projects = append(out.Projects, p.Name)
		if t := s.Store.LastLanding(p.Name); t != nil && t.Landed != "" && (landed == nil || t.Since.After(landed.Since)) {
			landed = t
		}
	}
	if landed != nil {
		out.Landed = &wire.Landing{Key: landed.Key.String(), At: landed.Since}
	}
	out.Level, out.Verdict = verdict(f, out, lost)
	out.Sentence = sentence(out)
	return out
}

// verdict says that all is well only if there is nothing to read below it.
func verdict(f glance, s *wire.Summary, lost []string) (level, words string) {
	switch {
	case !f.Contact.InTouch && f.Contact.Last.IsZero():
		return "stale", f.Self + " has not reached the ledger"
	case !f.Contact.InTouch:
		return "stale", fmt.Sprintf("%s lost the ledger %s", f.Self, since(f.Contact.Last, f.Now))
	case slices.ContainsFunc(f.checks, func(c health.Check) bool { return c.Urgent && c.State == health.Fail }):
		return "trouble", "Something is wrong"
	case len(lost) == 1:
		return "trouble", lost[0] + " is lost"
	case len(lost) > 1:
		return "trouble", fmt.Sprint(len(lost), " hosts are lost")
	case s.Paused:
		return "attention", "Paused"
	case s.Needs > 0:
		return "attention", "Waiting on you"
	case len(s.Notices) > 0:
		return "attention", "Worth a look"
	}
	return "well", "All is well"
}

func since(then, now time.Time) string {
	if now.Sub(then) < 2*time.Second {
		return "just now"
	}
	return humanize.RelTime(then, now, "ago", "")
}

func sentence(s *wire.Summary) string {
	needs, landed, survives := "nothing needs you", "no recent landing", "no host to spare"
	if s.Needs > 0 {
		needs = fmt.Sprint(humanize.Comma(int64(s.Needs)), " ", english.PluralWord(s.Needs, "needs", "need"), " you")
	}
	if s.Landed != nil {
		landed = s.Landed.Key + " landed " + since(s.Landed.At, s.Now)
	}
	if s.Survives > 0 {
		survives = "the fleet can lose any " + english.Plural(s.Survives, "host", "")
	}
	hosts, running := fmt.Sprintf("%d of %s up", s.HostsUp, english.Plural(s.Hosts, "host", "")), english.Plural(s.Running, "ticket", "")+" running"
	if s.Level == "stale" {
		return fmt.Sprintf("%s: it hears %s, and can start or change nothing. It last knew of %s.", s.Verdict, hosts, running)
	}
	return s.Verdict + ": " + strings.Join([]string{
		hosts, running, needs, landed,
		fmt.Sprintf("$%.2f of $%g spent today", s.Spent, s.Cap), "and " + survives + ".",
	}, ", ")
}

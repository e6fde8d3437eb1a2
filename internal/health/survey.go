package health

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"muster/internal/board"
	"muster/internal/board/project"
	"muster/ownership"
	"muster/store"
)

// Survey is what one look over the whole board has found. Each list has the oldest first.
type Survey struct {
	At time.Time

	Dealt, Unplaced, Runless []Finding // which are timed from the first look that found them
	Phases, Triaging, Pulls  []Finding
	Runaway, Roots, GivenUp  []Finding

	Stalls         map[board.Stall]int
	Unstarted      []string       // workers
	Misses         map[string]int // by worker: tickets in a row that it failed, and others finished
	MissingVolumes int
}

// Finding is a state of one ticket.
type Finding struct {
	Ticket board.Key
	Since  time.Time
	Detail string
}

// Scene is the board at one moment.
type Scene struct {
	Self    string
	Open    iter.Seq[*board.Ticket]
	Tickets board.Tickets
	Rosters ownership.Rosters
	Runs    []store.Run
	// Dealt has the host of each ticket that a plan would start now, and "" for the first of each kind that no host could take.
	Dealt map[board.Key]string
	// PhaseBegan returns when a running ticket's present phase did.
	PhaseBegan func(*board.Ticket) time.Time
	Missing    int // volumes
}

// Memory is what a host keeps from one look to the next. Its zero value is ready. It does no I/O and reads no clock.
type Memory struct {
	first, seen map[string]time.Time // when each state was first found: as of the last look, and of this one
	trails      map[board.Key]*trail
	misses      map[string]int
}

// trail is what the events of an open ticket have said lately.
type trail struct {
	times  []time.Time
	host   string
	failed []string // hosts
}

const window = 10 * time.Minute

// Hear takes an event. Most is how many of a ticket's are worth remembering.
func (m *Memory) Hear(e board.Event, most int) {
	if m.trails == nil {
		m.trails, m.misses = map[board.Key]*trail{}, map[string]int{}
	}
	if e.Name == board.HostUndrained {
		delete(m.misses, e.Host)
	} else if e.Ticket == 0 || e.Name == board.TicketCreated || e.Name == board.TicketImported {
		return
	}
	t := cmp.Or(m.trails[e.Ticket], &trail{})
	m.trails[e.Ticket], t.times = t, append(t.times[max(0, len(t.times)-2*most):], e.Time)
	switch e.Name {
	case board.TicketClaimed:
		t.host = e.Host
	case board.TicketFailed:
		t.failed = append(t.failed, t.host)
	case board.TicketDelivered, board.TicketDone:
		slices.Sort(t.failed)
		for _, host := range slices.Compact(t.failed) {
			m.misses[host]++
		}
		delete(m.misses, t.host)
		t.host, t.failed = "", nil
	case board.TicketBlocked, board.TicketRetried, board.TicketCanceled:
		t.times, t.failed = nil, nil
	default:
	}
	if e.Name == board.TicketDone || e.Name == board.TicketCanceled {
		delete(m.trails, e.Ticket)
	}
}

// since returns when a state was first found, in an unbroken run of looks.
func (m *Memory) since(now time.Time, state string) time.Time {
	m.seen[state] = cmp.Or(m.first[state], now)
	return m.seen[state]
}

// Look surveys a scene. Runaway is how many events within ten minutes are too many.
func (m *Memory) Look(v Scene, runaway int, now time.Time) Survey {
	m.first, m.seen = m.seen, map[string]time.Time{}
	s := Survey{At: now, Stalls: map[board.Stall]int{}, Misses: maps.Clone(m.misses)}
	if v.Missing > 0 && now.Sub(m.since(now, "volumes")) > 10*time.Second { // a new one takes a moment to copy
		s.MissingVolumes = v.Missing
	}
	for _, name := range v.Rosters.Raw.Names() {
		if v.Rosters.Host(name).Phase == ownership.Enrolled && now.After(m.since(now, "host "+name)) {
			s.Unstarted = append(s.Unstarted, name)
		}
	}
	stalled := map[board.Key]board.Status{}
	for t := range v.Open {
		m.examine(t, v, &s)
		if class := t.Stall(v.Tickets); class != "" {
			if s.Stalls[class]++; t.Status == board.Blocked {
				stalled[t.Key] = t.Status
			}
			if class == board.GivenUp && !t.Repulled {
				s.GivenUp = append(s.GivenUp, Finding{t.Key, t.Since, ""})
			}
		}
	}
	s.Roots = roots(v, stalled)
	for key, t := range m.trails {
		t.times = slices.DeleteFunc(t.times, func(at time.Time) bool { return now.Sub(at) > window })
		if len(t.times) >= runaway && !v.Tickets.Status(key).Finished() && stalled[key] == "" {
			s.Runaway = append(s.Runaway, Finding{key, now, fmt.Sprint("at least ", len(t.times))})
		} else if len(t.times) == 0 && (t.host == "" || v.Tickets.Status(key).Finished()) {
			delete(m.trails, key)
		}
	}
	for _, list := range [][]Finding{s.Dealt, s.Unplaced, s.Runless, s.Phases, s.Triaging, s.Pulls, s.Runaway, s.Roots, s.GivenUp} {
		slices.SortFunc(list, func(a, b Finding) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Ticket, b.Ticket)) })
	}
	return s
}

func (m *Memory) examine(t *board.Ticket, v Scene, s *Survey) {
	// A state is named with its generation, so that a ticket which has run meanwhile starts afresh.
	found := func(list *[]Finding, state, detail string) {
		*list = append(*list, Finding{t.Key, m.since(s.At, fmt.Sprint(state, t.Key, t.Fence.Generation)), detail})
	}
	if host, dealt := v.Dealt[t.Key]; dealt && host != "" {
		found(&s.Dealt, "dealt", host)
	} else if dealt {
		found(&s.Unplaced, "unplaced", "")
	}
	if h := v.Rosters.Host(t.Fence.Host); t.Fence.Held() && (h == nil || !h.In(t.Fence.Boot) ||
		h.Name == v.Self && !slices.ContainsFunc(v.Runs, func(r store.Run) bool { return r.Ticket == t.Key && r.Fence == t.Fence })) {
		found(&s.Runless, "runless", t.Fence.Host)
	}
	switch phase := t.Phase(); {
	case t.Consult != nil && t.Status != board.Blocked:
		s.Triaging = append(s.Triaging, Finding{t.Consult.About, t.Created, "project's director"})
	case !t.Fence.Held() || phase == "":
	case phase == project.Triage:
		s.Triaging = append(s.Triaging, Finding{t.Key, v.PhaseBegan(t), "triage"})
	default:
		s.Phases = append(s.Phases, Finding{t.Key, v.PhaseBegan(t), string(phase)})
	}
	if p := t.Pull; p != nil && !p.Over && p.Waits != "" && t.Status == board.InReview {
		s.Pulls = append(s.Pulls, Finding{t.Key, t.Since, p.Waits})
	}
}

// roots returns each blocked or canceled ticket that others wait behind, directly or not, with how many do.
func roots(v Scene, blocked map[board.Key]board.Status) (found []Finding) {
	behind := map[board.Key][]board.Key{}
	for t := range v.Open {
		if t.Parent != 0 {
			behind[t.Key] = append(behind[t.Key], t.Parent)
		}
		if t.Status == board.Todo {
			for key := range t.Dependencies(v.Tickets) {
				if behind[key] = append(behind[key], t.Key); len(behind[key]) == 1 && v.Tickets.Status(key) == board.Canceled {
					blocked[key] = board.Canceled
				}
			}
		}
	}
	for _, root := range slices.Sorted(maps.Keys(blocked)) {
		reached := map[board.Key]bool{}
		for next := slices.Clone(behind[root]); len(next) > 0; next = next[1:] {
			if !reached[next[0]] {
				reached[next[0]], next = true, append(next, behind[next[0]]...)
			}
		}
		if len(reached) > 0 {
			if found = append(found, Finding{Ticket: root, Detail: fmt.Sprintf("is %s, and tickets wait behind it: %d", blocked[root], len(reached))}); len(found) == maxNotices {
				break
			}
		}
	}
	return found
}

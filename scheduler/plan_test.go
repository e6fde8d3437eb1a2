package scheduler

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"muster/internal/board"
	"muster/internal/board/project"
	"muster/ownership"
)

func init() { _ = flag.Set("rapid.seed", "1") }

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

type shelf map[board.Key]*board.Ticket

func (s shelf) OpenTicket(key board.Key) *board.Ticket {
	if t := s[key]; t != nil && !t.Status.Finished() {
		return t
	}
	return nil
}

func (s shelf) Lookup(key board.Key) *board.Ticket { return s[key] }

func (shelf) Project(string) *project.Project { return nil }
func (shelf) Purse(time.Time) board.Purse     { return board.Purse{} }

func (s shelf) Status(key board.Key) board.Status { return s[key].Status }

func (s shelf) put(change func(*board.Ticket)) *board.Ticket {
	t := &board.Ticket{Key: board.Key(len(s) + 1), Status: board.Todo, Created: noon, Run: "true", Priority: "medium"}
	change(t)
	s[t.Key] = t
	return t
}

func (s shelf) queue() *Queue {
	q := NewQueue()
	for key := range s {
		q.Refresh(key, s)
	}
	return q
}

// rosters has a live worker for each name, with the given labels.
func rosters(labels map[string][]string) ownership.Rosters {
	var hosts []*ownership.Host
	sights := map[string]ownership.Sight{}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		sights[name] = ownership.Alive
		hosts = append(hosts, &ownership.Host{Name: name, Class: ownership.Worker, Phase: ownership.Up, Slots: 9, Labels: labels[name]})
	}
	return ownership.NewRosters(hosts, ownership.Liveness{Sights: sights})
}

func keys(d Decision) (all []board.Key) {
	for _, s := range d.Starts {
		all = append(all, s.Ticket)
	}
	return all
}

func TestOrder(t *testing.T) {
	s := shelf{}
	s.put(func(t *board.Ticket) { t.Priority = "low" })
	s.put(func(*board.Ticket) {})
	s.put(func(t *board.Ticket) { t.Needs = []string{"gpu"} })
	s.put(func(t *board.Ticket) { t.Created = noon.Add(-time.Hour) })
	s.put(func(t *board.Ticket) { t.Runs = []board.Run{{Outcome: board.Lost}} })
	s.put(func(t *board.Ticket) { t.Priority = "urgent" })
	s.put(func(t *board.Ticket) { t.Priority, t.Needs = "urgent", []string{"absent"} })
	s.put(func(t *board.Ticket) { t.Run = "" })
	d := Plan(View{Self: "a", Rosters: rosters(map[string][]string{"a": {"gpu"}}), Free: map[string]int{"a": 9}, Queue: s.queue()}, noon)
	if want := []board.Key{6, 5, 4, 2, 3, 1}; !slices.Equal(keys(d), want) {
		t.Errorf("got %v, want %v", keys(d), want)
	}
}

func TestBackoffAndDependenciesGateATicket(t *testing.T) {
	s := shelf{}
	first := s.put(func(t *board.Ticket) { t.Status = board.Blocked })
	second := s.put(func(t *board.Ticket) { t.Status = board.InProgress })
	s.put(func(t *board.Ticket) { t.After, t.NotBefore = []board.Key{1, 2}, noon.Add(time.Minute) })
	v := View{Self: "a", Rosters: rosters(map[string][]string{"a": nil}), Free: map[string]int{"a": 1}, Queue: s.queue()}
	for _, done := range []*board.Ticket{first, second} {
		if !v.Queue.Advance(noon).IsZero() {
			t.Fatalf("it was queued before %s was done", done.Key)
		}
		done.Status = board.Done
		v.Queue.Refresh(done.Key, s)
	}
	next := v.Queue.Advance(noon)
	if !next.Equal(noon.Add(time.Minute)) || keys(Plan(v, noon)) != nil {
		t.Fatalf("it does not wait out its backoff, which ends at %v", next)
	}
	if v.Queue.Advance(next); !slices.Equal(keys(Plan(v, next)), []board.Key{3}) {
		t.Error("it does not start after its backoff")
	}
}

func TestEachInRankMayActTwoSecondsAfterTheLast(t *testing.T) {
	s := shelf{}
	s.put(func(*board.Ticket) {})
	r := rosters(map[string][]string{"a": nil, "b": nil, "c": nil})
	for rank, self := range r.Raw.Rank("T-1") {
		v, now := View{Self: self, Rosters: r, Free: map[string]int{"a": 1, "b": 1, "c": 1}, Queue: s.queue()}, noon
		for d := Plan(v, now); d.Starts == nil; d = Plan(v, now) {
			v.Offered, now = d.Offered, d.Again
		}
		if waited := now.Sub(noon); waited != time.Duration(rank)*2*time.Second {
			t.Errorf("the host ranked %d acts after %v", rank, waited)
		}
	}
}

func TestOfferStandsWhileItsClaimIsInFlight(t *testing.T) {
	s := shelf{}
	s.put(func(*board.Ticket) {})
	r := rosters(map[string][]string{"a": nil, "b": nil})
	rank := r.Raw.Rank("T-1")
	v := View{Self: rank[0], Rosters: r, Free: map[string]int{rank[1]: 1}, Queue: s.queue()}
	v.Offered, v.Free[v.Self] = Plan(v, noon).Offered, 1
	d := Plan(v, noon.Add(time.Millisecond))
	if v.Offered = d.Offered; d.Starts != nil || Plan(v, d.Again).Starts == nil {
		t.Errorf("with a slot newly free, the first in rank decides %+v", d)
	}
}

// From the same view, hosts never want the same ticket, and none idles beside one that it could take.
func TestHostsAgreeWithoutTalking(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		someLabels := rapid.SampledFrom([][]string{nil, nil, {"gpu"}, {"mac"}, {"gpu", "mac"}})
		labels, free, s := map[string][]string{}, map[string]int{}, shelf{}
		for i := range rapid.IntRange(1, 8).Draw(t, "hosts") {
			name := fmt.Sprint("host-", i)
			labels[name], free[name] = someLabels.Draw(t, "labels"), rapid.IntRange(0, 4).Draw(t, "free")
		}
		for range rapid.IntRange(0, 40).Draw(t, "tickets") {
			s.put(func(ticket *board.Ticket) {
				ticket.Needs, ticket.Priority = someLabels.Draw(t, "needs"), rapid.SampledFrom(board.Priorities).Draw(t, "priority")
			})
		}
		r, taker, left := rosters(labels), map[board.Key]string{}, maps.Clone(free)
		for name := range labels {
			for _, key := range keys(Plan(View{Self: name, Rosters: r, Free: free, Queue: s.queue()}, noon)) {
				if left[name]--; taker[key] != "" || left[name] < 0 || r.Host(name).Lacks(s[key].Needs) != "" {
					t.Fatalf("%s must not start %s", name, key)
				}
				taker[key] = name
			}
		}
		for key, ticket := range s {
			for name, slots := range left {
				if taker[key] == "" && slots > 0 && r.Host(name).Lacks(ticket.Needs) == "" {
					t.Fatalf("%s idles while %s waits", name, key)
				}
			}
		}
	})
}

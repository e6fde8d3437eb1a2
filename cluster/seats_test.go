package cluster

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"muster/internal/ledger/etcd"
	"muster/ownership"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func (s seating) voters() (all, alive int) {
	for _, m := range s.members {
		if m.Seat == ownership.Voter {
			if all++; s.alive(m.Host) {
				alive++
			}
		}
	}
	return all, alive
}

// follow applies one plan as a leader would, and reports whether it had anything in it.
func (s *seating) follow(t *rapid.T) bool {
	p := s.plan()
	for _, id := range p.add {
		s.members = append(s.members, etcd.Member{Host: id, Seat: ownership.Learner})
	}
	for _, m := range p.promote {
		s.members[slices.Index(s.members, m)].Seat = ownership.Voter
	}
	for _, m := range p.remove {
		if m.Host != s.leader {
			s.members = slices.DeleteFunc(s.members, func(other etcd.Member) bool { return other == m })
			continue
		}
		heir := slices.IndexFunc(s.members, func(o etcd.Member) bool { return o != m && o.Seat == ownership.Voter && s.alive(o.Host) })
		if heir < 0 {
			t.Fatal("the leader must go, and has no heir")
		}
		s.leader = s.members[heir].Host
	}
	if all, alive := s.voters(); 2*alive <= all || len(s.members)-all > Quorum {
		t.Fatalf("the plan %+v left %d of %d voters alive, in %+v", p, alive, all, s.members)
	}
	return len(p.add)+len(p.promote)+len(p.remove) > 0
}

// Through any joins, deaths and removals, no step loses the majority, and the voters end as one or three.
func TestVotersManageThemselves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dead := map[ownership.HostID]bool{}
		s := seating{alive: func(id ownership.HostID) bool { return !dead[id] }, caughtUp: func(id ownership.HostID) bool { return !dead[id] }}
		join := func(canVote bool) {
			name := fmt.Sprint(len(s.hosts))
			s.hosts = append(s.hosts, &ownership.Host{Name: name, Key: []byte(name), Class: ownership.Worker, CanVote: canVote})
		}
		join(true)
		s.leader = s.hosts[0].ID()
		s.members = []etcd.Member{{Host: s.leader, Seat: ownership.Voter}}
		t.Repeat(map[string]func(*rapid.T){
			"join":   func(t *rapid.T) { join(rapid.IntRange(0, 3).Draw(t, "votes") < 3) },
			"remove": func(t *rapid.T) { rapid.SampledFrom(s.hosts).Draw(t, "host").Removing = true },
			"step":   func(t *rapid.T) { s.follow(t) },
			"die or return": func(t *rapid.T) {
				id := rapid.SampledFrom(s.hosts).Draw(t, "host").ID()
				dead[id] = !dead[id] && id != s.leader
				if all, alive := s.voters(); 2*alive <= all {
					dead[id] = false // with no majority there is no leader to plan
				}
			},
		})
		clear(dead)
		for steps := 0; s.follow(t); steps++ {
			if steps > 20 {
				t.Fatalf("it does not settle: %+v", s.members)
			}
		}
		eligible := len(slices.DeleteFunc(slices.Clone(s.hosts), func(h *ownership.Host) bool { return !mayVote(h) }))
		want := map[bool]int{true: 3, false: 1}[eligible >= 3]
		if all, _ := s.voters(); eligible > 0 && (all != want || len(s.members) != want) {
			t.Fatalf("%d may vote, and the members are %+v", eligible, s.members)
		}
	})
}

func TestLearnersArePromotedOnlyOnceBothHaveCaughtUp(t *testing.T) {
	s := seating{alive: func(ownership.HostID) bool { return true }}
	for i, seat := range []ownership.Seat{ownership.Voter, ownership.Learner, ownership.Learner} {
		h := &ownership.Host{Key: []byte{byte(i)}, Class: ownership.Worker, CanVote: true}
		s.hosts, s.members = append(s.hosts, h), append(s.members, etcd.Member{Host: h.ID(), Seat: seat})
	}
	s.caughtUp = func(id ownership.HostID) bool { return id != s.hosts[2].ID() }
	if p := s.plan(); p.promote != nil {
		t.Errorf("with one behind: %+v", p)
	}
	if s.caughtUp = s.alive; len(s.plan().promote) != 2 {
		t.Errorf("with both caught up: %+v", s.plan())
	}
}

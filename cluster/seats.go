package cluster

import (
	"cmp"
	"slices"

	"muster/internal/ledger/etcd"
	"muster/ownership"
)

// Quorum is the number of voters that survives the loss of one.
const Quorum = 3

// seating is what the leader knows as it chooses the voters.
type seating struct {
	members  []etcd.Member
	hosts    []*ownership.Host
	leader   ownership.HostID
	alive    func(ownership.HostID) bool
	caughtUp func(ownership.HostID) bool
}

// seatPlan is the next step toward the wanted voters. At most one field is set.
type seatPlan struct {
	add     []ownership.HostID
	promote []etcd.Member
	remove  []etcd.Member
}

func mayVote(h *ownership.Host) bool {
	return h != nil && h.Class == ownership.Worker && h.CanVote && !h.Removing && h.Phase != ownership.Removed
}

func (s seating) seatOf(id ownership.HostID) ownership.Seat {
	if i := slices.IndexFunc(s.members, func(m etcd.Member) bool { return m.Host == id }); i >= 0 {
		return s.members[i].Seat
	}
	return ownership.NoSeat
}

// wanted returns who should vote: three hosts where there are three that may,
// and otherwise one, because two would fail twice as often as one. A voter
// that is down keeps its seat until it is removed.
func (s seating) wanted() []ownership.HostID {
	var candidates []ownership.HostID
	eligible, voting := 0, 0
	for _, h := range s.hosts {
		if !mayVote(h) {
			continue
		}
		eligible++
		if s.seatOf(h.ID()) == ownership.Voter {
			voting++
		} else if !s.alive(h.ID()) {
			continue
		}
		candidates = append(candidates, h.ID())
	}
	slices.SortStableFunc(candidates, func(a, b ownership.HostID) int {
		return cmp.Or(firstIf(s.seatOf(a) == ownership.Voter, s.seatOf(b) == ownership.Voter),
			firstIf(a == s.leader, b == s.leader), firstIf(s.alive(a), s.alive(b)),
			firstIf(s.seatOf(a) == ownership.Learner, s.seatOf(b) == ownership.Learner))
	})
	if eligible >= Quorum && (len(candidates) >= Quorum || voting > 1) {
		return candidates[:min(Quorum, len(candidates))]
	}
	return candidates[:min(1, len(candidates))]
}

func (s seating) plan() (p seatPlan) {
	want := s.wanted()
	if len(want) == 0 {
		return p // whoever has the ledger keeps it
	}
	var spare, learners []etcd.Member
	for _, m := range s.members {
		if !slices.Contains(want, m.Host) {
			spare = append(spare, m)
		} else if m.Seat == ownership.Learner {
			learners = append(learners, m)
		}
	}
	missing := slices.DeleteFunc(want, func(id ownership.HostID) bool { return s.seatOf(id) != ownership.NoSeat })
	// The leader goes last, and a live voter only once its successor votes.
	slices.SortStableFunc(spare, func(a, b etcd.Member) int {
		return cmp.Or(firstIf(!s.alive(a.Host), !s.alive(b.Host)), firstIf(a.Host != s.leader, b.Host != s.leader))
	})
	for _, m := range spare {
		if m.Seat == ownership.Learner || s.majorityWithout(m) && (!s.alive(m.Host) || len(missing)+len(learners) == 0) {
			return seatPlan{remove: []etcd.Member{m}}
		}
	}
	if len(missing) > 0 {
		return seatPlan{add: missing}
	}
	if !slices.ContainsFunc(learners, func(m etcd.Member) bool { return !s.caughtUp(m.Host) }) {
		p.promote = learners
	}
	return p
}

// majorityWithout reports whether most of the other voters are alive.
func (s seating) majorityWithout(gone etcd.Member) bool {
	voters, alive := 0, 0
	for _, m := range s.members {
		if m.Seat == ownership.Voter && m.Host != gone.Host {
			voters++
			if s.alive(m.Host) {
				alive++
			}
		}
	}
	return 2*alive > voters
}

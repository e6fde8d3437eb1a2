package scheduler

import (
	"time"

	"muster/cluster"
	"muster/internal/board"
	"muster/store"
)

// Deal plans afresh from the whole board, as an onlooker would. It returns the host of each ticket that
// is to start now, and "" for the first of each kind that no host could take, busy or not.
func Deal(n *cluster.Node, s *store.Store) map[board.Key]string {
	dealt, queue, now := map[board.Key]string{}, NewQueue(), time.Now()
	if s.Fleet().Paused {
		return dealt
	}
	for t := range s.OpenTickets(0) {
		queue.add(t, s)
	}
	queue.Advance(now)
	v := View{Rosters: n.View().Rosters, Free: s.FreeSlots(), Queue: queue}
	for key, offer := range Plan(v, now).Offered {
		dealt[key] = offer.Host
	}
	for _, lane := range queue.lanes {
		if head, _ := lane.Min(); v.Rosters.Pool(head.Needs).Len() == 0 {
			dealt[head.Key] = ""
		}
	}
	return dealt
}

package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/ledger/etcd"
	"muster/ownership"
)

// lead takes one step toward the wanted voters.
func (c *Council) lead(ctx context.Context, s *etcd.Server) (busy bool, err error) {
	words, _ := c.node.gossip.latest()
	seats := seating{
		members: s.Members(), hosts: c.node.store.Hosts(), leader: c.config.Self,
		alive:    func(id ownership.HostID) bool { return id == c.config.Self || words[id].sight == ownership.Alive },
		caughtUp: func(id ownership.HostID) bool { return words[id].Seat != ownership.NoSeat },
	}
	if !c.node.store.Contact().InTouch {
		return false, nil
	}
	err = s.Reopen(ctx)
	p := seats.plan()
	if len(p.promote)+len(p.remove) > 0 {
		// Gossip is seconds behind a death, and counting on a dead voter loses the majority for good.
		heard, silent := seats.alive, c.silent(ctx, seats.members)
		seats.alive = func(id ownership.HostID) bool { return heard(id) && !silent[id] }
		p = seats.plan()
	}
	for _, id := range p.add {
		err = errors.Join(err, s.AddLearner(ctx, id))
	}
	for _, m := range p.promote {
		err = errors.Join(err, s.Promote(ctx, m))
	}
	for _, m := range p.remove {
		err = errors.Join(err, s.Remove(ctx, m))
	}
	if len(p.add)+len(p.promote)+len(p.remove) > 0 {
		return true, err
	}
	return false, errors.Join(err, c.record(ctx, seats))
}

// silent returns the running members that do not answer at this very moment.
func (c *Council) silent(ctx context.Context, members []etcd.Member) map[ownership.HostID]bool {
	var (
		mu     sync.Mutex
		probes sync.WaitGroup
		silent = map[ownership.HostID]bool{}
	)
	for _, m := range members {
		if m.Host == c.config.Self || !m.Started {
			continue
		}
		probes.Go(func() {
			conn, err := c.node.Dialer(RaftPort)(ctx, m.Host)
			if err == nil {
				_ = conn.Close()
			}
			mu.Lock()
			defer mu.Unlock()
			silent[m.Host] = err != nil
		})
	}
	probes.Wait()
	return silent
}

// record copies the member list into the hosts' records. That is how a learner
// hears of its seat, and how other hosts find the voters.
func (c *Council) record(ctx context.Context, seats seating) error {
	return c.node.store.Try(ctx, func(change *ledger.Change) (err error) {
		for _, h := range seats.hosts {
			seat := seats.seatOf(h.ID())
			if h.Seat == seat {
				continue
			}
			c.node.log.Info("a seat in the ledger has changed", "host", h.Name, "seat", cmp.Or(seat, "none"))
			err = errors.Join(err, EditHost(change, h.Name, board.HostActor(c.node.Name), func(h *ownership.Host, tell Tell) error {
				h.Seat = seat
				if seat == ownership.NoSeat {
					tell(board.HostSeated, "has no seat in the ledger now")
				} else {
					tell(board.HostSeated, fmt.Sprintf("is a %s in the ledger now", seat))
				}
				return nil
			}))
		}
		return err
	})
}

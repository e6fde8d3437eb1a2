package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
)

// ErrMoved means that the fleet has another ledger, with which this host must start again.
var ErrMoved = errors.New("the fleet has moved its ledger")

// Locate applies the host's ledger setting. It chooses a new fleet's ledger, and after that can only give this host's own way to it.
// A value counts once, so that an old one left in a file does not undo a move.
func (id *Identity) Locate(setting string) error {
	said := ledger.Place{URL: setting, Edition: id.Ledger.Edition}
	switch {
	case setting == "" || setting == id.LedgerSetting:
		return nil
	case (!id.Founding || id.Formers != nil) && said.Kind() != id.Ledger.Kind():
		return board.Errorf(board.Conflict, "ledger: the fleet's is at %s, and a flag cannot change its kind", id.Ledger.URL).Try("leave --ledger out, and then muster ledger move " + setting)
	}
	id.OwnWay = !id.Founding && (id.OwnWay || said != id.Ledger)
	id.Ledger, id.LedgerSetting = said, setting
	return id.save()
}

// FollowFleet returns [ErrMoved] once the fleet has moved, and this host has recorded where to. Meanwhile it lifts a seal that nobody is going to finish.
func (a *Authority) FollowFleet(ctx context.Context) error {
	n := a.node
	for moverHeard := time.Now(); ctx.Err() == nil; {
		var again <-chan time.Time
		changed, seal := n.Changed(), n.store.Seal()
		words, _ := n.gossip.latest()
		if seal != nil && seal.Done && seal.To.Edition > n.Ledger.Edition {
			return n.relocate(seal.To)
		}
		// The old ledger's voters may all have left before this host saw the seal.
		for id, w := range words {
			if w.Ledger > n.Ledger.Edition && w.audible() {
				if place, err := Decoded[ledger.Place](ask(ctx, n.caller, 2*time.Second, id.String(), "GET ledger/place", nil)); err == nil && place.Edition > n.Ledger.Edition {
					return n.relocate(place)
				}
				again = time.After(time.Second)
			}
		}
		if seal == nil || seal.Done || n.Class != ownership.Worker {
			moverHeard = time.Now()
		} else {
			again = time.After(time.Second)
			if a.busyWith(*seal) {
				moverHeard = time.Now()
			} else if seal.By == n.Name || time.Since(moverHeard) > ownership.Patience { // which is always safe
				_ = a.lift(ctx, *seal)
			}
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-again:
		}
	}
	return ctx.Err()
}

// busyWith reports whether a seal's host may still be at work on it.
func (a *Authority) busyWith(seal ledger.Seal) bool {
	if seal.By != a.node.Name {
		sight := a.node.View().Sights[seal.By]
		return sight == ownership.Alive || sight == ownership.Stalled
	}
	idle := a.moving.TryLock()
	if idle {
		a.moving.Unlock()
	}
	return !idle
}

// relocate stores the new place for the next start. The running daemon keeps the old one.
func (n *Node) relocate(to ledger.Place) error {
	n.log.Info(ErrMoved.Error(), "to", to.URL)
	return cmp.Or(n.amend(func(id *Identity) { id.Ledger, id.OwnWay = to, false }), ErrMoved)
}

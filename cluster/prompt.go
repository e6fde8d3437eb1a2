package cluster

import (
	"context"

	"muster/internal/board"
	"muster/internal/ledger"
)

// prompt gossips how far this host has read a git ledger, and fetches as soon as a peer has read further. If
// the remote then lacks what that peer has, the two are on different ledgers, and one that was given its own way there stops.
func (n *Node) prompt(ctx context.Context) error {
	for asked, lacks := ledger.Revision(0), false; ctx.Err() == nil; {
		committed := n.store.Changed()
		words, heard := n.gossip.latest()
		own, newest, apart := n.store.Revision(), ledger.Revision(0), ""
		for _, w := range words {
			if w.audible() && w.Ledger == n.Ledger.Edition && w.ID != n.ID() {
				newest = max(newest, w.Revision)
				if w.Lacks || lacks && w.Revision > own {
					apart = w.Name
				}
			}
		}
		lacks = lacks && newest > own
		n.gossip.say(func(note *note) { note.Revision, note.Lacks = own, lacks })
		if apart != "" && n.OwnWay {
			return board.Errorf(board.Conflict, "%s is not the same ledger as %s has", n.Ledger.URL, apart).
				Try("give --ledger the fleet's own repository, not a copy, and delete this host's ledger.git and muster.db")
		}
		if newest > max(own, asked) {
			asked = newest
			lacks = n.store.CatchUp(ctx) && n.store.Revision() < newest // if it fails, the lease asks again
			if lacks {
				n.log.Error("a peer has changes that the ledger's remote lacks; check the --ledger of each host")
			}
			continue
		}
		select {
		case <-ctx.Done():
		case <-committed:
		case <-heard:
		}
	}
	return ctx.Err()
}

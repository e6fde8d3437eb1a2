package cluster

import (
	"context"
	"fmt"
	"time"

	"muster/config"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
)

// mismatch refuses a host that cannot work at the fleet's protocol.
func mismatch(version string, speaks ownership.Protocols, fleet ownership.Protocol) error {
	switch {
	case fleet > speaks.Newest:
		return board.Errorf(board.Incompatible, "Muster %.60s speaks up to protocol %d, and the fleet has gone on to %d", version, speaks.Newest, fleet).Try("install the version that the other hosts run")
	case fleet < speaks.Oldest && fleet != 0: // which it is until the replica has it
		return board.Errorf(board.Incompatible, "Muster %.60s needs protocol %d or later, and the fleet is at %d", version, speaks.Oldest, fleet).Try("take every worker through the releases in between")
	}
	return nil
}

// Agree fails if this host cannot work at the fleet's protocol. A worker raises that once every worker can follow.
func (n *Node) Agree(ctx context.Context) error {
	at := n.store.Fleet().Protocol
	if err := mismatch(config.Version(), ledger.Speaks, at); err != nil || n.Class != ownership.Worker || at == ledger.Speaks.Newest {
		return err
	}
	return n.store.Try(ctx, func(c *ledger.Change) error {
		fleet, err := ledger.Get(c, ledger.FleetKey)
		common := ledger.Speaks.Newest
		for _, name := range n.View().Raw.Names() {
			if h, _ := ledger.Get(c, ledger.HostKey(name)); h != nil {
				common = min(common, h.Speaks.Newest)
			}
		}
		if fleet != nil && common > fleet.Protocol && n.store.Seal() == nil {
			fleet.Protocol = common
			ledger.Put(c, ledger.FleetKey, fleet)
			c.Tell(board.Event{Name: board.FleetUpgraded, Time: time.Now(), Actor: board.HostActor(n.Name), Message: fmt.Sprintf("every worker speaks protocol %d, so older versions are refused", common)})
		}
		return err
	})
}

// VersionOf returns the version that a host runs or last ran, or "".
func (n *Node) VersionOf(h *ownership.Host) string {
	if h.Name == n.Name {
		return config.Version()
	} else if words, _ := n.gossip.latest(); words[h.ID()].Version != "" {
		return words[h.ID()].Version
	}
	return h.Version
}

package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"muster/internal/ledger"
	"muster/ownership"
	"muster/store"
)

// Peers lists the other hosts by name, each at the best address known: where
// gossip hears it, or else where the ledger has it, or else where it last was.
func (n *Node) Peers() []store.Peer {
	peers := map[ownership.HostID]store.Peer{}
	hosts := n.store.Hosts()
	if len(hosts) == 0 {
		for _, p := range n.remembered() {
			peers[p.ID] = p
		}
	}
	words, _ := n.gossip.latest()
	for _, h := range hosts {
		peers[h.ID()] = store.Peer{ID: h.ID(), Name: h.Name, Addr: h.Addr, Voter: h.Seat == ownership.Voter}
	}
	for id, w := range words {
		if w.audible() {
			peers[id] = store.Peer{ID: id, Name: w.Name, Addr: w.addr, Voter: peers[id].Voter || w.Seat == ownership.Voter}
		}
	}
	for _, h := range hosts {
		if h.Phase == ownership.Removed {
			delete(peers, h.ID())
		}
	}
	delete(peers, n.ID())
	return slices.SortedFunc(maps.Values(peers), func(a, b store.Peer) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
}

func (n *Node) remembered() []store.Peer {
	if stored := n.store.Peers(); len(stored) > 0 {
		return stored
	}
	return n.Credentials.Peers
}

// addresses lists where the peers are.
func (n *Node) addresses() []string {
	var addresses []string
	for _, p := range n.Peers() {
		addresses = append(addresses, p.Addr)
	}
	return append(addresses, n.settings.Peers...)
}

// absent lists everywhere that a peer might be that gossip does not hear.
func (n *Node) absent() []string {
	words, _ := n.gossip.latest()
	peers := n.Peers()
	missing, heardAt := map[ownership.HostID]bool{}, map[string]bool{}
	for _, p := range peers {
		if words[p.ID].audible() {
			heardAt[p.Addr] = true
		} else {
			missing[p.ID] = true
		}
	}
	var addresses []string
	if len(missing) > 0 || len(peers) == 0 {
		addresses = slices.DeleteFunc(slices.Clone(n.settings.Peers), func(hint string) bool { return heardAt[hint] })
	}
	for _, p := range slices.Concat(peers, n.remembered()) {
		if missing[p.ID] && !slices.Contains(addresses, p.Addr) {
			addresses = append(addresses, p.Addr)
		}
	}
	return addresses
}

// Voters lists the other voters, those that gossip hears first. Each host has
// its own order among them, which spreads the followers.
func (n *Node) Voters() []ownership.HostID {
	words, _ := n.gossip.latest()
	peers := slices.DeleteFunc(n.Peers(), func(p store.Peer) bool { return !p.Voter })
	slices.SortFunc(peers, func(a, b store.Peer) int {
		return cmp.Or(firstIf(words[a.ID].sight == ownership.Alive, words[b.ID].sight == ownership.Alive),
			cmp.Compare(ownership.Score(n.Name, a.Name), ownership.Score(n.Name, b.Name)))
	})
	var voters []ownership.HostID
	for _, p := range peers {
		voters = append(voters, p.ID)
	}
	return voters
}

// firstIf orders true before false.
func firstIf(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Dialer returns a function that opens mutual TLS to one of a host's ports.
func (n *Node) Dialer(port Port) func(context.Context, ownership.HostID) (net.Conn, error) {
	return func(ctx context.Context, id ownership.HostID) (net.Conn, error) {
		peers := n.Peers()
		i := slices.IndexFunc(peers, func(p store.Peer) bool { return p.ID == id })
		if i < 0 {
			return nil, errors.New("that host is not in the fleet")
		}
		dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: 2 * time.Second}, Config: n.clientTLS(id)}
		if port == LedgerPort {
			dialer.Config.NextProtos = []string{"h2"} // gRPC insists
		}
		return dialer.DialContext(ctx, "tcp", port.At(peers[i].Addr))
	}
}

// Answers reports whether a daemon with this host's key listens at an address.
func (n *Node) Answers(ctx context.Context, address string) bool {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: time.Second}, Config: n.clientTLS(n.ID())}
	conn, err := dialer.DialContext(ctx, "tcp", PeerPort.At(address))
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// Admit returns the class of the host on a connection, or [ledger.ErrDenied] if it has been removed.
func (n *Node) Admit(state tls.ConnectionState) (ownership.Class, error) {
	peer, ok := bearerOf(state)
	if !ok {
		return "", errors.New("the caller has no certificate")
	}
	h, current := n.store.Host(peer.name), n.store.Contact().InTouch
	known := h != nil && h.Key.Equal(peer.key)
	switch {
	case known && h.Phase != ownership.Removed:
		return h.Class, nil
	case known, current && h != nil && h.Phase != ownership.Removed: // its name has passed to another
		return "", ledger.ErrDenied
	case current:
		return "", fmt.Errorf("%s is not enrolled", peer.name)
	}
	// A host that has been away must be able to catch up from one that joined meanwhile.
	return peer.class, nil
}

package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
	"golang.org/x/sync/errgroup"

	"muster/config"
	"muster/ownership"
	"muster/store"
)

// settled is how long a view must stand before it is stored as the last good
// one. Peers drop out one by one as a partition begins, and none of those views is good.
const settled = 10 * time.Second

// Node is this host as a member of its fleet.
type Node struct {
	proofs proofs

	*Identity
	settings *config.Settings
	store    *store.Store
	gossip   *gossip
	caller   *http.Client
	log      *slog.Logger

	superseded chan string

	mu       sync.Mutex
	view     View
	deafFrom time.Time // zero while a worker is heard
	changed  chan struct{}
}

// View is the fleet as this host sees it: the ledger's records together with gossip.
type View struct {
	ownership.Rosters
	Hosts  []*ownership.Host // every class, by name
	Sights map[string]ownership.Sight

	hostsSeen, gossipSeen <-chan struct{} // closed once the view is out of date
}

// NewNode returns the node of an enrolled host.
func NewNode(ctx context.Context, id *Identity, s *config.Settings, st *store.Store, log *slog.Logger) *Node {
	n := &Node{Identity: id, settings: s, store: st, log: log, changed: make(chan struct{}), superseded: make(chan string, 1)}
	rotation := st.Fleet().Gossip
	keys, _ := memberlist.NewKeyring(nil, id.gossipKey(rotation)) // which fails only for a length
	n.caller = n.newCaller()
	n.gossip = &gossip{
		identity: id, settings: s, log: log, heard: newHeard(), changed: make(chan struct{}, 1),
		self: note{Format: noteFormat, ID: id.ID(), Name: id.Name, Ledger: id.Ledger.Edition, Version: fmt.Sprintf("%.80s", config.Version()), Rotation: rotation.Serial},
		keys: keys, rotation: rotation.Serial,
	}
	if id.Class == ownership.Worker {
		n.Beat() // so that a worker that never reaches the ledger stalls too
	}
	n.gossip.address = Advertised(ctx, s.Listen, s.Advertise, n.addresses())
	n.look()
	return n
}

// Run gossips, and keeps the view current, until ctx ends.
func (n *Node) Run(ctx context.Context) error {
	defer n.caller.CloseIdleConnections()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return n.gossip.run(ctx, n.addresses, n.absent)
	})
	group.Go(func() error {
		for {
			v := n.View()
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-v.hostsSeen:
			case <-v.gossipSeen:
			case <-time.After(settled):
				n.remember(v)
				n.mu.Lock()
				n.look() // an outage grows long with no event
				n.mu.Unlock()
			}
		}
	})
	return group.Wait()
}

// View returns the fleet as of now.
func (n *Node) View() View {
	n.mu.Lock()
	defer n.mu.Unlock()
	select {
	case <-n.view.hostsSeen:
		n.look()
	case <-n.view.gossipSeen:
		n.look()
	default:
	}
	return n.view
}

// Changed returns a channel that is closed when the view next changes. Take it before the view.
func (n *Node) Changed() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.changed
}

// look works the view out afresh. The caller holds the lock.
func (n *Node) look() {
	v := View{hostsSeen: n.store.HostsChanged(), Sights: map[string]ownership.Sight{}}
	var words map[ownership.HostID]word
	words, v.gossipSeen = n.gossip.latest()
	v.Hosts = n.store.Hosts()
	hearing := false
	for _, h := range v.Hosts {
		w := words[h.ID()]
		v.Sights[h.Name] = w.sight
		hearing = hearing || w.audible() && h.Class == ownership.Worker && h.Name != n.Name
	}
	l := ownership.Liveness{Self: n.Name, Sights: v.Sights}
	if hearing {
		n.deafFrom = time.Time{}
	} else {
		if n.deafFrom.IsZero() {
			n.deafFrom = time.Now()
		}
		l.DeafFor = max(time.Since(n.deafFrom), 1)
	}
	if n.settings.OutageFallback != config.FullRoster {
		l.LastGood = n.store.LastGood()
	}
	v.Rosters = ownership.NewRosters(v.Hosts, l)
	n.view = v
	close(n.changed)
	n.changed = make(chan struct{})
}

// remember stores what will help when gossip fails or the host restarts.
func (n *Node) remember(v View) {
	live := v.Raw.Filter(func(name string) bool { return v.Sights[name] == ownership.Alive }).Names()
	if len(live) > 1 && !slices.Equal(live, n.store.LastGood()) {
		n.store.SetLastGood(live)
	}
	if peers := n.Peers(); !slices.Equal(peers, n.store.Peers()) {
		n.store.SetPeers(peers)
	}
}

// Owned counts the open tickets for which this host ranks first in a roster.
func (n *Node) Owned(r ownership.Roster) (count int) {
	for t := range n.store.OpenTickets(0) {
		if r.Owner(t.Key.String()) == n.Name {
			count++
		}
	}
	return count
}

// Address returns the HOST:PORT that this host advertises.
func (n *Node) Address() string { return n.gossip.Address() }

// Beat advances this host's heartbeat. Peers suspect it if the beats stop.
func (n *Node) Beat() { n.gossip.beat() }

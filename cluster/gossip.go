package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	mathrand "math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"muster/config"
	"muster/internal/ledger"
)

const (
	rejoinEvery = time.Second
	rejoinFan   = 3
	farewell    = 300 * time.Millisecond // spent on telling peers of a change
)

// gossip runs memberlist, and starts it afresh whenever this host's address changes.
type gossip struct {
	identity *Identity
	settings *config.Settings
	log      *slog.Logger
	*heard

	list     atomic.Pointer[memberlist.Memberlist] // of the present session
	keys     *memberlist.Keyring
	rotation int // of the key in use; only [Node.TendKeys] changes it

	mu      sync.Mutex
	address string
	self    note
	stall   *time.Timer   // each beat puts it off
	changed chan struct{} // self needs announcing
}

// Address returns the HOST:PORT that this host advertises.
func (g *gossip) Address() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.address
}

// hears reports whether any other host is heard.
func (g *gossip) hears() bool {
	words, _ := g.latest()
	for id, w := range words {
		if w.audible() && id != g.identity.ID() {
			return true
		}
	}
	return false
}

// say changes what this host gossips about itself.
func (g *gossip) say(change func(*note)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	before := g.self
	if change(&g.self); g.self != before {
		g.self.Edition++
		select {
		case g.changed <- struct{}{}:
		default:
		}
	}
}

// beat is the heartbeat. The note says only whether it is going, which costs a
// healthy fleet of any size nothing beyond its probes.
func (g *gossip) beat() {
	g.say(func(n *note) {
		n.Stalled = false
		if g.stall != nil {
			g.stall.Stop()
		}
		g.stall = time.AfterFunc(g.settings.Grace/2, func() { g.say(func(n *note) { n.Stalled = true }) })
	})
}

// run gossips until ctx ends. peers lists every known address, and absent
// those of the hosts that are not heard.
func (g *gossip) run(ctx context.Context, peers, absent func() []string) error {
	locate := func() (netip.AddrPort, error) {
		address := Advertised(ctx, g.settings.Listen, g.settings.Advertise, peers())
		g.mu.Lock()
		g.address = address
		g.mu.Unlock()
		return resolve(ctx, address)
	}
	for failing := false; ctx.Err() == nil; {
		at, err := locate()
		if err == nil {
			err = g.session(ctx, at, absent, func() bool {
				now, err := locate()
				return err == nil && now != at
			})
		}
		if err != nil && !failing && ctx.Err() == nil {
			g.log.Warn("cannot gossip yet; trying again every second", "cause", err)
		}
		if failing = err != nil; failing {
			ledger.Sleep(ctx, time.Second)
		}
	}
	return ctx.Err()
}

// session gossips from one address, until ctx ends or the host has moved.
func (g *gossip) session(ctx context.Context, at netip.AddrPort, absent func() []string, moved func() bool) error {
	g.say(func(n *note) { n.Started = time.Now().UnixNano() })
	list, err := g.create(ctx, at)
	if err != nil {
		return err
	}
	g.list.Store(list)
	ctx, stop := context.WithCancel(ctx)
	var loops sync.WaitGroup
	defer func() {
		loops.Wait()
		g.list.Store(nil)
		_ = list.Leave(farewell)
		_ = list.Shutdown()
		g.forget()
	}()
	defer stop()
	loops.Go(func() {
		for ; ctx.Err() == nil; ledger.Sleep(ctx, rejoinEvery) {
			rejoin(ctx, list, absent())
			if moved() {
				g.log.Info("this host's address has changed", "was", at, "now", g.Address())
				stop()
			}
		}
	})
	for {
		select {
		case <-g.changed:
			_ = list.UpdateNode(farewell) // it goes on spreading after that
		case <-ctx.Done():
			g.say(func(n *note) { n.Leaving = true })
			_ = list.UpdateNode(farewell)
			g.say(func(n *note) { n.Leaving = false })
			return nil
		}
	}
}

// aFew picks from some addresses at random. If each host called every other, a fleet that started all at once would choke on the calls.
func aFew(addresses []string) []string {
	mathrand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	return addresses[:min(len(addresses), rejoinFan)]
}

// rejoin knocks at a few absent hosts. memberlist alone never heals a long partition.
func rejoin(ctx context.Context, list *memberlist.Memberlist, absent []string) {
	var knocks sync.WaitGroup
	for _, address := range aFew(absent) {
		knocks.Go(func() {
			if at, err := resolve(ctx, address); err == nil {
				_, _ = list.Join([]string{at.String()})
			}
		})
	}
	knocks.Wait()
}

func (g *gossip) create(ctx context.Context, at netip.AddrPort) (*memberlist.Memberlist, error) {
	bind, err := resolve(ctx, g.settings.Listen)
	if err != nil {
		return nil, err
	}
	c := memberlist.DefaultLANConfig()
	// Each session is a new node, so a host at a new address never conflicts with its old self.
	c.Name = fmt.Sprintf("%s@%.8s", g.identity.Name, rand.Text())
	c.Label, c.Keyring = g.identity.Fleet(), g.keys
	if c.Transport, err = newTransport(bind, at); err != nil {
		return nil, err
	}
	c.BindPort = int(bind.Port())
	c.ProbeInterval, c.ProbeTimeout = g.settings.ProbeInterval, g.settings.ProbeTimeout
	// A false suspicion costs one challenge and moves nothing, so suspect early.
	c.SuspicionMult, c.SuspicionMaxTimeoutMult, c.AwarenessMaxMultiplier = 3, 1, 3
	c.GossipInterval, c.TCPTimeout, c.EnableCompression = 250*time.Millisecond, 2*time.Second, false
	c.Delegate, c.Ping, c.Events = speaker{g}, speaker{g}, g.heard
	c.Logger = slog.NewLogLogger(g.log.Handler(), slog.LevelDebug)
	return memberlist.Create(c)
}

// speaker gives memberlist this host's note. A change is broadcast, and since a
// broadcast can be lost, the reply to every probe carries the note too.
type speaker struct{ g *gossip }

func (s speaker) NodeMeta(int) []byte {
	s.g.mu.Lock()
	defer s.g.mu.Unlock()
	return s.g.self.encode()
}

func (s speaker) AckPayload() []byte { return s.NodeMeta(0) }

func (s speaker) NotifyPingComplete(n *memberlist.Node, _ time.Duration, payload []byte) {
	s.g.hear(n, payload, answered)
}

func (speaker) NotifyMsg([]byte)                {}
func (speaker) GetBroadcasts(int, int) [][]byte { return nil }
func (speaker) LocalState(bool) []byte          { return nil }
func (speaker) MergeRemoteState([]byte, bool)   {}

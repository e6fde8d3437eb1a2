package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"muster/ownership"
)

// probeLimit is how long a peer has to answer a probe.
const probeLimit = 3 * time.Second

// About is what a worker says of itself when it is probed.
type About struct {
	Time time.Time `json:"time"`
	Mode string    `json:"mode"` // its deployment.mode, if that is declared
}

func (n *Node) serveAbout(mux *http.ServeMux) {
	n.Answer(mux, "GET about", ownership.Monitor, func(*http.Request) ([]byte, error) { return json.Marshal(About{time.Now(), n.settings.Mode}) })
}

// AskAbout returns what a worker says of itself, and how far ahead of this host's its clock is, give or take the round trip.
func (n *Node) AskAbout(ctx context.Context, worker string) (a About, ahead, trip time.Duration, err error) {
	sent := time.Now()
	a, err = Decoded[About](n.Ask(ctx, probeLimit, worker, "GET about", nil))
	trip = time.Since(sent)
	return a, a.Time.Sub(sent.Add(trip / 2)), trip, err
}

// ProbeTCP opens a new connection to each port that this host needs of a peer.
func (n *Node) ProbeTCP(ctx context.Context, p *ownership.Host, address string) error {
	ports := []Port{GossipPort}
	if p.Class == ownership.Worker {
		ports = append(ports, PeerPort)
	}
	if p.Seat == ownership.Voter {
		ports = append(ports, LedgerPort)
		if n.Class == ownership.Worker {
			ports = append(ports, RaftPort)
		}
	}
	for _, port := range ports {
		dial := n.Dialer(port)
		if port == GossipPort { // which has no TLS
			dial = func(ctx context.Context, _ ownership.HostID) (net.Conn, error) {
				return (&net.Dialer{Timeout: probeLimit}).DialContext(ctx, "tcp", address)
			}
		}
		conn, err := dial(ctx, p.ID())
		if err != nil {
			return fmt.Errorf("%s: %w", port.At(address), err)
		}
		_ = conn.Close()
	}
	return nil
}

// ProbeUDP has gossip ping a peer directly. Its own probes fall back on TCP and on other hosts, which hides a blocked port.
func (n *Node) ProbeUDP(ctx context.Context, p *ownership.Host, address string) (trip time.Duration, err error) {
	words, _ := n.gossip.latest()
	var at netip.AddrPort
	list := n.gossip.list.Load()
	if at, err = resolve(ctx, address); err != nil || list == nil {
		return 0, errors.Join(err, errors.New("this host cannot gossip"))
	}
	for range 3 { // one may be lost
		if trip, err = list.Ping(words[p.ID()].node, net.UDPAddrFromAddrPort(at)); err == nil {
			return trip, nil
		}
	}
	return 0, fmt.Errorf("three pings of %s got no answer", address)
}

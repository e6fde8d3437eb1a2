package cluster

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"time"

	"muster/ownership"
)

// PeerClient speaks HTTP to the peer ports of workers. A URL's host is a host's id.
func (n *Node) PeerClient() *http.Client {
	dial := n.Dialer(PeerPort)
	return &http.Client{Transport: &http.Transport{
		IdleConnTimeout: 30 * time.Second,
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			name, _, _ := net.SplitHostPort(address)
			id, _ := strconv.ParseUint(name, 10, 64)
			return dial(ctx, ownership.HostID(id))
		},
	}}
}

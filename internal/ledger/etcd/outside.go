package etcd

import (
	"context"
	"crypto/tls"
	"math/rand/v2"
	"net"
	"time"

	"muster/ownership"
)

// outsideOps is the limit on a transaction that an etcd has unless it is told otherwise.
const outsideOps = 128

// Outside returns a client of a cluster that someone else runs. With nil for security it speaks no TLS.
func Outside(t Tenant, endpoints []string, security *tls.Config) *Client {
	var order []ownership.HostID // each host has its own, which spreads them
	for _, i := range rand.Perm(len(endpoints)) {
		order = append(order, ownership.HostID(i))
	}
	dialer := &net.Dialer{Timeout: 2 * time.Second}
	dial := dialer.DialContext
	if security != nil {
		security = security.Clone()
		security.NextProtos = []string{"h2"} // gRPC insists
		dial = (&tls.Dialer{NetDialer: dialer, Config: security}).DialContext
	}
	c := NewClient(t, func() []ownership.HostID { return order }, func(ctx context.Context, i ownership.HostID) (net.Conn, error) {
		return dial(ctx, "tcp", endpoints[i])
	})
	c.outside, c.maxOps = true, outsideOps
	return c
}

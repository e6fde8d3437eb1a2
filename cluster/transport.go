package cluster

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
)

// transport carries gossip. memberlist's own allocates 64 KiB for each packet that it
// reads, which is two thirds of an idle host's garbage.
type transport struct {
	at      netip.AddrPort
	udp     *net.UDPConn
	tcp     net.Listener
	packets chan *memberlist.Packet
	streams chan net.Conn
	closed  chan struct{}
	readers sync.WaitGroup
}

// newTransport listens at one address, and is reached at another.
func newTransport(bind, at netip.AddrPort) (*transport, error) {
	tcp, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(bind))
	if err != nil {
		return nil, err
	}
	udp, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(bind))
	if err != nil {
		return nil, errors.Join(err, tcp.Close())
	}
	_ = udp.SetReadBuffer(2 << 20) // the system may allow less
	t := &transport{at: at, udp: udp, tcp: tcp, packets: make(chan *memberlist.Packet), streams: make(chan net.Conn), closed: make(chan struct{})}
	buffer := make([]byte, 64<<10)
	t.readers.Go(func() {
		forward(t.closed, t.packets, func() (*memberlist.Packet, error) {
			n, from, err := udp.ReadFrom(buffer)
			return &memberlist.Packet{Buf: bytes.Clone(buffer[:n]), From: from, Timestamp: time.Now()}, err
		})
	})
	t.readers.Go(func() { forward(t.closed, t.streams, tcp.Accept) })
	return t, nil
}

func forward[T any](closed <-chan struct{}, to chan<- T, read func() (T, error)) {
	for {
		got, err := read()
		send, retry := to, (<-chan time.Time)(nil)
		if err != nil {
			send, retry = nil, time.After(100*time.Millisecond)
		}
		select {
		case send <- got:
		case <-retry:
		case <-closed:
			return
		}
	}
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return t.at.Addr().AsSlice(), int(t.at.Port()), nil
}

func (t *transport) WriteTo(packet []byte, address string) (time.Time, error) {
	to, err := netip.ParseAddrPort(address)
	if err == nil {
		_, err = t.udp.WriteTo(packet, net.UDPAddrFromAddrPort(to))
	}
	return time.Now(), err
}

func (t *transport) DialTimeout(address string, limit time.Duration) (net.Conn, error) {
	return (&net.Dialer{Timeout: limit}).DialContext(context.Background(), "tcp", address)
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *transport) Shutdown() error {
	close(t.closed)
	defer t.readers.Wait()
	return errors.Join(t.udp.Close(), t.tcp.Close())
}

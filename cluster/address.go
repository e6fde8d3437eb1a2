package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
)

// Port is an offset from the port that a host listens on.
type Port int

// The four ports. Each has its own, so a firewall can tell them apart.
const (
	GossipPort Port = iota // UDP and TCP
	PeerPort               // enrolment and run output
	RaftPort               // between voters
	LedgerPort             // from other hosts to voters
)

// At returns the address of this port of the host at a HOST:PORT.
func (p Port) At(address string) string {
	host, port, _ := net.SplitHostPort(address)
	base, _ := strconv.Atoi(port)
	return net.JoinHostPort(host, strconv.Itoa(base+int(p)))
}

// Listen opens a TCP listener, and words a failure for the setting that named the address.
func Listen(ctx context.Context, address, setting string) (net.Listener, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, listenError(err, address, setting)
	}
	return l, nil
}

func listenError(err error, address, setting string) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return board.Errorf(board.HostFault, "%s: the port at %s is already in use", setting, address).
			Try(fmt.Sprintf("muster up --%s %s", setting, Port(10).At(address)))
	}
	return board.Errorf(board.HostFault, "%s: %v", setting, err).Try(fmt.Sprintf("muster up --%s HOST:PORT", setting))
}

// AwaitPorts makes sure that a host could open all of its ports. It waits for
// an address that the machine does not have yet, as when a VPN is still starting.
func AwaitPorts(ctx context.Context, listen string, log *slog.Logger) error {
	for warned := false; ; warned = true {
		address, err := probePorts(ctx, listen)
		if err == nil {
			return nil
		}
		if !errors.Is(err, syscall.EADDRNOTAVAIL) && !errors.As(err, new(*net.DNSError)) {
			return listenError(err, address, "listen")
		}
		if !warned {
			log.Warn("waiting for this machine to have the address; if it is a slip, give another --listen", "listen", listen)
		}
		if !ledger.Sleep(ctx, 500*time.Millisecond) {
			return ctx.Err()
		}
	}
}

func probePorts(ctx context.Context, listen string) (address string, err error) {
	var l io.Closer
	if l, err = new(net.ListenConfig).ListenPacket(ctx, "udp", listen); err != nil {
		return listen, err
	}
	_ = l.Close()
	for port := range LedgerPort + 1 {
		if l, err = new(net.ListenConfig).Listen(ctx, "tcp", port.At(listen)); err != nil {
			return port.At(listen), err
		}
		_ = l.Close()
	}
	return "", nil
}

// Advertised returns the HOST:PORT at which peers should reach a host. One that
// listens on every interface uses the one that leads to its peers.
func Advertised(ctx context.Context, listen, advertise string, peers []string) string {
	host, port, _ := net.SplitHostPort(listen)
	if ip, err := netip.ParseAddr(host); advertise != "" || err != nil || !ip.IsUnspecified() {
		return net.JoinHostPort(cmp.Or(advertise, host), port)
	}
	for _, peer := range peers {
		if from, _ := route(ctx, peer); from.IsValid() && !from.IsLoopback() {
			return net.JoinHostPort(from.String(), port)
		}
	}
	interfaces, _ := net.InterfaceAddrs()
	for _, address := range interfaces {
		if network, ok := address.(*net.IPNet); ok && network.IP.To4() != nil && network.IP.IsGlobalUnicast() {
			return net.JoinHostPort(network.IP.String(), port)
		}
	}
	return net.JoinHostPort("127.0.0.1", port)
}

// route returns both ends of the path to an address. It sends nothing.
func route(ctx context.Context, address string) (from, to netip.Addr) {
	conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "udp", address)
	if err != nil {
		return from, to
	}
	defer conn.Close()
	local, _ := netip.ParseAddrPort(conn.LocalAddr().String())
	remote, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
	return local.Addr(), remote.Addr()
}

// resolve returns a HOST:PORT as numbers, which is all that gossip takes.
func resolve(ctx context.Context, address string) (netip.AddrPort, error) {
	host, port, _ := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 16)
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return netip.AddrPort{}, err
	}
	for i := range ips {
		ips[i] = ips[i].Unmap()
	}
	return netip.AddrPortFrom(slices.MinFunc(ips, netip.Addr.Compare), uint16(number)), nil
}

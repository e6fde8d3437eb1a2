package etcd

import (
	"context"
	"errors"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/proxy/grpcproxy/adapter"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"muster/internal/ledger"
	"muster/ownership"
)

// Dialer opens a mutually authenticated connection to a host, wherever it is now.
type Dialer func(ctx context.Context, host ownership.HostID) (net.Conn, error)

// Client reaches the ledger through this host's own server if it is a voter,
// and otherwise through one other voter at a time.
type Client struct {
	voters  func() []ownership.HostID // likeliest to answer first
	dial    Dialer
	tenant  Tenant
	outside bool
	maxOps  int
	known   atomic.Pointer[layout]

	mu      sync.Mutex
	local   *Server
	current *link
	failed  []ownership.HostID // tried in vain since every voter last was
}

// Tenant says whose ledger a client is for.
type Tenant struct {
	Prefix  string // of every key, ending in a slash
	Fleet   string
	Edition ledger.Edition
}

// NewClient returns a client of the voters, which are listed best first.
func NewClient(t Tenant, voters func() []ownership.HostID, dial Dialer) *Client {
	return &Client{tenant: t, maxOps: maxOps, voters: voters, dial: dial}
}

// link is a connection to one server. Its context ends when it is given up.
type link struct {
	kv      pb.KVClient
	watch   pb.WatchClient
	cluster pb.ClusterClient
	host    ownership.HostID
	local   *Server
	alive   context.Context
	close   context.CancelFunc
}

// Use makes the client go through a server in this process while that is a
// voter. With nil it goes back to the others.
func (c *Client) Use(s *Server) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.local != s {
		c.local = s
		c.hangUp()
	}
}

// Close ends the client's connection.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hangUp()
}

func (c *Client) hangUp() {
	if c.current != nil {
		c.current.close()
		c.current = nil
	}
}

// distrust gives up a link to another host, so that the next call tries a different one.
func (c *Client) distrust(l *link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == l && l.local == nil {
		c.failed = append(c.failed, l.host)
		c.hangUp()
	}
}

func (c *Client) connect() (*link, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil {
		return c.current, nil
	}
	l := &link{local: c.local}
	if s := c.local; s != nil {
		l.kv = adapter.KvServerToKvClient(v3rpc.NewQuotaKVServer(s.etcd))
		l.watch = adapter.WatchServerToWatchClient(v3rpc.NewWatchServer(s.etcd))
		l.cluster = adapter.ClusterServerToClusterClient(v3rpc.NewClusterServer(s.etcd))
		l.alive, l.close = context.WithCancel(context.Background())
	} else if err := c.dialNext(l); err != nil {
		return nil, err
	}
	c.current = l
	return l, nil
}

func (c *Client) dialNext(l *link) error {
	voters := c.voters()
	if len(voters) == 0 {
		return errors.New("no voter is known")
	}
	next := slices.IndexFunc(voters, func(id ownership.HostID) bool { return !slices.Contains(c.failed, id) })
	if next < 0 {
		next, c.failed = 0, nil
	}
	l.host = voters[next]
	conn, err := grpc.NewClient("passthrough:///ledger",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return c.dial(ctx, l.host) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()), // the dialer has done TLS
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return err
	}
	l.kv, l.watch, l.cluster = pb.NewKVClient(conn), pb.NewWatchClient(conn), pb.NewClusterClient(conn)
	l.alive, l.close = context.WithCancel(context.Background())
	context.AfterFunc(l.alive, func() { _ = conn.Close() })
	return nil
}

// try makes one call, and cuts it short if the leader that it was sent to is replaced.
func (l *link) try(ctx context.Context, limit time.Duration, call func(context.Context, *link) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if l.local != nil {
		defer context.AfterFunc(l.local.term(), cancel)()
		if l.local.etcd.Lead() == 0 || l.local.Seat() == ownership.NoSeat { // see onceCaughtUp
			return errors.New("its voters have no leader")
		}
	}
	return call(ctx, l)
}

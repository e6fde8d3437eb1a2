package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/ledger/etcd"
	"muster/ownership"
)

// Council is this host's part in the embedded ledger. It runs a member while
// the host has a seat, and chooses the voters while that member leads.
type Council struct {
	// Ledger reaches the ledger, from any class of host.
	Ledger *etcd.Client

	node    *Node
	config  etcd.Config
	tunnels *etcd.Tunnels
	server  atomic.Pointer[etcd.Server]
}

// OpenCouncil starts this host's member if it has one. Tunnels are made in the
// working directory. Fatal is called if the member cannot go on, and must not return.
func OpenCouncil(ctx context.Context, n *Node, fatal func(error)) (*Council, error) {
	c := &Council{Ledger: etcd.NewClient(n.tenant(n.Ledger.Edition), n.Voters, n.Dialer(LedgerPort)), node: n, tunnels: etcd.NewTunnels(n.Dialer(RaftPort))}
	c.config = n.memberConfig(n.Ledger.Edition, func(err error) { fatal(c.explain(err)) })
	if n.Founding || etcd.Exists(c.config.Dir) {
		return c, c.start(ctx, nil)
	}
	if self := n.store.Host(n.Name); self != nil && self.Seat == ownership.Voter && len(n.Voters()) == 0 {
		return c, board.Errorf(board.HostFault, "%s is missing, and this host is the fleet's only voter", c.config.Dir).
			Try("put it back from a copy; or muster recover, which starts again from this host's replica")
	}
	return c, nil
}

func (id *Identity) tenant(e ledger.Edition) etcd.Tenant {
	return etcd.Tenant{Prefix: "m/", Fleet: id.Fleet(), Edition: e}
}

func (n *Node) memberConfig(e ledger.Edition, fatal func(error)) etcd.Config {
	return n.member(e, n.settings.LedgerHistory, n.log, fatal)
}

func (id *Identity) member(e ledger.Edition, history time.Duration, log *slog.Logger, fatal func(error)) etcd.Config {
	return etcd.Config{Dir: id.ledgerDir(e), Self: id.ID(), Fleet: fmt.Sprint(id.Fleet(), ".", e), History: history, Log: log, Fatal: fatal}
}

// explain words a failure of the member for whoever must mend it.
func (c *Council) explain(err error) error {
	if strings.Contains(err.Error(), syscall.ENOSPC.Error()) { // etcd does not always wrap its causes
		return board.Errorf(board.HostFault, "the disk is full, so the ledger cannot be written in %s; nothing acknowledged is lost", c.config.Dir).
			Try("free some space, then muster up")
	}
	hint := "put the directory back from a copy; this host is the only voter"
	if len(c.node.Voters()) > 0 {
		hint = "move that directory away, then muster up; the other voters will fill it again"
	}
	return board.Errorf(board.HostFault, "the ledger's data in %s cannot be used: %v", c.config.Dir, err).Try(hint)
}

func (c *Council) start(ctx context.Context, members []etcd.Member) error {
	if err := c.openTunnels(members); err != nil {
		return err
	}
	// The ports open last: a new member asks the others for their versions,
	// and two that started together would each wait for the other to answer.
	s, err := etcd.Start(c.config, members)
	if err != nil {
		return c.explain(err)
	}
	raft, err := Listen(ctx, RaftPort.At(c.node.settings.Listen), "listen")
	if err != nil {
		s.Close()
		return err
	}
	clients, err := Listen(ctx, LedgerPort.At(c.node.settings.Listen), "listen")
	if err != nil {
		s.Close()
		return errors.Join(err, raft.Close())
	}
	s.Serve(raft, clients, etcd.Access{TLS: c.node.ServerTLS(), Admit: c.node.Admit})
	c.server.Store(s)
	return c.tend(s)
}

// openTunnels covers the members, and voters that this member has yet to learn of.
func (c *Council) openTunnels(members []etcd.Member) (err error) {
	hosts := c.node.Voters()
	for _, m := range members {
		hosts = append(hosts, m.Host)
	}
	for _, id := range hosts {
		if id != c.config.Self {
			err = errors.Join(err, c.tunnels.Open(id))
		}
	}
	return err
}

// Run looks after the seat until ctx ends.
func (c *Council) Run(ctx context.Context) error {
	for complaint := ""; ctx.Err() == nil; {
		changed := c.node.Changed()
		busy, err := c.step(ctx)
		if err != nil && err.Error() != complaint && ctx.Err() == nil {
			complaint = err.Error()
			c.node.log.Warn("cannot settle this host's seat in the ledger yet", "cause", err)
		}
		wait := time.Second
		if busy && err == nil {
			wait = 25 * time.Millisecond
		}
		ledger.Wait(ctx, changed, wait)
	}
	return ctx.Err()
}

// step reports whether there is more to do.
func (c *Council) step(ctx context.Context) (busy bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	s := c.server.Load()
	if s == nil {
		err := c.takeSeat(ctx)
		return c.server.Load() != nil, err
	}
	select {
	case <-s.Stopped():
		c.stop()
		return true, nil
	default:
	}
	if err := c.tend(s); err != nil || !s.Leads() {
		return s.Seat() != ownership.Voter, err
	}
	return c.lead(ctx, s)
}

// tend keeps the tunnels, the client and gossip in step with a running member.
func (c *Council) tend(s *etcd.Server) error {
	// A member that is still catching up cannot answer, so until then the host asks the others.
	seat := s.Seat()
	if seat == ownership.Voter || len(c.node.Voters()) == 0 {
		c.Ledger.Use(s)
	}
	c.node.gossip.say(func(n *note) { n.Seat = seat })
	return c.openTunnels(s.Members())
}

// takeSeat brings a host with no running member into line with the member list.
func (c *Council) takeSeat(ctx context.Context) error {
	self, stored := c.node.store.Host(c.node.Name), etcd.Exists(c.config.Dir)
	if !stored && (self == nil || self.Seat == ownership.NoSeat) {
		return nil
	}
	members, err := c.Ledger.Members(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(members, func(m etcd.Member) bool { return m.Host == c.config.Self })
	switch {
	case stored && (i < 0 || !members[i].Started):
		return os.RemoveAll(c.config.Dir) // a seat that was taken away
	case i < 0:
		return nil
	case !stored && members[i].Started:
		c.node.log.Warn("this host's copy of the ledger is gone; it gives up its seat and will be filled again")
		return c.Ledger.Resign(ctx, members[i])
	}
	return c.start(ctx, members)
}

func (c *Council) stop() {
	c.Ledger.Use(nil)
	c.node.gossip.say(func(n *note) { n.Seat = ownership.NoSeat })
	if s := c.server.Swap(nil); s != nil {
		s.Close()
	}
}

// Close stops the member. Call it once Run has returned.
func (c *Council) Close() {
	c.stop()
	c.Ledger.Close()
	c.tunnels.Close()
}

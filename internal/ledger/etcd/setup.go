package etcd

import (
	"context"
	"errors"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"muster/internal/board"
	"muster/internal/ledger"
)

// gone words a ledger that an outside cluster no longer has.
func (c *Client) gone() error {
	return board.Errorf(board.HostFault, "the ledger under %s in etcd has been deleted, or replaced", c.tenant.Prefix).
		Try("check this host's --ledger; if the ledger is gone for good, muster recover starts again from this host's replica")
}

// layout reads the origin, once. An embedded ledger that has never moved has none.
func (c *Client) layout(ctx context.Context) (layout, error) {
	if m := c.known.Load(); m != nil {
		return *m, nil
	}
	m := layout{prefix: c.tenant.Prefix}
	err := c.retry(ctx, func(ctx context.Context, l *link) (err error) {
		if m.origin, err = c.origin(ctx, l); err != nil {
			return err
		}
		switch ours := m.Fleet == c.tenant.Fleet && m.Loaded; {
		case ours && m.Edition == c.tenant.Edition, !c.outside && c.tenant.Edition == 0 && m.Edition == ledger.Vacant:
			m.Edition = c.tenant.Edition
			return nil
		case !c.outside || ours && m.Edition > c.tenant.Edition: // gossip will tell the host that is behind
			return errors.New("the fleet has moved its ledger, and one of these hosts has yet to follow")
		}
		return c.gone()
	})
	if err == nil {
		c.known.Store(&m)
	}
	return m, err
}

func (c *Client) origin(ctx context.Context, l *link) (origin, error) {
	found, err := l.kv.Range(ctx, &pb.RangeRequest{Key: layout{prefix: c.tenant.Prefix}.originKey()})
	if len(found.GetKvs()) == 0 {
		return origin{Edition: ledger.Vacant}, err
	}
	return decodeOrigin(found.Kvs[0])
}

// Holds implements [ledger.Site].
func (c *Client) Holds(ctx context.Context) (ledger.Edition, error) {
	o, err := c.holds(ctx)
	if !o.Loaded {
		return ledger.Vacant, err
	}
	return o.Edition, err
}

func (c *Client) holds(ctx context.Context) (o origin, err error) {
	from, to := layout{prefix: c.tenant.Prefix}.span()
	var records *pb.RangeResponse
	err = c.retry(ctx, func(ctx context.Context, l *link) (err error) {
		if o, err = c.origin(ctx, l); err == nil {
			records, err = l.kv.Range(ctx, &pb.RangeRequest{Key: from, RangeEnd: to, Limit: 1, KeysOnly: true})
		}
		return err
	})
	if err == nil && o.Fleet != c.tenant.Fleet && (o.Edition != ledger.Vacant || len(records.Kvs) > 0) {
		err = fmt.Errorf("the prefix %s is taken, by another fleet or another program", c.tenant.Prefix)
	}
	return o, err
}

// Prove implements [ledger.Site]. etcd checks the right to write before it tests the conditions, so this writes nothing.
func (c *Client) Prove(ctx context.Context) error {
	key := layout{prefix: c.tenant.Prefix}.key("proof")
	answer, err := c.txn(ctx, &pb.TxnRequest{Compare: []*pb.Compare{modified(key, 1)}, Success: []*pb.RequestOp{put(key, nil)}})
	if answer.GetSucceeded() {
		return errors.New("it accepted a stale update, so two hosts could both win a claim there")
	}
	return err
}

// Load implements [ledger.Site]. Each step is conditional on its claim to the prefix, so a load that has been given up can do no harm.
func (c *Client) Load(ctx context.Context, whole ledger.Batch) error {
	const mostBytes = 512 << 10
	old, err := c.holds(ctx)
	m := layout{c.tenant.Prefix, origin{Fleet: c.tenant.Fleet, Edition: whole.Revision.Edition()}}
	if err != nil {
		return err
	} else if old.Edition > m.Edition || old.Edition == m.Edition && old.Loaded {
		return ledger.ErrSuperseded
	}
	step := func(claim int64, ops ...*pb.RequestOp) (int64, error) {
		answer, err := c.txn(ctx, &pb.TxnRequest{Compare: []*pb.Compare{modified(m.originKey(), claim)}, Success: ops})
		if err == nil && !answer.Succeeded {
			err = ledger.ErrSuperseded
		}
		return answer.GetHeader().GetRevision(), err
	}
	claim, err := step(old.start, remove(m.span()), put(m.originKey(), m.encode()))
	if err != nil {
		return err
	}
	for rest := whole.Entries; len(rest) > 0; {
		var puts []*pb.RequestOp
		for size := 0; len(rest) > 0 && len(puts) < c.maxOps && size < mostBytes; rest = rest[1:] {
			e := rest[0]
			puts = append(puts, put(m.key(e.Key), append(stamp(e.Version), e.Value...)))
			size += len(e.Value)
		}
		if _, err := step(claim, puts...); err != nil {
			return err
		}
	}
	m.Loaded = true
	_, err = step(claim, put(m.key(headKey), nil), put(m.originKey(), m.encode()))
	return err
}

// Alone starts a member that no other can reach yet, so that a ledger can be loaded into it.
func Alone(c Config, t Tenant) (ledger.Site, error) {
	s, err := Start(c, nil)
	if err != nil {
		return nil, err
	}
	client := NewClient(t, nil, nil)
	client.Use(s)
	return alone{client, s}, nil
}

type alone struct {
	*Client
	server *Server
}

func (a alone) Close() {
	a.Client.Close()
	a.server.Close()
}

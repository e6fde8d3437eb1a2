// Package etcd keeps the ledger in etcd: the client that every host uses, of the
// voters or of an outside cluster, and the server that voters embed.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"muster/internal/board"
	"muster/internal/ledger"
)

const (
	// A request sent as the leader dies is never answered, so each try is
	// short. Later ones are longer, in case the ledger is only slow.
	firstTry = 750 * time.Millisecond
	longTry  = 6 * time.Second
	pause    = 25 * time.Millisecond
)

var _ ledger.Site = (*Client)(nil)

func (c *Client) txn(ctx context.Context, request *pb.TxnRequest) (answer *pb.TxnResponse, err error) {
	err = c.retry(ctx, func(ctx context.Context, l *link) (err error) {
		answer, err = l.kv.Txn(ctx, request)
		return err
	})
	return answer, err
}

// Sync implements [ledger.Ledger] with a linearizable read.
func (c *Client) Sync(ctx context.Context) (ledger.Revision, error) {
	m, err := c.layout(ctx)
	if err != nil {
		return 0, err
	}
	head, err := c.lastWrite(ctx, m.key(headKey))
	if err == nil && m.Loaded && head == 0 {
		return 0, c.gone()
	}
	return m.revision(head), err
}

// lastWrite returns etcd's revision of a key, or 0 if there is none.
func (c *Client) lastWrite(ctx context.Context, key []byte) (revision int64, err error) {
	err = c.retry(ctx, func(ctx context.Context, l *link) (err error) {
		revision, err = l.lastWrite(ctx, key)
		return err
	})
	return revision, err
}

func (l *link) lastWrite(ctx context.Context, key []byte) (int64, error) {
	found, err := l.kv.Range(ctx, &pb.RangeRequest{Key: key, KeysOnly: true})
	return written(found), err
}

// retry makes a call until it is answered or ctx ends, moving to another
// endpoint after each failure.
func (c *Client) retry(ctx context.Context, call func(context.Context, *link) error) error {
	for limit, first := firstTry, true; ; first = false {
		l, err := c.connect()
		if err == nil {
			began := time.Now()
			if err = l.try(ctx, limit, call); err == nil {
				return nil
			}
			if first && c.outside && status.Code(err) == codes.PermissionDenied { // no earlier try can have been applied
				return fmt.Errorf("%w: %s", ledger.ErrUntaken, status.Convert(err).Message())
			}
			if refusal := c.final(err); refusal != nil {
				return refusal
			}
			if time.Since(began) >= limit {
				limit = min(2*limit, longTry)
			}
			if !errors.Is(ctx.Err(), context.Canceled) {
				c.distrust(l)
			}
		}
		if !ledger.Sleep(ctx, pause) {
			return fmt.Errorf("no answer from the ledger: %w", err)
		}
	}
}

// final returns the error to give up with, or nil if another try may succeed.
func (c *Client) final(err error) error {
	switch {
	case errors.Is(err, rpctypes.ErrGRPCNoSpace):
		return ledger.ErrFull
	case status.Code(err) == codes.PermissionDenied && !c.outside:
		return ledger.ErrDenied
	case status.Code(err) == codes.InvalidArgument, status.Code(err) == codes.PermissionDenied, errors.As(err, new(*board.Error)):
		return err
	}
	return nil
}

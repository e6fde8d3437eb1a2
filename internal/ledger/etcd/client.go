// Package etcd keeps the ledger in etcd: the client that every host uses, and
// the server that voters embed.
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

	"muster/internal/ledger"
)

const (
	prefix    = "muster/"
	prefixEnd = "muster0" // the first key past the prefix

	// A request sent as the leader dies is never answered, so each try is
	// short. Later ones are longer, in case the ledger is only slow.
	firstTry = 750 * time.Millisecond
	longTry  = 6 * time.Second
	pause    = 25 * time.Millisecond
)

var _ ledger.Ledger = (*Client)(nil)

// Commit implements [ledger.Ledger]. A commit whose answer is lost is sent
// again, on condition that its operation id is absent, until there is an answer.
func (c *Client) Commit(ctx context.Context, change *ledger.Change) (ledger.Revision, error) {
	request := transaction(change)
	var answer *pb.TxnResponse
	err := c.retry(ctx, func(ctx context.Context, l *link) (err error) {
		answer, err = l.kv.Txn(ctx, request)
		return err
	})
	if err != nil {
		return 0, err
	}
	if answer.Succeeded {
		return ledger.Revision(answer.Header.Revision), nil
	}
	if earlier := answer.Responses[0].GetResponseRange().GetKvs(); len(earlier) > 0 {
		return ledger.Revision(earlier[0].ModRevision), nil
	}
	return ledger.Revision(answer.Header.Revision), ledger.ErrStale
}

func transaction(change *ledger.Change) *pb.TxnRequest {
	unmoved := func(key string, version ledger.Revision) *pb.Compare {
		return &pb.Compare{
			Key: []byte(prefix + key), Target: pb.Compare_MOD, Result: pb.Compare_EQUAL,
			TargetUnion: &pb.Compare_ModRevision{ModRevision: int64(version)},
		}
	}
	findOp := &pb.RequestOp_RequestRange{RequestRange: &pb.RangeRequest{Key: []byte(prefix + change.Op()), KeysOnly: true}}
	txn := &pb.TxnRequest{Compare: []*pb.Compare{unmoved(change.Op(), 0)}, Failure: []*pb.RequestOp{{Request: findOp}}}
	for read := range change.Reads() {
		txn.Compare = append(txn.Compare, unmoved(read.Key, read.Version))
	}
	for _, write := range change.Writes() {
		op, key := &pb.RequestOp{}, []byte(prefix+write.Key)
		if write.Value == nil {
			op.Request = &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: key}}
		} else {
			op.Request = &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: key, Value: write.Value}}
		}
		txn.Success = append(txn.Success, op)
	}
	return txn
}

// Sync implements [ledger.Ledger] with a linearizable read.
func (c *Client) Sync(ctx context.Context) (ledger.Revision, error) {
	var answer *pb.RangeResponse
	err := c.retry(ctx, func(ctx context.Context, l *link) (err error) {
		answer, err = l.kv.Range(ctx, &pb.RangeRequest{Key: []byte(prefix), CountOnly: true})
		return err
	})
	return ledger.Revision(answer.GetHeader().GetRevision()), err
}

// retry makes a call until it is answered or ctx ends, moving to another
// endpoint after each failure.
func (c *Client) retry(ctx context.Context, call func(context.Context, *link) error) error {
	for limit := firstTry; ; {
		l, err := c.connect()
		if err == nil {
			began := time.Now()
			if err = l.try(ctx, limit, call); err == nil {
				return nil
			}
			if refusal := final(err); refusal != nil {
				return refusal
			}
			if time.Since(began) >= limit {
				limit = min(2*limit, longTry)
			}
			if !errors.Is(ctx.Err(), context.Canceled) {
				c.distrust(l)
			}
		}
		if !rest(ctx) {
			return fmt.Errorf("no answer from the ledger: %w", err)
		}
	}
}

// final returns the error to give up with, or nil if another try may succeed.
func final(err error) error {
	switch {
	case errors.Is(err, rpctypes.ErrGRPCNoSpace):
		return ledger.ErrFull
	case status.Code(err) == codes.PermissionDenied:
		return ledger.ErrDenied
	case status.Code(err) == codes.InvalidArgument:
		return err
	}
	return nil
}

// rest pauses between tries, and reports whether to make another.
func rest(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return ctx.Err() == nil
	}
}

package etcd

import (
	"context"
	"errors"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"muster/internal/ledger"
)

// Commit implements [ledger.Ledger]. A commit whose answer is lost is sent
// again, on condition that its operation id is absent, until there is an answer.
func (c *Client) Commit(ctx context.Context, change *ledger.Change) (ledger.Revision, error) {
	m, err := c.layout(ctx)
	if err != nil {
		return 0, err
	}
	revision, err := c.commit(ctx, m, change)
	if !errors.Is(err, ledger.ErrFull) {
		return revision, err
	}
	// etcd applies the transactions that take it past its quota, and refuses them afterwards.
	applied, err := c.lastWrite(ctx, m.key(change.Op()))
	if err == nil && applied == 0 {
		return 0, ledger.ErrFull
	}
	return m.revision(applied), err
}

func (c *Client) commit(ctx context.Context, m layout, change *ledger.Change) (ledger.Revision, error) {
	conditions, writes := m.unmoved(change.Op(), 0), []*pb.RequestOp{put(m.key(headKey), nil)}
	for read := range change.Reads() {
		conditions = append(conditions, m.unmoved(read.Key, read.Version)...)
	}
	for _, write := range change.Writes() {
		if write.Value == nil {
			writes = append(writes, remove(m.key(write.Key), nil))
		} else {
			writes = append(writes, put(m.key(write.Key), write.Value))
		}
	}
	finds := []*pb.RequestOp{find(m.key(change.Op())), find(m.key(headKey))}
	if len(conditions) > c.maxOps || len(writes) > c.maxOps {
		return c.commitLarge(ctx, m, conditions, writes, finds)
	}
	answer, err := c.txn(ctx, &pb.TxnRequest{Compare: conditions, Success: writes, Failure: finds})
	if err != nil {
		return 0, err
	} else if answer.Succeeded {
		return m.revision(answer.Header.Revision), nil
	}
	return m.refusal(answer)
}

// refusal reads a transaction whose conditions failed. An earlier try of its own may be why.
func (m layout) refusal(answer *pb.TxnResponse) (ledger.Revision, error) {
	if earlier := written(answer.Responses[0].GetResponseRange()); earlier != 0 {
		return m.revision(earlier), nil
	}
	return m.revision(written(answer.Responses[1].GetResponseRange())), ledger.ErrStale
}

// commitLarge fits a change into a cluster's limit on operations. Nested transactions may hold many writes, but
// cannot share conditions. So it tests those first, and then writes on condition that nothing at all has changed.
func (c *Client) commitLarge(ctx context.Context, m layout, conditions []*pb.Compare, writes, finds []*pb.RequestOp) (ledger.Revision, error) {
	test, commit := &pb.TxnRequest{Success: slices.Clone(finds)}, &pb.TxnRequest{}
	for some := range slices.Chunk(conditions, c.maxOps/2) {
		test.Success = append(test.Success, nest(&pb.TxnRequest{Compare: some}))
	}
	for some := range slices.Chunk(writes, c.maxOps/2) {
		commit.Success = append(commit.Success, nest(&pb.TxnRequest{Success: some}))
	}
	for {
		answer, err := c.txn(ctx, test)
		if err != nil {
			return 0, err
		} else if slices.ContainsFunc(answer.Responses[len(finds):], func(r *pb.ResponseOp) bool { return !r.GetResponseTxn().Succeeded }) {
			return m.refusal(answer)
		}
		commit.Compare = []*pb.Compare{modified(m.key(headKey), written(answer.Responses[1].GetResponseRange()))}
		if answer, err = c.txn(ctx, commit); err != nil {
			return 0, err
		} else if answer.Succeeded {
			return m.revision(answer.Header.Revision), nil
		}
	}
}

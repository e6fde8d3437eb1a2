package etcd

import (
	"context"
	"errors"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"muster/internal/ledger"
)

const pageSize = 5000

var errCompacted = errors.New("the revision has been compacted")

// follower is the state of one call to Follow.
type follower struct {
	after  ledger.Revision
	reload bool
	apply  func(ledger.Batch) error
	err    error // apply's, which ends the call
}

// Follow implements [ledger.Ledger]. A link that has gone quiet is not noticed
// here: the next Sync fails on it, and gives it up.
func (c *Client) Follow(ctx context.Context, after ledger.Revision, apply func(ledger.Batch) error) error {
	f := &follower{after: after, reload: after == 0, apply: apply}
	for {
		if l, err := c.connect(); err == nil {
			err = f.follow(ctx, l)
			switch {
			case f.err != nil:
				return f.err
			case final(err) != nil:
				return final(err)
			case errors.Is(err, errCompacted):
				f.reload = true
			default:
				c.distrust(l)
			}
		}
		if !rest(ctx) {
			return ctx.Err()
		}
	}
}

func (f *follower) follow(ctx context.Context, l *link) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.alive, cancel)()
	if f.reload {
		whole, err := load(ctx, l.kv)
		if err != nil {
			return err
		}
		if err := f.deliver(whole); err != nil {
			return err
		}
		f.reload = false
	}
	stream, err := l.watch.Watch(ctx)
	if err != nil {
		return err
	}
	create := &pb.WatchCreateRequest{Key: []byte(prefix), RangeEnd: []byte(prefixEnd), StartRevision: int64(f.after) + 1}
	if err := stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}}); err != nil {
		return err
	}
	for err == nil {
		err = f.receive(stream)
	}
	return err
}

func (f *follower) receive(stream pb.Watch_WatchClient) error {
	answer, err := stream.Recv()
	switch {
	case err != nil:
		return err
	case answer.CompactRevision != 0:
		return errCompacted
	case answer.Canceled:
		return errors.New(answer.CancelReason)
	case len(answer.Events) == 0:
		return nil
	}
	batch := ledger.Batch{Entries: make([]ledger.Entry, len(answer.Events))}
	for i, event := range answer.Events {
		batch.Entries[i] = entry(event.Kv)
		if event.Type == mvccpb.Event_DELETE {
			batch.Entries[i].Value = nil
		}
		batch.Revision = batch.Entries[i].Version
	}
	return f.deliver(batch)
}

func (f *follower) deliver(b ledger.Batch) error {
	f.after, f.err = b.Revision, f.apply(b)
	return f.err
}

// load reads every record as of one revision.
func load(ctx context.Context, kv pb.KVClient) (ledger.Batch, error) {
	whole := ledger.Batch{Whole: true}
	for from := prefix; ; {
		page, err := kv.Range(ctx, &pb.RangeRequest{
			Key: []byte(from), RangeEnd: []byte(prefixEnd), Limit: pageSize, Revision: int64(whole.Revision),
		})
		if err != nil {
			return ledger.Batch{}, err
		}
		if whole.Revision == 0 {
			whole.Revision = ledger.Revision(page.Header.Revision)
		}
		for _, record := range page.Kvs {
			whole.Entries = append(whole.Entries, entry(record))
		}
		if !page.More {
			return whole, nil
		}
		from = string(page.Kvs[len(page.Kvs)-1].Key) + "\x00"
	}
}

func entry(kv *mvccpb.KeyValue) ledger.Entry {
	e := ledger.Entry{Key: strings.TrimPrefix(string(kv.Key), prefix), Value: kv.Value, Version: ledger.Revision(kv.ModRevision)}
	if e.Value == nil {
		e.Value = []byte{} // empty, not deleted
	}
	return e
}

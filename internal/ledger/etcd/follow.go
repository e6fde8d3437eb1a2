package etcd

import (
	"cmp"
	"context"
	"errors"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"muster/internal/ledger"
)

const pageSize = 5000

var errCompacted = errors.New("the revision has been compacted")

// follower is the state of one call to Follow.
type follower struct {
	layout
	last  ledger.Position
	next  int64 // etcd's revision to watch from, or 0 to load every record first
	gone  error // the answer to a ledger that is deleted
	apply func(ledger.Batch) error
	err   error // apply's, which ends the call
}

// Follow implements [ledger.Ledger]. A link that has gone quiet is not noticed
// here: the next Sync fails on it, and gives it up.
func (c *Client) Follow(ctx context.Context, after ledger.Position, apply func(ledger.Batch) error) error {
	m, err := c.layout(ctx)
	if err != nil {
		return err
	}
	f := &follower{layout: m, apply: apply, gone: c.gone()}
	if after.Revision > m.Edition.Base() {
		f.last, f.next = after, m.etcd(after.Revision)+1
	}
	for {
		if l, err := c.connect(); err == nil {
			err = f.follow(ctx, l)
			switch {
			case f.err != nil:
				return f.err
			case c.final(err) != nil:
				return c.final(err)
			case errors.Is(err, errCompacted):
				f.next = 0
			default:
				c.distrust(l)
			}
		}
		if !ledger.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

func (f *follower) follow(ctx context.Context, l *link) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.alive, cancel)()
	if f.last.Op != "" { // the cluster may have been restored since the last connection
		if err := f.resume(ctx, l); err != nil {
			return err
		}
	}
	if f.next == 0 {
		if err := f.load(ctx, l.kv); err != nil {
			return err
		}
	}
	stream, err := l.watch.Watch(ctx)
	if err != nil {
		return err
	}
	create := &pb.WatchCreateRequest{StartRevision: f.next}
	create.Key, create.RangeEnd = f.span()
	if err := stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}}); err != nil {
		return err
	}
	for err == nil {
		err = f.receive(stream)
	}
	return err
}

// resume checks that the ledger has the last operation seen. If the archive may have dropped that, it starts afresh.
func (f *follower) resume(ctx context.Context, l *link) error {
	at, err := l.lastWrite(ctx, f.key(f.last.Op))
	if err != nil || f.revision(at) == f.last.Revision {
		return err
	}
	if at, err = l.lastWrite(ctx, f.originKey()); err != nil {
		return err
	} else if at != f.start {
		return f.gone
	}
	if at, err = l.lastWrite(ctx, f.key(string(ledger.ArchiveKey))); err != nil {
		return err
	}
	f.next = 0
	if f.revision(at) <= f.last.Revision {
		f.err = ledger.ErrRewound
	}
	return f.err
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
	batch, last := ledger.Batch{Entries: make([]ledger.Entry, 0, len(answer.Events))}, int64(0)
	for _, event := range answer.Events {
		e := f.entry(event.Kv)
		last = event.Kv.ModRevision
		if event.Type == mvccpb.Event_DELETE {
			e.Value = nil
		}
		if e.Key != headKey {
			batch.Entries = append(batch.Entries, e)
		} else if e.Value == nil {
			return f.gone // and the replica stays whole
		}
	}
	batch.Revision = f.revision(last)
	return f.deliver(batch, last)
}

func (f *follower) deliver(b ledger.Batch, at int64) error {
	f.last, f.next = b.End(), at+1
	f.err = f.apply(b)
	return f.err
}

// load delivers every record as of one revision.
func (f *follower) load(ctx context.Context, kv pb.KVClient) error {
	whole, request := ledger.Batch{Whole: true}, &pb.RangeRequest{Limit: pageSize}
	request.Key, request.RangeEnd = f.span()
	headed := f.start == 0
	for {
		page, err := kv.Range(ctx, request)
		if err != nil {
			return err
		}
		request.Revision = cmp.Or(request.Revision, page.Header.Revision)
		for _, record := range page.Kvs {
			if e := f.entry(record); e.Key == headKey {
				whole.Revision, headed = e.Version, true
			} else {
				whole.Entries = append(whole.Entries, e)
			}
		}
		if !page.More && headed {
			return f.deliver(whole, request.Revision)
		} else if !page.More {
			return f.gone
		}
		request.Key = append(slices.Clone(page.Kvs[len(page.Kvs)-1].Key), 0)
	}
}

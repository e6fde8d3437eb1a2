package etcd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"muster/internal/ledger"
)

func start(t *testing.T) *Client {
	t.Helper()
	s, err := Start(Config{Dir: t.TempDir(), Self: 1, History: time.Hour, Log: slog.New(slog.DiscardHandler), Fatal: func(err error) { panic(err) }}, nil)
	if err != nil {
		t.Fatal(err)
	}
	c := NewClient(Tenant{}, nil, nil)
	c.Use(s)
	t.Cleanup(func() {
		c.Close()
		s.Close()
	})
	return c
}

// first returns a change that creates the sequence, on condition that there is none.
func first() *ledger.Change {
	c := ledger.NewChange(ledger.Embedded, func(key string) (ledger.Entry, error) { return ledger.Entry{Key: key}, nil })
	_, _ = ledger.Get(c, ledger.SequenceKey)
	ledger.Put(c, ledger.SequenceKey, &ledger.Sequence{Last: 1})
	return c
}

// forgetful applies a transaction and gives an error in place of the answer, once.
type forgetful struct {
	pb.KVClient
	err error
}

func (f *forgetful) Txn(ctx context.Context, r *pb.TxnRequest, _ ...grpc.CallOption) (*pb.TxnResponse, error) {
	answer, err := f.KVClient.Txn(ctx, r)
	if err == nil && f.err != nil {
		answer, err, f.err = nil, f.err, nil
	}
	return answer, err
}

func TestCommitWhoseAnswerIsLostIsAppliedOnce(t *testing.T) {
	for _, instead := range []error{errors.New("connection reset"), rpctypes.ErrGRPCNoSpace} {
		c := start(t)
		before, _ := c.Commit(t.Context(), ledger.NewChange(ledger.Embedded, nil))
		kv := &forgetful{c.current.kv, instead}
		c.current.kv = kv
		revision, err := c.Commit(t.Context(), first())
		if after, _ := c.Sync(t.Context()); err != nil || kv.err != nil || revision != before+1 || after != revision {
			t.Errorf("told %q, from revision %d to %d, the commit gave %d, %v", instead, before, after, revision, err)
		}
	}
}

func TestFullLedgerRefusesUntilItIsReopened(t *testing.T) {
	c := start(t)
	_, _ = c.Sync(t.Context())
	if _, err := c.local.etcd.Alarm(t.Context(), &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: 1, Alarm: pb.AlarmType_NOSPACE}); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Commit(t.Context(), first()); !errors.Is(err, ledger.ErrFull) {
		t.Fatalf("while full: %v", err)
	}
	reopened := c.local.Reopen(t.Context())
	if _, err := c.Commit(t.Context(), first()); err != nil || reopened != nil {
		t.Errorf("with room again: %v, %v", reopened, err)
	}
}

func TestOneOfManyRacersWins(t *testing.T) {
	c := start(t)
	var (
		won    atomic.Int32
		racers sync.WaitGroup
	)
	for range 32 {
		racers.Go(func() {
			if _, err := c.Commit(t.Context(), first()); err == nil {
				won.Add(1)
			} else if !errors.Is(err, ledger.ErrStale) {
				t.Error(err)
			}
		})
	}
	if racers.Wait(); won.Load() != 1 {
		t.Errorf("%d won", won.Load())
	}
}

// The advice for a rewound ledger is to delete the replica, which may be the only copy of one that is gone.
func TestALedgerThatIsDeletedIsNotTakenForRewound(t *testing.T) {
	c := start(t)
	c.tenant = Tenant{Prefix: "/shop/"}
	change, loaded := first(), c.Load(t.Context(), ledger.Batch{Whole: true})
	revision, err := c.Commit(t.Context(), change)
	_, deleted := c.txn(t.Context(), &pb.TxnRequest{Success: []*pb.RequestOp{remove([]byte("/shop/"), []byte("/shop0"))}})
	if err := errors.Join(loaded, err, deleted); err != nil {
		t.Fatal(err)
	}
	_, synced := c.Sync(t.Context())
	followed := c.Follow(t.Context(), ledger.Position{Revision: revision, Op: change.Op()}, func(ledger.Batch) error { return nil })
	if want := c.gone().Error(); fmt.Sprint(synced) != want || fmt.Sprint(followed) != want {
		t.Errorf("a sync gave %v, and following gave %v", synced, followed)
	}
}

package etcd

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"muster/internal/ledger"
)

// headKey is written by every commit, so its revision is the ledger's, whatever else the cluster holds.
const headKey = "head"

// origin says whose ledger is under a prefix.
type origin struct {
	Format  int            `json:"format"`
	Fleet   string         `json:"fleet"`
	Edition ledger.Edition `json:"edition"`
	Loaded  bool           `json:"loaded,omitempty"`

	start int64 // etcd's revision when it was written
}

func (o origin) encode() []byte {
	o.Format = 1
	data, _ := json.Marshal(o) // plain fields
	return data
}

func decodeOrigin(kv *mvccpb.KeyValue) (origin, error) {
	o := origin{start: kv.ModRevision}
	if json.Unmarshal(kv.Value, &o) != nil || o.Format != 1 {
		return o, fmt.Errorf("%s is not in a format that this version of Muster reads", kv.Key)
	}
	return o, nil
}

// layout maps the ledger onto etcd. A record that was loaded from an earlier ledger has its
// version before its value. One written since has etcd's revision, counted from the origin.
type layout struct {
	prefix string
	origin
}

func (m layout) originKey() []byte       { return []byte(m.prefix + "origin") }
func (m layout) key(name string) []byte  { return []byte(m.prefix + "r/" + name) }
func (m layout) span() (from, to []byte) { return m.key(""), []byte(m.prefix + "r0") }

func (m layout) revision(etcd int64) ledger.Revision {
	return m.Edition.Base() + ledger.Revision(max(0, etcd-m.start))
}

func (m layout) etcd(r ledger.Revision) int64 { return int64(r-m.Edition.Base()) + m.start }

func stamp(version ledger.Revision) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(version))
}

func (m layout) entry(kv *mvccpb.KeyValue) ledger.Entry {
	e := ledger.Entry{Key: strings.TrimPrefix(string(kv.Key), m.prefix+"r/"), Value: kv.Value, Version: m.revision(kv.ModRevision)}
	if kv.ModRevision < m.start && len(e.Value) >= 8 {
		e.Version, e.Value = ledger.Revision(binary.BigEndian.Uint64(e.Value)), e.Value[8:]
	} else if e.Value == nil {
		e.Value = []byte{} // empty, not deleted
	}
	return e
}

// unmoved is the condition that a record is still at a version.
func (m layout) unmoved(name string, version ledger.Revision) []*pb.Compare {
	key := m.key(name)
	value := func(result pb.Compare_CompareResult, version ledger.Revision) *pb.Compare {
		return &pb.Compare{Key: key, Target: pb.Compare_VALUE, Result: result, TargetUnion: &pb.Compare_Value{Value: stamp(version)}}
	}
	switch {
	case version == 0:
		return []*pb.Compare{modified(key, 0)}
	case version <= m.Edition.Base(): // a value written since starts with its format, which is above any stamp
		return []*pb.Compare{value(pb.Compare_GREATER, version), value(pb.Compare_LESS, version+1)}
	}
	return []*pb.Compare{modified(key, m.etcd(version))}
}

func modified(key []byte, at int64) *pb.Compare {
	return &pb.Compare{Key: key, Target: pb.Compare_MOD, Result: pb.Compare_EQUAL, TargetUnion: &pb.Compare_ModRevision{ModRevision: at}}
}

func put(key, value []byte) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: key, Value: value}}}
}

func remove(from, to []byte) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: from, RangeEnd: to}}}
}

func find(key []byte) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: &pb.RangeRequest{Key: key, KeysOnly: true}}}
}

func nest(txn *pb.TxnRequest) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: txn}}
}

// written returns etcd's revision of the key that was found, or 0.
func written(found *pb.RangeResponse) int64 {
	if len(found.GetKvs()) == 0 {
		return 0
	}
	return found.Kvs[0].ModRevision
}

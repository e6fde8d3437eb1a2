package etcd

import (
	"context"
	"log/slog"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/config"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/features"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"

	"muster/internal/ledger/boltfile"
	"muster/ownership"
)

const (
	quota = 8 << 30
	// A commit may hold this many reads, as many writes, and this many bytes.
	maxOps   = 4096
	maxBytes = 8 << 20
)

func init() {
	// etcd keeps two segments allocated, which at its own size costs an empty fleet 122 MiB.
	wal.SegmentSizeBytes = 16 << 20
}

// Config describes one member of the embedded ledger.
type Config struct {
	Dir     string
	Self    ownership.HostID
	Fleet   string        // the fleet's id, which keeps two fleets' members apart
	History time.Duration // how long superseded versions are kept for followers
	Log     *slog.Logger
	alone   bool // whatever members its data lists
	// Fatal is called when etcd cannot go on, as when its disk fails. It must not return.
	Fatal func(error)
}

// Server is this host's member of the ledger.
type Server struct {
	etcd    *etcdserver.EtcdServer
	self    ownership.HostID
	current atomic.Pointer[context.Context] // see term
	service *service
	done    sync.WaitGroup
}

// Exists reports whether dir holds a member's data.
func Exists(dir string) bool { return wal.Exist(filepath.Join(dir, "member", "wal")) }

// Start runs the member that c.Dir holds. If it holds none, the member joins
// the given ones, which must list it already, or with none it founds a ledger.
func Start(c Config, members []Member) (*Server, error) {
	if !Exists(c.Dir) {
		// Whatever is there was left by a first start that was cut short.
		if err := os.RemoveAll(c.Dir); err != nil {
			return nil, err
		}
	}
	settings := serverConfig(c, members)
	var etcd *etcdserver.EtcdServer
	err := boltfile.Verify(settings.BackendPath(), func(_, _, _ []byte) error { return nil })
	if err == nil {
		err = boltfile.Guard(func() (err error) {
			etcd, err = etcdserver.NewServer(settings)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	s := &Server{etcd: etcd, self: c.Self}
	endTerm := s.beginTerm()
	etcd.Start()
	s.done.Go(func() {
		for {
			select {
			case <-etcd.LeaderChangedNotify():
				endOld := endTerm
				endTerm = s.beginTerm()
				endOld()
			case <-etcd.StopNotify():
				endTerm()
				return
			}
		}
	})
	return s, nil
}

func serverConfig(c Config, members []Member) config.ServerConfig {
	self := types.URLs{memberURL(c.Self)}
	initial := types.URLsMap{c.Self.String(): self}
	for _, m := range members {
		initial[m.Host.String()] = types.URLs{memberURL(m.Host)}
	}
	log := newLogger(c.Log, c.Fatal)
	return config.ServerConfig{
		Name: c.Self.String(), DataDir: c.Dir, PeerURLs: self, Logger: log,
		InitialPeerURLsMap: initial, InitialClusterToken: c.Fleet, NewCluster: len(members) == 0, ForceNewCluster: c.alone,

		TickMs: 250, ElectionTicks: 4, InitialElectionTickAdvance: true, PreVote: true,
		// The fleet's own plan keeps a majority at each step. etcd's check
		// would also refuse every change for five seconds after the last.
		StrictReconfigCheck: false, MaxLearners: 3,

		SnapshotCount: 5000, SnapshotCatchUpEntries: 1000, MaxSnapFiles: 2, MaxWALFiles: 2,
		AutoCompactionMode: "periodic", AutoCompactionRetention: c.History,
		QuotaBackendBytes: room(c.Dir), BootstrapDefragThresholdMegabytes: 256, BackendFreelistType: bbolt.FreelistMapType,
		BackendBatchInterval: time.Second, // the log is what makes a commit durable
		MaxTxnOps:            maxOps, MaxRequestBytes: maxBytes, MaxConcurrentStreams: math.MaxUint32,

		WarningApplyDuration: time.Minute, WarningUnaryRequestDuration: time.Minute,
		V2Deprecation:     config.V2DeprDefault,
		ServerFeatureGate: features.NewDefaultServerFeatureGate(c.Self.String(), log),
	}
}

// room is how large a member's file may grow. Archiving is itself a change, so a restart leaves room even if nothing can be given back.
func room(dir string) int64 {
	if file, err := os.Stat(datadir.ToBackendFileName(dir)); err == nil {
		return max(quota, file.Size()*9/8)
	}
	return quota
}

// memberURL names a member by its host's id; see [Tunnels].
func memberURL(id ownership.HostID) url.URL { return url.URL{Scheme: "unix", Host: socketName(id)} }

// term returns a context that ends when the leader next changes.
func (s *Server) term() context.Context { return *s.current.Load() }

func (s *Server) beginTerm() context.CancelFunc {
	ctx, end := context.WithCancel(context.Background())
	s.current.Store(&ctx)
	return end
}

// Stopped is closed once the member has stopped, as it does when it is removed.
func (s *Server) Stopped() <-chan struct{} { return s.etcd.StopNotify() }

// Seat returns the member's seat once it has caught up with the log, and until then none.
func (s *Server) Seat() ownership.Seat {
	select {
	case <-s.etcd.ReadyNotify():
		if self := s.etcd.Cluster().Member(s.etcd.MemberID()); self != nil && !self.IsLearner {
			return ownership.Voter
		}
		return ownership.Learner
	default:
		return ownership.NoSeat
	}
}

// Reopen lets a ledger that was full take writes again once this member has room.
// etcd itself would refuse them for ever. A member that is still full closes it again.
func (s *Server) Reopen(ctx context.Context) error {
	for _, alarm := range s.etcd.Alarms() {
		if alarm.Alarm == pb.AlarmType_NOSPACE && s.etcd.Backend().Size() < s.etcd.Cfg.QuotaBackendBytes*9/10 {
			_, err := s.etcd.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: alarm.MemberID, Alarm: alarm.Alarm})
			return err
		}
	}
	return nil
}

// Pin calls a function with the path of the member's file, and keeps that file mapped where it is meanwhile.
func (s *Server) Pin(use func(path string)) {
	tx := s.etcd.Backend().ConcurrentReadTx()
	tx.RLock()
	defer tx.RUnlock()
	use(s.etcd.Cfg.BackendPath())
}

// Leads reports whether the member is the leader.
func (s *Server) Leads() bool { return s.etcd.Leader() == s.etcd.MemberID() }

// Abdicate hands the leadership to another member, if this one has it and
// another is there, so that stopping costs the fleet no election.
func (s *Server) Abdicate() {
	handed := make(chan struct{})
	s.done.Go(func() {
		_ = s.etcd.TryTransferLeadershipOnShutdown()
		close(handed)
	})
	select {
	case <-handed:
	case <-time.After(time.Second): // the successor is not there after all
	}
}

// Close stops the member.
func (s *Server) Close() {
	if s.service != nil {
		s.service.close()
	}
	s.etcd.HardStop()
	s.done.Wait()
}

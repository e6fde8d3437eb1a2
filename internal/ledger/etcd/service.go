package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver/api/etcdhttp"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"muster/internal/ledger"
	"muster/ownership"
)

// Access decides who may use a member. It is asked at every request, so a
// host's removal also ends the connections that it has.
type Access struct {
	TLS *tls.Config
	// Admit returns the class of the host on a connection, or
	// [ledger.ErrDenied] if that host has been removed.
	Admit func(tls.ConnectionState) (ownership.Class, error)
}

// service is a member's two listeners.
type service struct {
	raft    *http.Server
	clients *grpc.Server
	done    sync.WaitGroup
}

// Serve answers other members on one listener and clients on the other, until Close.
func (s *Server) Serve(members, clients net.Listener, a Access) {
	raft := etcdhttp.NewPeerHandler(s.etcd.Logger(), s.etcd)
	v := &service{
		raft: &http.Server{
			ReadHeaderTimeout: 10 * time.Second,
			ErrorLog:          slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug),
			Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch class, err := a.Admit(*r.TLS); {
				case errors.Is(err, ledger.ErrDenied):
					http.Error(w, err.Error(), http.StatusForbidden) // which stops the caller's member
				case err != nil || class != ownership.Worker:
					http.Error(w, "not a worker of this fleet", http.StatusUnauthorized)
				default:
					raft.ServeHTTP(w, r)
				}
			}),
		},
		clients: v3rpc.Server(s.etcd, nil, nil, grpc.Creds(credentials.NewTLS(a.TLS)),
			grpc.ChainUnaryInterceptor(a.unary, s.onceCaughtUp), grpc.ChainStreamInterceptor(a.stream)),
	}
	v.done.Go(func() { _ = v.raft.Serve(tls.NewListener(impatient{members}, a.TLS)) })
	v.done.Go(func() { _ = v.clients.Serve(clients) })
	s.service = v
}

func (v *service) close() {
	v.clients.Stop()
	_ = v.raft.Close()
	v.done.Wait()
}

// needs gives the least class that may call each method. No other may be called.
var needs = map[string]ownership.Class{
	pb.KV_Range_FullMethodName:             ownership.Monitor,
	pb.Watch_Watch_FullMethodName:          ownership.Monitor,
	pb.KV_Txn_FullMethodName:               ownership.Developer,
	pb.Cluster_MemberList_FullMethodName:   ownership.Worker,
	pb.Cluster_MemberRemove_FullMethodName: ownership.Worker,
}

func (a Access) check(ctx context.Context, method string) error {
	var state tls.ConnectionState
	if from, ok := peer.FromContext(ctx); ok {
		info, _ := from.AuthInfo.(credentials.TLSInfo)
		state = info.State
	}
	class, err := a.Admit(state)
	switch {
	case errors.Is(err, ledger.ErrDenied):
		return status.Error(codes.PermissionDenied, err.Error())
	case err != nil:
		return status.Error(codes.Unavailable, err.Error())
	case !class.Covers(needs[method]):
		return status.Errorf(codes.InvalidArgument, "a %s host may not call %s", class, method)
	}
	return nil
}

func (a Access) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	if err := a.check(ctx, info.FullMethod); err != nil {
		return nil, err
	}
	return next(ctx, request)
}

// onceCaughtUp refuses calls until the member has committed something since it started. A
// sole voter would otherwise answer a read before it has replayed the end of its own log.
func (s *Server) onceCaughtUp(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	if s.Seat() == ownership.NoSeat {
		return nil, status.Error(codes.Unavailable, "this member is still catching up")
	}
	return next(ctx, request)
}

func (a Access) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
	check := func() error { return a.check(stream.Context(), info.FullMethod) }
	if err := check(); err != nil {
		return err
	}
	return next(server, checkedStream{stream, check})
}

type checkedStream struct {
	grpc.ServerStream
	check func() error
}

func (s checkedStream) SendMsg(message any) error {
	if err := s.check(); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(message)
}

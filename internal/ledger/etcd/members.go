package etcd

import (
	"context"
	"strconv"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"

	"muster/ownership"
)

// Member is one seat in the ledger.
type Member struct {
	Host    ownership.HostID
	Seat    ownership.Seat
	Started bool // it has caught up with the log at least once

	id uint64
}

func member(id uint64, name string, urls []string, learner bool) Member {
	_, port, _ := strings.CutLast(urls[0], ":") // see socketName
	host, _ := strconv.ParseUint(port, 10, 64)
	m := Member{Host: ownership.HostID(host), Seat: ownership.Voter, Started: name != "", id: id}
	if learner {
		m.Seat = ownership.Learner
	}
	return m
}

// Members lists the members as this one knows them.
func (s *Server) Members() []Member {
	var members []Member
	for _, m := range s.etcd.Cluster().Members() {
		members = append(members, member(uint64(m.ID), m.Name, m.PeerURLs, m.IsLearner))
	}
	return members
}

// AddLearner gives a host a seat with no vote.
func (s *Server) AddLearner(ctx context.Context, host ownership.HostID) error {
	now := time.Now()
	_, err := s.etcd.AddMember(ctx, *membership.NewMemberAsLearner("", types.URLs{memberURL(host)}, "", &now))
	return err
}

// Promote makes a voter of a learner. It fails if that one is behind.
func (s *Server) Promote(ctx context.Context, m Member) error {
	_, err := s.etcd.PromoteMember(ctx, m.id)
	return err
}

// Remove takes a seat away. For this member's own seat it hands the leadership
// on instead, and leaves the rest to the new leader.
func (s *Server) Remove(ctx context.Context, m Member) error {
	if m.Host == s.self {
		s.Abdicate()
		return nil
	}
	_, err := s.etcd.RemoveMember(ctx, m.id)
	return err
}

// Members lists the members as the authority knows them.
func (c *Client) Members(ctx context.Context) (members []Member, err error) {
	err = c.retry(ctx, func(ctx context.Context, l *link) error {
		list, err := l.cluster.MemberList(ctx, &pb.MemberListRequest{Linearizable: true})
		for _, m := range list.GetMembers() {
			members = append(members, member(m.ID, m.Name, m.PeerURLs, m.IsLearner))
		}
		return err
	})
	return members, err
}

// Resign gives up a seat whose data is lost. A member that has forgotten its
// votes must never speak again under the same id.
func (c *Client) Resign(ctx context.Context, m Member) error {
	return c.retry(ctx, func(ctx context.Context, l *link) error {
		_, err := l.cluster.MemberRemove(ctx, &pb.MemberRemoveRequest{ID: m.id})
		return err
	})
}

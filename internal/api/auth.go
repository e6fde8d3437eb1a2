package api

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/runner/proctree"
	"muster/ownership"
)

type (
	grantKey  struct{}
	socketKey struct{} // holds whether the caller on the Unix socket is the operator
)

func grantIn(ctx context.Context) cluster.Grant {
	g, _ := ctx.Value(grantKey{}).(cluster.Grant)
	return g
}

// ConnContext notes who is on the Unix socket. Only the daemon's user can open
// it, and that user is the operator, except when it is one of the fleet's runs.
func (s *Server) ConnContext(ctx context.Context, conn net.Conn) context.Context {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return ctx
	}
	operator := false
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			pid, err := proctree.Peer(fd)
			operator = err == nil && !s.Tag.InFleet(pid)
		})
	}
	return context.WithValue(ctx, socketKey{}, operator)
}

// guard lets a request through only once it is known who is acting.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g, err := s.identify(r)
		if err != nil {
			fail(w, err)
			return
		}
		if contact := s.Store.Contact(); !contact.InTouch && !contact.Last.IsZero() {
			w.Header().Set(wire.StaleHeader, strconv.Itoa(int(time.Since(contact.Last.Round(0)).Seconds())))
		}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		r.Header.Set("Content-Type", "application/json") // whatever curl -d calls it
		ctx, cancel := context.WithCancel(context.WithValue(r.Context(), grantKey{}, g))
		defer cancel()
		if g.Issuer != "" {
			defer time.AfterFunc(recheck, func() { s.endWithToken(ctx, cancel, g) }).Stop()
		}
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// recheck is how often a long request's token is checked again.
const recheck = time.Second

// endWithToken keeps a stream from outliving its token.
func (s *Server) endWithToken(ctx context.Context, cancel context.CancelFunc, g cluster.Grant) {
	defer cancel()
	for s.Node.Check(g) == nil {
		select {
		case <-ctx.Done():
			return
		case <-time.After(recheck):
		}
	}
}

func (s *Server) identify(r *http.Request) (cluster.Grant, error) {
	operator, onSocket := r.Context().Value(socketKey{}).(bool)
	if !onSocket {
		if err := s.checkSite(r); err != nil {
			return cluster.Grant{}, err
		}
	}
	switch header := r.Header.Get("Authorization"); {
	case strings.HasPrefix(strings.ToLower(header), "bearer"):
		token := bearer(header)
		g, err := s.Node.Verify(token)
		if err != nil && s.Store.CatchUp(r.Context()) { // another host may have made it a moment ago
			return s.Node.Verify(token)
		}
		return g, err
	case operator:
		return cluster.Grant{Actor: board.Operator}, nil
	case onSocket:
		return cluster.Grant{}, board.Errorf(board.Unauthenticated, "a run must use its own token").Try("leave MUSTER_TOKEN as the run was given it")
	}
	return cluster.Grant{}, board.Errorf(board.Unauthenticated, "the request has no API token").Try(`send the header "Authorization: Bearer $(muster token)"`)
}

func bearer(header string) string {
	_, token, _ := strings.Cut(header, " ")
	return strings.TrimSpace(token)
}

// onSite guards a route that takes no token.
func (s *Server) onSite(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := s.checkSite(r); err != nil {
			fail(w, err)
		} else {
			next(w, r)
		}
	}
}

// checkSite keeps web pages out: those of other origins, and those whose name has been pointed at this address.
func (s *Server) checkSite(r *http.Request) error {
	name := (&url.URL{Host: r.Host}).Hostname()
	if !s.answersTo(name) {
		return board.Errorf(board.Forbidden, "this API does not answer to the host name %.100q", name).Try("use " + s.URL)
	}
	scheme, _, _ := strings.Cut(s.URL, "://")
	if origin := r.Header.Get("Origin"); origin != "" && origin != scheme+"://"+r.Host {
		return board.Errorf(board.Forbidden, "requests from the origin %.100q are not allowed", origin).Try("call the API from a script, not from another site's page")
	}
	return nil
}

func (s *Server) answersTo(name string) bool {
	if config.Loopback(net.JoinHostPort(name, "0")) {
		return true
	}
	cert, _ := s.Health.Cert()
	return cert != nil && cert.VerifyHostname(name) == nil
}

// allow refuses an operation that takes a right which the caller lacks, or lacks through this host.
func (s *Server) allow(g cluster.Grant, right board.Right, operationID string) error {
	switch monitor := s.Node.Class == ownership.Monitor; {
	case right == board.Read:
	case monitor && !slices.Contains([]string{createToken, runDoctor, takeBackup}, operationID):
		return board.Errorf(board.Forbidden, "%s is a monitor, which only observes", s.Node.Name).Try("run this on a worker or a developer host")
	case g.ReadOnly:
		return board.Errorf(board.Forbidden, "this token is read-only, because a monitor made it").Try("muster token, on a worker")
	}
	return g.Actor.May(right)
}

func (s *Server) readOnly(g cluster.Grant) bool {
	return g.ReadOnly || s.Node.Class == ownership.Monitor
}

// mayRead keeps a run from the output and the code of other tickets.
func (s *Server) mayRead(g cluster.Grant, t *board.Ticket) error {
	if own := s.Store.OpenTicket(g.Ticket); t != nil && g.Ticket != 0 && g.Ticket != t.Key && (own == nil || own.Subject() != t.Key) {
		return board.Errorf(board.Forbidden, "a run may read only the output of its own ticket, and of what it reviews").Try("muster logs " + g.Ticket.String())
	}
	return nil
}

// The operations that an operator may ask of a monitor, since there they write nothing.
const (
	createToken = "createToken"
	runDoctor   = "runDoctor"
	takeBackup  = "takeBackup"
)

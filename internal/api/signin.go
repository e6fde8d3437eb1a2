package api

import (
	"context"
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
)

const (
	codeLifetime    = time.Minute
	sessionLifetime = 30 * 24 * time.Hour
	maxCodes        = 100
)

// signIns holds the codes that a browser can trade for a token. The page keeps that token
// itself, and sends it as any client does. A cookie would go to every other port of localhost.
type signIns struct {
	mu    sync.Mutex
	codes map[string]signIn
}

type signIn struct {
	token string
	made  time.Time
}

type signInInput struct {
	Authorization string `header:"Authorization" hidden:"true"`
}

// link signs a browser in as the caller, with the caller's own token if there is one, so that it gains nothing by this.
func (s *Server) link(_ context.Context, g cluster.Grant, in *signInInput) (*reply[wire.SignIn], error) {
	token, code := bearer(in.Authorization), rand.Text()
	if g.Issuer == "" {
		token = s.Node.Sign(cluster.Grant{Actor: g.Actor, Expires: time.Now().Add(sessionLifetime)})
	}
	s.signIns.mu.Lock()
	defer s.signIns.mu.Unlock()
	maps.DeleteFunc(s.signIns.codes, func(_ string, old signIn) bool { return time.Since(old.made) > codeLifetime })
	if s.signIns.codes == nil {
		s.signIns.codes = map[string]signIn{}
	} else if len(s.signIns.codes) >= maxCodes {
		return nil, board.Errorf(board.TooLarge, "%d links have been made within a minute, and not used", maxCodes).Try("muster open, in a minute")
	}
	s.signIns.codes[code] = signIn{token, time.Now()}
	return ok(wire.SignIn{URL: s.URL + "/#code=" + code}), nil
}

// redeem trades a code for its token, once.
func (s *Server) redeem(w http.ResponseWriter, r *http.Request) {
	code, _ := io.ReadAll(io.LimitReader(r.Body, 100))
	s.signIns.mu.Lock()
	found := s.signIns.codes[string(code)]
	delete(s.signIns.codes, string(code))
	s.signIns.mu.Unlock()
	if time.Since(found.made) > codeLifetime {
		fail(w, board.Errorf(board.Unauthenticated, "this link has been used, or is more than a minute old").Try("muster open"))
		return
	}
	answer(w, http.StatusOK, wire.Token{Token: found.token})
}

package cluster

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"muster/config"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
	"muster/store"
)

// Establish commits a new or restored fleet's first host. On any other host it does nothing.
func (n *Node) Establish(ctx context.Context) error {
	if !n.Founding {
		return nil
	}
	err := n.store.Update(ctx, func(c *ledger.Change) error {
		if self, err := ledger.Get(c, ledger.HostKey(n.Name)); err != nil || self != nil && self.ID() == n.ID() {
			return err
		} else if n.Formers == nil {
			ledger.Put(c, ledger.FleetKey, &ledger.Fleet{Epoch: 1, Protocol: ledger.Speaks.Newest})
		}
		founder := &ownership.Host{Name: n.Name, Key: n.public(), Class: n.Class, Addr: n.gossip.Address()}
		if n.Ledger.Kind() == ledger.Embedded {
			founder.Seat = ownership.Voter
		}
		enrol(c, founder, "founded the fleet")
		return nil
	})
	if err != nil {
		return err
	}
	n.Founding = false
	return n.amend(func(id *Identity) { id.Founding = false })
}

func enrol(c *ledger.Change, h *ownership.Host, message string) {
	h.Phase = ownership.Enrolled
	ledger.Put(c, ledger.HostKey(h.Name), h)
	c.Tell(board.Event{Name: board.HostJoined, Time: time.Now(), Actor: board.HostActor(h.Name), Host: h.Name, Message: message})
}

// Serve adds a worker's answers to hosts that come to join, or for their keys.
func (n *Node) Serve(mux *http.ServeMux) {
	mux.HandleFunc("POST "+joinPath, n.serveJoin)
	n.serveKeys(mux)
	n.serveAbout(mux)
	n.serveSuccession(mux)
}

func (n *Node) serveJoin(w http.ResponseWriter, r *http.Request) {
	var (
		a      application
		answer admission
	)
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096)).Decode(&a)
	if err == nil {
		answer.Credentials, err = n.admit(r.Context(), a)
	}
	if err != nil {
		answer = admission{Error: board.AsError(err)}
		w.WriteHeader(http.StatusForbidden)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (n *Node) admit(ctx context.Context, a application) (Credentials, error) {
	if _, err := config.HostName(a.Name); err != nil || len(a.Key) != ed25519.PublicKeySize || n.CAKey == nil {
		return Credentials{}, board.Errorf(board.ValidationFailed, "this host cannot act on that request to join")
	} else if err := mismatch(a.Version, a.Speaks, n.store.Fleet().Protocol); err != nil {
		return Credentials{}, err
	}
	granted := Credentials{CA: n.CA, GossipKey: n.GossipKey, Ledger: n.Ledger}
	err := n.store.Update(ctx, func(c *ledger.Change) (err error) {
		granted.Class, err = redeem(c, a, time.Now())
		return err
	})
	if err != nil {
		return Credentials{}, err
	}
	if granted.Class == ownership.Worker {
		granted.CAKey = n.CAKey
	}
	if granted.Class != ownership.Monitor {
		granted.LedgerKey = n.LedgerKey
	}
	self := store.Peer{ID: n.ID(), Name: n.Name, Addr: n.gossip.Address(), Voter: n.store.Host(n.Name).Seat == ownership.Voter}
	granted.Peers = append(n.Peers(), self)
	granted.Cert, err = n.issue(a.Name, granted.Class, a.Key, n.settings.CertLifetime)
	n.log.Info("admitted a host", "host", a.Name, "class", granted.Class)
	return granted, err
}

// redeem uses up an invitation and enrols its bearer, in one commit.
func redeem(c *ledger.Change, a application, now time.Time) (ownership.Class, error) {
	const again = "muster invite, on a host of the fleet"
	v, err := ledger.Get(c, ledger.InvitationKey(a.Secret))
	if err != nil {
		return "", err
	}
	namesake, err := ledger.Get(c, ledger.HostKey(a.Name))
	if err != nil {
		return "", err
	}
	taken := namesake != nil && namesake.Phase != ownership.Removed
	switch {
	case v == nil:
		return "", board.Errorf(board.Unauthenticated, "the fleet does not know this invitation").Try(again)
	case taken && namesake.Key.Equal(a.Key) && v.UsedBy == namesake.ID():
		return namesake.Class, nil // its first answer was lost
	case v.UsedBy != 0:
		return "", board.Errorf(board.Unauthenticated, "this invitation has been used already; each admits one host").Try(again)
	case now.After(v.Expires):
		return "", board.Errorf(board.Unauthenticated, "this invitation expired %v ago", now.Sub(v.Expires).Round(time.Second)).Try(again)
	case !v.Class.Covers(cmp.Or(a.Class, v.Class)):
		return "", board.Errorf(board.Forbidden, "this invitation is for a %s, not a %s", v.Class, a.Class).Try("muster invite --class " + string(a.Class))
	case taken:
		return "", board.Errorf(board.Conflict, "the fleet has a host named %s already", a.Name).
			Try(fmt.Sprintf("add --name with another name; or, if that host is gone for good, run muster hosts remove %s", a.Name))
	}
	v.UsedBy = ownership.IDOf(a.Key)
	ledger.Put(c, ledger.InvitationKey(a.Secret), v)
	class := cmp.Or(a.Class, v.Class)
	enrol(c, &ownership.Host{Name: a.Name, Key: a.Key, Class: class, Addr: a.Addr, Version: a.Version, Speaks: a.Speaks}, "joined as a "+string(class))
	return class, nil
}

package cluster

import (
	"context"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
)

// RotateGossip gives the fleet a new gossip key. A host that has been removed cannot learn it.
func (n *Node) RotateGossip(ctx context.Context, by board.Actor) error {
	event := board.Event{Name: board.KeyRotated, Actor: by, Message: "gossip has a new key"}
	return n.editFleet(ctx, event, func(f *ledger.Fleet) {
		f.Gossip = ledger.Rotation{Serial: f.Gossip.Serial + 1, Salt: rand.Text(), At: time.Now()}
	})
}

// gossipKey takes both the secret that a host was given as it joined and the ledger's salt, so neither gives it away alone.
func (id *Identity) gossipKey(r ledger.Rotation) []byte {
	key, _ := hkdf.Key(sha256.New, id.GossipKey, []byte(r.Salt), "muster gossip 1", 32) // which fails only for a length
	return key
}

// TendKeys renews this host's certificate, and keeps its gossip key the fleet's, until ctx ends.
func (n *Node) TendKeys(ctx context.Context) error {
	for failing := false; ctx.Err() == nil; {
		changed, wait := n.store.HostsChanged(), min(time.Minute, n.settings.CertLifetime/20)
		err := n.renewIfDue(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			n.log.Warn("this host's certificate cannot be renewed yet", "cause", err)
		}
		rotation, away := n.store.Fleet().Gossip, !n.store.Contact().InTouch
		if away && !n.gossip.hears() { // the voters may have moved, and only gossip would say where to
			for _, address := range aFew(n.addresses()) {
				if told, err := Decoded[ledger.Rotation](n.askAt(ctx, address, "GET keys/gossip")); err == nil && told.Serial > rotation.Serial {
					rotation = told
				}
			}
		}
		n.gossip.rekey(ctx, rotation)
		if failing = err != nil; failing || away {
			wait = min(wait, 2*time.Second)
		}
		ledger.Wait(ctx, changed, wait)
	}
	return ctx.Err()
}

// rekey takes a new key in three steps, so that hosts which hear of it a moment apart always share one.
func (g *gossip) rekey(ctx context.Context, to ledger.Rotation) {
	if to.Serial <= g.rotation {
		return
	}
	old, key := g.keys.GetPrimaryKey(), g.identity.gossipKey(to)
	wait := func() {
		if g.hears() {
			ledger.Sleep(ctx, g.settings.Grace/2)
		}
	}
	_ = g.keys.AddKey(key) // these fail only for a length, or for the key in use
	wait()
	_ = g.keys.UseKey(key)
	wait()
	_ = g.keys.RemoveKey(old)
	g.rotation = to.Serial
	g.say(func(n *note) { n.Rotation = to.Serial })
}

// RotationOf returns the serial of the gossip key that a host was last heard to have, and whether it is heard.
func (n *Node) RotationOf(h *ownership.Host) (int, bool) {
	words, _ := n.gossip.latest()
	return words[h.ID()].Rotation, words[h.ID()].audible()
}

func (n *Node) serveKeys(mux *http.ServeMux) {
	n.Answer(mux, "GET keys/gossip", ownership.Monitor, func(*http.Request) ([]byte, error) {
		if !n.store.Contact().InTouch { // and so cannot know who has been removed
			return nil, errors.New("this host cannot reach the ledger")
		}
		return json.Marshal(n.store.Fleet().Gossip)
	})
	// A certificate is of no use without its key, so a host whose own has expired need prove nothing.
	n.Answer(mux, "GET keys/certificate/{name}", anyone, func(r *http.Request) ([]byte, error) {
		h := n.store.Host(r.PathValue("name"))
		if h == nil || h.Phase == ownership.Removed {
			return nil, fmt.Errorf("%.70q is not in the fleet", r.PathValue("name"))
		}
		return n.issue(h.Name, h.Class, h.Key, n.settings.CertLifetime)
	})
}

package cluster

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
	"muster/store"
)

// pursuit is how long a restored fleet looks for hosts of the one that it has replaced.
const pursuit = 30 * 24 * time.Hour

// Former is the fleet that a restored one replaces. Its hosts may come back, find each other, and work
// the same tickets again. So the restored host keeps calling them, as a worker of theirs, until each has stopped.
type Former struct {
	CA    []byte             `json:"ca"`
	CAKey ed25519.PrivateKey `json:"ca_key,omitempty"`
	Epoch ownership.Epoch    `json:"epoch"` // of the fleet that replaces it
	Since time.Time          `json:"since"`
	// Untold has the names of its workers that have yet to hear, by address.
	Untold map[string]string `json:"untold,omitempty"`
}

// ErrSuperseded ends a host whose fleet has been replaced.
var ErrSuperseded = errors.New("this host's fleet has been replaced by a restore")

// succession is what a former host is told.
type succession struct {
	Epoch ownership.Epoch `json:"epoch"`
	By    string          `json:"by"`
}

// Superseded receives the host that has told this one that its fleet has been replaced.
func (n *Node) Superseded() <-chan string { return n.superseded }

// serveSuccession takes a certificate as proof, with no look at the ledger, since only the CA's key
// can make one for a name that no host may have.
func (n *Node) serveSuccession(mux *http.ServeMux) {
	var stop sync.Once
	n.Answer(mux, "GET succession", anyone, func(*http.Request) ([]byte, error) { return json.Marshal(n.store.Contact().InTouch) })
	n.Answer(mux, "GET succession/formers", anyone, func(*http.Request) ([]byte, error) { return []byte(n.store.Fleet().Follows), nil })
	n.Answer(mux, "POST succession", anyone, func(r *http.Request) ([]byte, error) {
		told, err := Decoded[succession](io.ReadAll(io.LimitReader(r.Body, 1024)))
		if peer, _ := bearerOf(*r.TLS); err != nil || peer.name != successorName || told.Epoch <= n.store.Fleet().Epoch {
			return nil, errors.New("that is not from a later epoch of this fleet")
		}
		defer stop.Do(func() { n.superseded <- told.By })
		_ = n.amend(func(id *Identity) { id.ReplacedBy = told.By }) // if it cannot, it is told again at its next start
		return json.Marshal(slices.DeleteFunc(n.Peers(), func(p store.Peer) bool { return n.View().Host(p.Name) == nil }))
	})
}

const successorName = "the successor"

// Supersede tells the hosts of the fleets that this one has replaced to stop, for as long as any has not heard.
func (n *Node) Supersede(ctx context.Context) error {
	var pursuits sync.WaitGroup
	for i, former := range n.Formers {
		if client, err := former.caller(); err == nil {
			pursuits.Go(func() { n.pursue(ctx, client, i) })
		}
	}
	pursuits.Wait()
	return nil
}

func (n *Node) pursue(ctx context.Context, client *http.Client, i int) {
	former := n.Formers[i]
	untold, told := maps.Clone(former.Untold), map[string]bool{}
	for len(untold) > 0 && time.Since(former.Since) < pursuit && ctx.Err() == nil {
		before := maps.Clone(untold)
		body, _ := json.Marshal(succession{former.Epoch, fmt.Sprintf("%s at %s", n.Name, n.Address())}) // plain fields
		for address, peers := range callOn[[]store.Peer](ctx, client, untold, "POST succession", body) {
			n.log.Warn("a host of the former fleet was still up, and has been stopped", "host", untold[address])
			told[address] = true
			for _, p := range peers { // it may know of some that joined after the backup
				untold[p.Addr] = p.Name
			}
		}
		maps.DeleteFunc(untold, func(address, name string) bool {
			h := n.store.Host(name)
			return told[address] || h != nil && h.Phase != ownership.Removed && h.Addr == address // it has joined this one
		})
		if !maps.Equal(before, untold) {
			_ = n.amend(func(id *Identity) { id.Formers[i].Untold = untold }) // telling one twice does no harm
		}
		ledger.Sleep(ctx, 500*time.Millisecond) // less than the election that they need before they can run anything
	}
}

// Succeeds reports whether an invitation is to a fleet that has replaced a host's own.
func (v Invitation) Succeeds(ctx context.Context, id *Identity) bool {
	return slices.ContainsFunc(v.Addresses, func(address string) bool {
		formers, _ := ask(ctx, pinnedCaller(v.CAHash), probeLimit, PeerPort.At(address), "GET succession/formers", nil)
		return slices.Contains(strings.Fields(string(formers)), id.Fleet())
	})
}

// caller returns a client that the former fleet's workers take for its successor.
func (f Former) caller() (*http.Client, error) {
	if f.CAKey == nil {
		return nil, errors.New("only a worker has the key that stops them")
	}
	id := newIdentity("")
	id.CA, id.CAKey = f.CA, f.CAKey
	if err := id.certify(successorName, ownership.Worker, pursuit); err != nil {
		return nil, err
	}
	return pinnedCaller(id.caHash(), *id.chain()), nil
}

// Working returns a worker of the former fleet that still has its ledger, or "".
func (f Former) Working(ctx context.Context) string {
	client, err := f.caller()
	if err != nil {
		return ""
	}
	for address, inTouch := range callOn[bool](ctx, client, f.Untold, "GET succession", nil) {
		if inTouch {
			return f.Untold[address]
		}
	}
	return ""
}

// callOn calls some addresses at once, and returns the answers that came.
func callOn[T any](ctx context.Context, client *http.Client, addresses map[string]string, call string, body []byte) map[string]T {
	var (
		mu      sync.Mutex
		calls   sync.WaitGroup
		answers = map[string]T{}
	)
	for address := range addresses {
		calls.Go(func() {
			if answer, err := Decoded[T](ask(ctx, client, time.Second, PeerPort.At(address), call, body)); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[address] = answer
			}
		})
	}
	calls.Wait()
	return answers
}

// Replaced words the end of a host that has been told.
func Replaced(by string) error {
	return board.Errorf(board.Incompatible, "%v, on %.200s", ErrSuperseded, by).Try("muster up --join TOKEN, with a token from that host; this one's data is kept beside the new")
}

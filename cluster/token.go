package cluster

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"muster/internal/board"
	"muster/ownership"
)

const tokenPrefix = "mst1_"

// Grant is what an API token says. The host that made it signs it, so any host
// can check it with no commit, and it dies with that host's place in the fleet.
type Grant struct {
	Actor   board.Actor `json:"actor"`
	Expires time.Time   `json:"expires,omitzero"`
	// A run's token is good while its fence is held.
	Ticket board.Key       `json:"ticket,omitempty"`
	Fence  ownership.Fence `json:"fence,omitzero"`

	// Driver marks the token of the process that drives a project's run, which its agent never has.
	Driver bool `json:"driver,omitempty"`

	Issuer   string `json:"issuer"`
	Serial   int    `json:"serial,omitempty"`
	ReadOnly bool   `json:"-"` // a monitor made it
}

// Sign returns a token for g.
func (n *Node) Sign(g Grant) string {
	g.Issuer, g.Serial = n.Name, n.store.Fleet().TokenSerial
	body, _ := json.Marshal(g) // its times come from the clock
	signed := tokenPrefix + base64.RawURLEncoding.EncodeToString(body)
	return signed + "." + base64.RawURLEncoding.EncodeToString(ed25519.Sign(n.Key, []byte(signed)))
}

func badToken(why string) error {
	return board.Errorf(board.Unauthenticated, "the API token %s", why).Try("muster token, on a host of the fleet")
}

// Verify returns what a token grants now.
func (n *Node) Verify(token string) (Grant, error) {
	signed, mark, _ := strings.Cut(token, ".")
	encoded, ours := strings.CutPrefix(signed, tokenPrefix)
	body, _ := base64.RawURLEncoding.DecodeString(encoded)
	signature, _ := base64.RawURLEncoding.Strict().DecodeString(mark)
	var g Grant
	if !ours || json.Unmarshal(body, &g) != nil {
		return Grant{}, badToken("is not one that Muster made")
	}
	issuer := n.store.Host(g.Issuer)
	if issuer == nil || len(issuer.Key) != ed25519.PublicKeySize || !n.proofs.hold(issuer.Key, signed, signature) {
		return Grant{}, badToken("is damaged, or belongs to another fleet")
	}
	g.ReadOnly = issuer.Class == ownership.Monitor
	return g, n.Check(g)
}

// proofs remembers good signatures, since checking one costs as much as the rest of a request.
type proofs struct {
	mu   sync.Mutex
	good map[[sha256.Size]byte]bool
}

func (p *proofs) hold(key ed25519.PublicKey, signed string, signature []byte) bool {
	const kept = 256
	digest := sha256.Sum256(slices.Concat(key, signature, []byte(signed)))
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(signature) != ed25519.SignatureSize || !p.good[digest] && !ed25519.Verify(key, []byte(signed), signature) {
		return false
	} else if p.good == nil || len(p.good) >= kept {
		p.good = map[[sha256.Size]byte]bool{}
	}
	p.good[digest] = true
	return true
}

// Check reports whether a grant that Verify returned still stands.
func (n *Node) Check(g Grant) error {
	switch issuer, t := n.store.Host(g.Issuer), n.store.OpenTicket(g.Ticket); {
	case issuer == nil || issuer.Phase == ownership.Removed:
		return badToken("came from " + g.Issuer + ", which has been removed")
	case !g.Expires.IsZero() && time.Now().After(g.Expires):
		return badToken("has expired")
	case g.Ticket == 0 && g.Serial != n.store.Fleet().TokenSerial:
		return badToken("has been revoked")
	case g.Ticket != 0 && (t == nil || g.Fence.Judge(t.Fence) != ownership.Held):
		return badToken("belongs to a run of " + g.Ticket.String() + " that has ended")
	}
	return nil
}

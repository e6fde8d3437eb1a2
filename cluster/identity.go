// Package cluster makes machines into a fleet: each host's identity and
// credentials, enrolment, gossip, and the choice of the ledger's voters.
package cluster

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/renameio/v2"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/ledger/git"
	"muster/ownership"
	"muster/store"
)

const (
	// IdentityFile is its name within the data directory.
	IdentityFile   = "identity.json"
	identityFormat = 1
)

// Identity is who a host is. It does not depend on the host's address.
type Identity struct {
	Format int                `json:"format"`
	Name   string             `json:"name"`
	Key    ed25519.PrivateKey `json:"key"`
	// Founding is set until the fleet's first records are committed. Only then
	// may this host create a ledger, so a wiped founder never starts a second one.
	Founding bool `json:"founding,omitempty"`
	Credentials
	LedgerSetting string `json:"ledger_setting,omitempty"` // as it was last given; see [Identity.Locate]
	OwnWay        bool   `json:"own_way,omitempty"`        // that gave it another URL than the fleet did

	Formers    []Former `json:"formers,omitempty"`     // set on the host that a fleet was restored on
	ReplacedBy string   `json:"replaced_by,omitempty"` // set once this host has heard from such a one

	dir      string
	ca       *x509.Certificate
	leaf     atomic.Pointer[x509.Certificate] // Cert, as it was last renewed
	amending sync.Mutex
}

// Credentials are what a fleet gives a host that it admits.
type Credentials struct {
	Class     ownership.Class    `json:"class,omitempty"`
	Cert      []byte             `json:"cert,omitempty"`
	CA        []byte             `json:"ca,omitempty"`
	CAKey     ed25519.PrivateKey `json:"ca_key,omitempty"` // workers only, so that any of them can admit a host
	GossipKey []byte             `json:"gossip_key,omitempty"`
	Ledger    ledger.Place       `json:"ledger,omitzero"`
	LedgerKey string             `json:"ledger_key,omitempty"` // opens a git ledger; monitors have none
	Peers     []store.Peer       `json:"peers,omitempty"`      // as they were then
}

// LoadIdentity reads the identity in dir. If there is none it returns a new
// one, with a key and nothing else, which is not stored yet.
func LoadIdentity(dir string) (*Identity, error) {
	id, path := &Identity{dir: dir}, filepath.Join(dir, IdentityFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return newIdentity(dir), nil
	} else if err != nil {
		return nil, err
	}
	if err = json.Unmarshal(data, id); err == nil {
		err = id.check()
	}
	if err != nil {
		return nil, board.Errorf(board.HostFault, "%s cannot be used: %v", path, err).
			Try("put it back from a copy; or run muster hosts remove NAME on another host, and join again from an empty directory")
	}
	return id, nil
}

func newIdentity(dir string) *Identity {
	id := &Identity{Format: identityFormat, dir: dir}
	_, id.Key, _ = ed25519.GenerateKey(nil) // it never fails
	return id
}

func (id *Identity) check() error {
	switch {
	case id.Format != identityFormat:
		return errors.New("it is not in a format that this version of Muster reads")
	case len(id.Key) != ed25519.PrivateKeySize:
		return errors.New("its key is damaged")
	case !id.Enrolled():
		return nil
	}
	return id.load()
}

// load parses the certificates.
func (id *Identity) load() (err error) {
	if id.ca, err = x509.ParseCertificate(id.CA); err != nil {
		return err
	}
	leaf, err := id.checkCert(id.Cert)
	id.leaf.Store(leaf)
	return err
}

// amend changes the stored identity, for the next start. A running daemon's own stays as it is.
func (id *Identity) amend(change func(*Identity)) error {
	id.amending.Lock()
	defer id.amending.Unlock()
	stored, err := LoadIdentity(id.dir)
	if err != nil || !stored.Enrolled() {
		return cmp.Or(err, fs.ErrNotExist)
	}
	change(stored)
	return stored.save()
}

func (id *Identity) save() error {
	data, err := json.MarshalIndent(id, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(id.dir, IdentityFile), data, 0o600, renameio.WithTempDir(id.dir))
}

// Found makes this the first host of a new fleet, with a CA of its own.
func (id *Identity) Found(name string, certLifetime time.Duration) error {
	if err := id.invent(); err != nil {
		return err
	}
	return id.Call(name, certLifetime)
}

func (id *Identity) invent() (err error) {
	id.Founding = true
	id.Credentials = Credentials{Class: ownership.Worker, GossipKey: make([]byte, 32), Ledger: ledger.Place{URL: string(ledger.Embedded)}}
	_, _ = rand.Read(id.GossipKey) // it never fails
	if id.ca, id.CAKey, err = newCA(); err != nil {
		return err
	}
	id.CA = id.ca.Raw
	id.LedgerKey, err = git.NewKey()
	return err
}

// Call names a founder, which it can until it has started, and stores it.
func (id *Identity) Call(name string, certLifetime time.Duration) error {
	id.Name = name
	if err := id.certify(name, ownership.Worker, certLifetime); err != nil {
		return err
	}
	return id.save()
}

// Enrolled reports whether the host belongs to a fleet.
func (id *Identity) Enrolled() bool { return len(id.Cert) > 0 }

// Joining reports whether the host has asked to join a fleet and not been admitted.
func (id *Identity) Joining() bool { return !id.Enrolled() && id.Name != "" }

// ID returns the host's id.
func (id *Identity) ID() ownership.HostID { return ownership.IDOf(id.public()) }

// Fleet returns the fleet's id, which is the start of its CA's hash.
func (id *Identity) Fleet() string { return hex.EncodeToString(id.caHash()[:6]) }

func (id *Identity) caHash() []byte {
	sum := sha256.Sum256(id.CA)
	return sum[:]
}

func (id *Identity) public() ed25519.PublicKey { return ed25519.PublicKey(id.Key[ed25519.SeedSize:]) }

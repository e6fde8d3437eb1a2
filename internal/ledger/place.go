package ledger

import (
	"context"
	"errors"
	"strings"
	"time"
)

// Kind says what keeps a ledger.
type Kind string

// The kinds.
const (
	Embedded Kind = "embedded"
	Etcd     Kind = "etcd"
	Git      Kind = "git"
)

// Traits are what sets one kind of ledger apart, for the code above it.
type Traits struct {
	Authority string        // words what must be reached
	Grace     time.Duration // how long a host has to answer a challenge, unless it is told otherwise
	Reach     time.Duration // how long a place may take to say what it holds. A git remote first sends all of it
	Paced     bool          // it is slow to ask, and may take only a few commits a minute

	scheme string // how its URL starts
	// A change is full at so many bytes, or reads and writes. A backend must accept the largest ticket besides, and a family of a thousand.
	bytes, records int
}

var kinds = map[Kind]Traits{
	// Each member keeps the last thousand commits in memory.
	Embedded: {Authority: "a majority of the ledger's voters", Grace: 6 * time.Second, scheme: "embedded", bytes: 128 << 10, records: 2000},
	// By default it takes 128 operations and 1.5 MiB.
	Etcd: {Authority: "the ledger's etcd cluster", Grace: 6 * time.Second, Reach: 10 * time.Second, scheme: "etcd://", bytes: 256 << 10, records: 100},
	Git:  {Authority: "the ledger's git remote", Grace: 40 * time.Second, Reach: 160 * time.Second, Paced: true, scheme: "git+", bytes: 1 << 20, records: 2000},
}

// Traits returns those of the kind.
func (k Kind) Traits() Traits { return kinds[k] }

// Edition counts a fleet's tries to move its ledger. Each has revisions of its own, above those of all
// before it, so that every version and every cursor stays true through a move.
type Edition int

const editionSpan = 1_000_000_000_000

// Base is the revision at which the edition begins.
func (e Edition) Base() Revision { return Revision(e) * editionSpan }

// Edition is the one that the revision belongs to.
func (r Revision) Edition() Edition { return Edition(r / editionSpan) }

// Place says where a ledger is.
type Place struct {
	URL     string  `json:"url"` // embedded, git+URL or etcd://...
	Edition Edition `json:"edition,omitempty"`
}

// Kind is the kind of ledger that is there.
func (p Place) Kind() Kind {
	for kind, traits := range kinds {
		if strings.HasPrefix(p.URL, traits.scheme) {
			return kind
		}
	}
	return Embedded
}

// Seal closes a ledger to every change but its own, while it is copied. Until it is done it can be
// lifted, and the copy is nothing. So the old ledger alone decides whether the fleet has moved.
type Seal struct {
	To   Place  `json:"to"`
	By   string `json:"by"` // the host that makes the copy
	Done bool   `json:"done,omitempty"`
}

// Vacant is the edition in a place that holds none.
const Vacant Edition = -1

// ErrSuperseded refuses to load a ledger over one that is no older.
var ErrSuperseded = errors.New("a ledger that is no older is there")

// Site is a backend in which a ledger can be set up.
type Site interface {
	Ledger
	// Holds returns the edition of this fleet's ledger that is there. It fails if anything else is.
	Holds(ctx context.Context) (Edition, error)
	// Prove shows that this host can write there, and that a stale write is refused.
	Prove(ctx context.Context) error
	// Load stores every record with the version that it has, in place of an earlier edition.
	Load(ctx context.Context, whole Batch) error
	// Close ends the use of it.
	Close()
}

package cluster

import (
	"encoding/json"
	"maps"
	"sync"

	"github.com/hashicorp/memberlist"

	"muster/internal/ledger"
	"muster/ownership"
)

const noteFormat = 1

// note is what a host gossips about itself. A name is at most 63 bytes, which
// keeps it below memberlist's 512.
type note struct {
	Format  int              `json:"v"`
	ID      ownership.HostID `json:"id"`
	Name    string           `json:"name"`
	Started int64            `json:"started"` // tells a host's newest node from one that has yet to be missed
	Edition int              `json:"edition"` // counts changes, since notes arrive by two paths
	Stalled bool             `json:"stalled,omitempty"`
	Leaving bool             `json:"leaving,omitempty"`
	Seat    ownership.Seat   `json:"seat,omitempty"` // set once its member has caught up

	Version  string `json:"version"`
	Rotation int    `json:"rotation,omitempty"` // of its gossip key

	Ledger   ledger.Edition  `json:"ledger,omitempty"`
	Revision ledger.Revision `json:"revision,omitempty"` // only of a git ledger, which cannot tell hosts of a change
	Lacks    bool            `json:"lacks,omitempty"`    // its remote lacks a revision that a peer has
}

func (n note) encode() []byte {
	data, _ := json.Marshal(n) // plain fields
	return data
}

// word is the latest that gossip has said of one host.
type word struct {
	note
	node  string // memberlist's name for it
	addr  string
	sight ownership.Sight
}

// heard keeps what gossip says. memberlist calls it under its own lock, so it only copies and signals.
type heard struct {
	mu      sync.Mutex
	nodes   map[string]word           // those that memberlist holds alive
	words   map[ownership.HostID]word // replaced, never changed
	changed chan struct{}
}

func newHeard() *heard { return &heard{nodes: map[string]word{}, changed: make(chan struct{})} }

// news is how word of a node came.
type news int

const (
	announced news = iota
	answered       // with its reply to a probe
	missed
)

func (h *heard) NotifyJoin(n *memberlist.Node)   { h.hear(n, n.Meta, announced) }
func (h *heard) NotifyUpdate(n *memberlist.Node) { h.hear(n, n.Meta, announced) }
func (h *heard) NotifyLeave(n *memberlist.Node)  { h.hear(n, n.Meta, missed) }

func (h *heard) hear(n *memberlist.Node, encoded []byte, how news) {
	w := word{node: n.Name, addr: n.Address(), sight: ownership.Alive}
	if json.Unmarshal(encoded, &w.note) != nil || w.Format != noteFormat {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	old, known := h.nodes[n.Name]
	if how == answered && (!known || old.Edition >= w.Edition) {
		return
	} else if known && old.Edition > w.Edition {
		w.note = old.note
	}
	present := how != missed
	switch {
	case w.Leaving:
		w.sight = ownership.Gone
	case !present:
		w.sight = ownership.Dead
	case w.Stalled:
		w.sight = ownership.Stalled
	}
	if present {
		h.nodes[n.Name] = w
	} else {
		delete(h.nodes, n.Name)
	}
	for _, other := range h.nodes {
		if other.ID == w.ID && (!present || other.Started > w.Started) {
			w, present = other, true
		}
	}
	words := make(map[ownership.HostID]word, len(h.words)+1)
	maps.Copy(words, h.words)
	words[w.ID] = w
	h.replace(words)
}

// forget drops everything, as a session ends.
func (h *heard) forget() {
	h.mu.Lock()
	defer h.mu.Unlock()
	clear(h.nodes)
	h.replace(nil)
}

func (h *heard) replace(words map[ownership.HostID]word) {
	h.words = words
	close(h.changed)
	h.changed = make(chan struct{})
}

// latest returns what gossip says of each host, and a channel that is closed when that changes.
func (h *heard) latest() (map[ownership.HostID]word, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.words, h.changed
}

// audible reports whether the host's process answers, whatever its heartbeat does.
func (w word) audible() bool { return w.sight == ownership.Alive || w.sight == ownership.Stalled }

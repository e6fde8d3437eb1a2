package store

import (
	"maps"
	"slices"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
)

// local is what only this host knows.
type local struct {
	Runs      map[string]Run   `json:"runs,omitempty"`
	Peers     []Peer           `json:"peers,omitempty"`
	LastGood  []string         `json:"last_good,omitempty"`
	Exported  ledger.Revision  `json:"exported,omitempty"`
	CleanStop ownership.BootID `json:"clean_stop,omitempty"`
}

func (l local) clone() local {
	l.Runs = maps.Clone(l.Runs)
	return l
}

// Run is a run of this host's, from its launch until the ledger has its result.
type Run struct {
	Name     string             `json:"name"`
	Ticket   board.Key          `json:"ticket"`
	Fence    ownership.Fence    `json:"fence"`
	Home     ownership.Home     `json:"home,omitempty"`  // where it was started
	Result   board.Ending       `json:"result,omitzero"` // set once it has ended
	Standoff ownership.Standoff `json:"standoff,omitzero"`
}

// Peer is where another host was last found.
type Peer struct {
	ID    ownership.HostID `json:"id"`
	Name  string           `json:"name"`
	Addr  string           `json:"addr"`
	Voter bool             `json:"voter,omitempty"`
}

func (s *Store) setLocal(change func(*local)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.local)
	wake(s.dirty)
}

func (s *Store) getLocal() local {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.local.clone()
}

// PutRun records a run.
func (s *Store) PutRun(r Run) {
	s.setLocal(func(l *local) {
		if l.Runs == nil {
			l.Runs = map[string]Run{}
		}
		l.Runs[r.Name] = r
	})
}

// DropRun forgets a run.
func (s *Store) DropRun(name string) { s.setLocal(func(l *local) { delete(l.Runs, name) }) }

// Runs lists the recorded runs.
func (s *Store) Runs() []Run { return slices.Collect(maps.Values(s.getLocal().Runs)) }

// SetPeers remembers where the other hosts are, to find them again after a restart.
func (s *Store) SetPeers(peers []Peer) { s.setLocal(func(l *local) { l.Peers = peers }) }

// Peers returns what SetPeers was last given.
func (s *Store) Peers() []Peer { return s.getLocal().Peers }

// SetLastGood remembers which workers were alive when gossip last worked.
func (s *Store) SetLastGood(names []string) { s.setLocal(func(l *local) { l.LastGood = names }) }

// LastGood returns what SetLastGood was last given.
func (s *Store) LastGood() []string { return s.getLocal().LastGood }

// SetExported remembers the last commit whose events a collector has taken.
func (s *Store) SetExported(r ledger.Revision) { s.setLocal(func(l *local) { l.Exported = r }) }

// Exported returns what SetExported was last given.
func (s *Store) Exported() ledger.Revision { return s.getLocal().Exported }

// SetCleanStop remembers that a boot ended on purpose, in case the ledger cannot be told.
func (s *Store) SetCleanStop(boot ownership.BootID) {
	s.setLocal(func(l *local) { l.CleanStop = boot })
}

// CleanStop returns what SetCleanStop was last given.
func (s *Store) CleanStop() ownership.BootID { return s.getLocal().CleanStop }

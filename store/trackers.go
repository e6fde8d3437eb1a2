package store

import (
	"cmp"
	"maps"
	"strings"

	"muster/internal/board/project"
	"muster/internal/ledger"
)

// trackers are the records of connections. Links that are settled stay on disk.
type trackers struct {
	connections map[string]*ledger.Connection
	pollers     map[string]*ledger.Poller
	links       map[string]*ledger.Link
}

func newTrackers() trackers {
	return trackers{map[string]*ledger.Connection{}, map[string]*ledger.Poller{}, map[string]*ledger.Link{}}
}

func (t *trackers) takeTracker(e ledger.Entry) error {
	kind, name := ledger.Split(e.Key)
	switch kind {
	case ledger.ConnectionKind:
		return keep(t.connections, name, e)
	case ledger.PollerKind:
		return keep(t.pollers, name, e)
	}
	err := keep(t.links, name, e)
	if link := t.links[name]; link != nil && link.Settled {
		delete(t.links, name)
	}
	return err
}

// Connections lists the connections by name.
func (s *Store) Connections() []*ledger.Connection {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return byKey(s.connections)
}

// Poller returns a connection's poller, which is zero if it has had none.
func (s *Store) Poller(name string) ledger.Poller {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if p := s.pollers[name]; p != nil {
		return *p
	}
	return ledger.Poller{}
}

// Link returns the link of an issue or a pull request, or nil.
func (s *Store) Link(id string) *ledger.Link {
	link, _ := ledger.Get(s.newChange(), ledger.LinkKey(id))
	return link
}

// Unsettled returns the links that may have something to send or to hear, by id.
func (s *Store) Unsettled() map[string]*ledger.Link {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return maps.Clone(s.links)
}

// Unconnected returns the projects that land by pull request, and have no connection for that.
func (s *Store) Unconnected() (names []string) {
	for _, p := range s.Projects() {
		if p.Land == project.ByPull && s.Forge(p.Name) == nil {
			names = append(names, p.Name)
		}
	}
	return names
}

// Forge returns the connection that has a project's pull requests, or nil. One to the project's own repository comes first.
func (s *Store) Forge(project string) (found *ledger.Connection) {
	p := s.Project(project)
	for _, c := range s.Connections() {
		if p == nil || c.Project != project || c.Repo == "" {
			continue
		} else if strings.HasSuffix(strings.TrimSuffix(strings.ToLower(p.Repo), ".git"), c.Repo) {
			return c
		}
		found = cmp.Or(found, c)
	}
	return found
}

package store

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
)

// terms are the records that say how agents work, and what they may spend.
type terms struct {
	edition  int // grows when one changes that bears on who can start
	projects map[string]*project.Project
	parked   map[string]*board.Parking
	secrets  map[string]*ledger.Secret
	spend    map[string]map[string]*board.Usage // by day, and then by host
}

func newTerms() terms {
	return terms{0, map[string]*project.Project{}, map[string]*board.Parking{}, map[string]*ledger.Secret{}, map[string]map[string]*board.Usage{}}
}

func (t *terms) takeTerm(e ledger.Entry) error {
	kind, name := ledger.Split(e.Key)
	switch kind {
	case ledger.SpendKind:
		day, host, _ := strings.Cut(name, "/")
		if t.spend[day] == nil {
			t.spend[day] = map[string]*board.Usage{}
		}
		return keep(t.spend[day], host, e)
	case ledger.SecretKind:
		return keep(t.secrets, name, e)
	case ledger.ParkingKind:
		t.edition++
		return keep(t.parked, name, e)
	default:
		t.edition++
		return keep(t.projects, name, e)
	}
}

func keep[T ledger.Record](records map[string]*T, name string, e ledger.Entry) error {
	delete(records, name)
	return takeOne(e, func(record *T) { records[name] = record })
}

func byKey[T ledger.Record](records map[string]*T) (all []*T) {
	for _, name := range slices.Sorted(maps.Keys(records)) {
		all = append(all, records[name])
	}
	return all
}

// Edition changes whenever a project, a parked account or a cap does.
func (s *Store) Edition() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.edition
}

// Project returns a project, or nil.
func (s *Store) Project(name string) *project.Project {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.projects[name]
}

// Projects lists the projects by name.
func (s *Store) Projects() []*project.Project {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return byKey(s.projects)
}

// LastLanding returns the ticket that a project last began to land, or nil.
func (s *Store) LastLanding(project string) *board.Ticket {
	if last, _ := ledger.Get(s.newChange(), ledger.LandingKey(project)); last != nil {
		return s.Lookup(last.Ticket)
	}
	return nil
}

// Secrets lists the registry of secrets by name.
func (s *Store) Secrets() []*ledger.Secret {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return byKey(s.secrets)
}

// Spend returns what the fleet's agents used on a day.
func (s *Store) Spend(day string) (sum board.Usage) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, u := range s.spend[day] {
		sum = sum.Plus(*u)
	}
	return sum
}

// Purse returns what the fleet may spend.
func (s *Store) Purse(now time.Time) board.Purse {
	p := board.Purse{Today: s.Spend(board.Day(now)), Parked: []board.Parking{}}
	s.mu.RLock()
	defer s.mu.RUnlock()
	p.Caps = s.fleet.Caps.Over(board.DefaultCaps)
	for _, parked := range s.parked {
		if parked.Until.After(now) {
			p.Parked = append(p.Parked, *parked)
		}
	}
	slices.SortFunc(p.Parked, func(a, b board.Parking) int { return cmp.Compare(a.Account, b.Account) })
	return p
}

package store

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
)

// Fleet returns the fleet's record.
func (s *Store) Fleet() ledger.Fleet {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.fleet
}

// Seal returns the ledger's seal, or nil.
func (s *Store) Seal() *ledger.Seal {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.seal
}

// Hosts lists every host by name, removed ones included.
func (s *Store) Hosts() []*ownership.Host {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.hosts
}

// Host returns a host's record, or nil.
func (s *Store) Host(name string) *ownership.Host {
	hosts := s.Hosts()
	if i, found := slices.BinarySearchFunc(hosts, name, byName); found {
		return hosts[i]
	}
	return nil
}

// Ticket returns a ticket, open, finished or archived.
func (s *Store) Ticket(key board.Key) (*board.Ticket, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.ticket(key)
}

// Lookup is Ticket for the board's rules: it returns nil for one that cannot be read.
func (s *Store) Lookup(key board.Key) *board.Ticket {
	t, _ := s.Ticket(key)
	return t
}

// Staged returns a ticket that an import still hides, or nil.
func (s *Store) Staged(key board.Key) *board.Ticket {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.staged[key]
}

// Status returns a ticket's status, or "" if it cannot be read. It reads a
// finished one from disk only once, since many tickets may come after it.
func (s *Store) Status(key board.Key) board.Status {
	const remembered = 100_000
	s.mu.Lock()
	defer s.mu.Unlock()
	if status, known := s.finished[key]; known {
		return status
	}
	t, err := s.ticket(key)
	if err != nil {
		return ""
	}
	if len(s.finished) >= remembered {
		clear(s.finished)
	}
	if t.Status.Finished() {
		s.finished[key] = t.Status
	}
	return t.Status
}

func (s *Store) ticket(key board.Key) (*board.Ticket, error) {
	if t, found := s.open.Get(keyed{key: key}); found {
		return t.Ticket, nil
	}
	name := string(ledger.TicketKey(key))
	if cause := s.quarantine[name]; cause != nil {
		return nil, board.Errorf(board.Conflict, "%s is quarantined: %v", key, cause).Try("file it again with muster add")
	}
	e, err := s.record(name)
	if err != nil {
		return nil, err
	}
	if e.Value == nil || s.hides(key) {
		missing := board.NotFound(key)
		if key <= s.last && s.archive.Volumes > len(s.volumes) {
			missing.Message += "; if there was, it has been pruned from the archive"
		}
		return nil, missing
	}
	return ledger.Decode[board.Ticket](e.Value)
}

// OpenTicket returns a ticket if it is open, and otherwise nil. It never touches the disk.
func (s *Store) OpenTicket(key board.Key) *board.Ticket {
	s.mu.RLock()
	defer s.mu.RUnlock()
	t, _ := s.open.Get(keyed{key: key})
	return t.Ticket
}

// OpenTickets yields the open tickets with keys above after, in order, as of one moment.
func (s *Store) OpenTickets(after board.Key) iter.Seq[*board.Ticket] {
	s.mu.Lock() // a clone is lazy, and marks the original
	snapshot := s.open.Clone()
	s.mu.Unlock()
	return func(yield func(*board.Ticket) bool) {
		snapshot.AscendGreaterOrEqual(keyed{key: after + 1}, func(t keyed) bool { return yield(t.Ticket) })
	}
}

// Watched yields the tickets that can be waiting for something: the open ones, and
// the finished ones with a comment that has had no response.
func (s *Store) Watched() iter.Seq[*board.Ticket] {
	s.mu.RLock()
	unsettled := slices.Collect(maps.Values(s.unsettled))
	s.mu.RUnlock()
	return func(yield func(*board.Ticket) bool) {
		for _, tickets := range []iter.Seq[*board.Ticket]{s.OpenTickets(0), slices.Values(unsettled)} {
			for t := range tickets {
				if !yield(t) {
					return
				}
			}
		}
	}
}

// Alerts returns the alerts that stand, by their keys in the ledger.
func (s *Store) Alerts() map[string]ledger.Alert {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return maps.Clone(s.alerts)
}

// LastKey is the highest key handed out so far.
func (s *Store) LastKey() board.Key {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.last
}

// Counts returns how many tickets have each status.
func (s *Store) Counts() map[board.Status]int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return maps.Clone(s.counts)
}

// Running lists the tickets whose fence a host holds, in order.
func (s *Store) Running(host string) []*board.Ticket {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.SortedFunc(maps.Values(s.running[host]), func(a, b *board.Ticket) int { return cmp.Compare(a.Key, b.Key) })
}

// FreeSlots returns how many more tickets each host can run, by the ledger's count.
func (s *Store) FreeSlots() map[string]int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	free := make(map[string]int, len(s.hosts))
	for _, h := range s.hosts {
		free[h.Name] = h.Slots
		for _, t := range s.running[h.Name] {
			if t.Landing == nil && free[h.Name] > 0 { // which takes no slot
				free[h.Name]--
			}
		}
	}
	return free
}

// Stagings lists the imports under way.
func (s *Store) Stagings() []Staging {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.imports))
}

// Invitations returns the invitations by their keys in the ledger.
func (s *Store) Invitations() map[string]ledger.Invitation {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return maps.Clone(s.invitations)
}

// Quarantined returns why each unreadable record cannot be read, by its key in the ledger.
func (s *Store) Quarantined() map[string]error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return maps.Clone(s.quarantine)
}

// FiledAs returns the ticket that an idempotency key has filed, or 0.
func (s *Store) FiledAs(idempotencyKey string) board.Key {
	if filing, _ := ledger.Get(s.newChange(), ledger.FilingKey(idempotencyKey)); filing != nil {
		return filing.Ticket
	}
	return 0
}

// Hidden reports whether a key belongs to an import that is not published.
func (s *Store) Hidden(key board.Key) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.hides(key)
}

package store

import (
	"bytes"
	"encoding/binary"
	"slices"

	"go.etcd.io/bbolt"

	"muster/internal/board"
	"muster/internal/ledger"
)

// eventPage is how many commits one call to Events reads.
const eventPage = 1000

// Event is an event with its place in the ledger: its commit, and its place in that, from 1.
type Event struct {
	board.Event
	Revision ledger.Revision `json:"revision"`
	Index    int             `json:"index"`
}

// Commit is one commit's log.
type Commit struct {
	ledger.Position
	Events []board.Event
}

func revisionKey(prefix []byte, r ledger.Revision) []byte {
	return binary.BigEndian.AppendUint64(slices.Clone(prefix), uint64(r))
}

func historyPrefix(key board.Key) []byte { return binary.BigEndian.AppendUint64(nil, uint64(key)) }

// eventsOf returns a commit's events, or none if its log cannot be read.
func eventsOf(e ledger.Entry) []board.Event {
	if log, _ := ledger.Decode[ledger.Log](e.Value); log != nil {
		return log.Events
	}
	return nil
}

// indexOf returns the keys under which some logs are in their tickets' histories, in order.
func indexOf(logs []ledger.Entry) (index [][]byte) {
	for _, e := range logs {
		for _, event := range eventsOf(e) {
			for t := event.Ticket; t != 0 && event.About(t); t++ {
				index = append(index, revisionKey(historyPrefix(t), e.Version))
			}
		}
	}
	slices.SortFunc(index, bytes.Compare)
	return index
}

// unsealLog reads a value of the events bucket, which starts with its log's key on a line.
func unsealLog(revision, sealed []byte) (ledger.Entry, error) {
	e, err := unseal(revision, sealed)
	op, value, _ := bytes.Cut(e.Value, []byte("\n"))
	return ledger.Entry{Key: string(op), Value: value, Version: e.Version}, err
}

func writeLogs(tx *bbolt.Tx, logs []ledger.Entry) error {
	events, history := tx.Bucket(eventsBucket), tx.Bucket(historyBucket)
	events.FillPercent = 1
	for _, e := range logs {
		key := revisionKey(nil, e.Version)
		if err := events.Put(key, seal(key, ledger.Entry{Value: slices.Concat([]byte(e.Key), []byte("\n"), e.Value), Version: e.Version})); err != nil {
			return err
		}
	}
	for _, key := range indexOf(logs) {
		if err := history.Put(key, seal(key, ledger.Entry{})); err != nil {
			return err
		}
	}
	return nil
}

// dropLogs removes some logs by their keys. They are the old ones, so the search is short.
func dropLogs(tx *bbolt.Tx, ops map[string]bool) error {
	events, history := tx.Bucket(eventsBucket), tx.Bucket(historyBucket)
	var found []ledger.Entry
	cursor := events.Cursor()
	for key, sealed := cursor.First(); key != nil && len(found) < len(ops); key, sealed = cursor.Next() {
		if e, err := unsealLog(key, sealed); err != nil {
			return err
		} else if ops[e.Key] {
			found = append(found, e)
		}
	}
	for _, key := range indexOf(found) {
		if err := history.Delete(key); err != nil {
			return err
		}
	}
	for _, e := range found {
		if err := events.Delete(revisionKey(nil, e.Version)); err != nil {
			return err
		}
	}
	return nil
}

// Events returns some of the events after a revision, oldest first, and the revision to go on from.
// That is after itself once there are no more. With a ticket it returns only that ticket's, archived ones too.
func (s *Store) Events(after ledger.Revision, ticket board.Key) ([]Event, ledger.Revision, error) {
	return s.events(after, ticket, nil)
}

func (s *Store) events(after ledger.Revision, ticket board.Key, sieve *Sieve) ([]Event, ledger.Revision, error) {
	commits, err := s.commits(after, ticket, sieve) // first: a log is dropped only once a volume has its events
	if err != nil {
		return nil, after, err
	}
	s.mu.RLock()
	a, err := s.archived(ticket)
	s.mu.RUnlock()
	events := slices.DeleteFunc(a.Events, func(e Event) bool { return e.Revision <= after })
	if len(events) > 0 {
		return events, events[len(events)-1].Revision, err
	}
	for _, c := range commits {
		for i, event := range c.Events {
			if ticket == 0 || event.About(ticket) {
				events = append(events, Event{event, c.Revision, i + 1})
			}
		}
		after = c.Revision
	}
	return events, after, err
}

// EachEvent visits the events so far that come after a revision, and returns the revision to go on from.
func (s *Store) EachEvent(after ledger.Revision, ticket board.Key, visit func(Event) error) (ledger.Revision, error) {
	return s.SiftEvents(after, ticket, nil, visit)
}

// SiftEvents is EachEvent, but may pass over the commits that a sieve stops.
func (s *Store) SiftEvents(after ledger.Revision, ticket board.Key, sieve *Sieve, visit func(Event) error) (ledger.Revision, error) {
	for end := s.Revision(); after < end; {
		events, next, err := s.events(after, ticket, sieve)
		if err != nil || next == after {
			return after, err
		}
		for _, e := range events {
			if err := visit(e); err != nil {
				return after, err
			}
		}
		after = next
	}
	return after, nil
}

// History returns all of a ticket's events after a revision, oldest first.
func (s *Store) History(after ledger.Revision, ticket board.Key) (all []Event, err error) {
	_, err = s.EachEvent(after, ticket, func(e Event) error {
		all = append(all, e)
		return nil
	})
	return all, err
}

// Rewind returns a revision after which there are about so many commits, or 0 if there are not that many.
func (s *Store) Rewind(commits int) (after ledger.Revision) {
	_ = s.read(func(tx *bbolt.Tx) error { // damage stops the store
		cursor := tx.Bucket(eventsBucket).Cursor()
		key, _ := cursor.Last()
		for ; key != nil && commits > 0; commits-- {
			key, _ = cursor.Prev()
		}
		if key != nil {
			after = ledger.Revision(binary.BigEndian.Uint64(key))
		}
		return nil
	})
	return after
}

// Commits returns some of the logs that the ledger has after a revision, oldest first.
func (s *Store) Commits(after ledger.Revision) ([]Commit, error) { return s.commits(after, 0, nil) }

// commits may leave out those that are not about a ticket, if one is given, and the events of those that a sieve stops.
func (s *Store) commits(after ledger.Revision, ticket board.Key, sieve *Sieve) (commits []Commit, err error) {
	s.mu.RLock()
	pending := s.logs // taken first: what leaves it from now on is in the file
	s.mu.RUnlock()
	take := func(e ledger.Entry) {
		c := Commit{Revision: e.Version, Op: e.Key}
		if sieve.Passes(e.Value) {
			c.Events = eventsOf(e)
		}
		commits, after = append(commits, c), e.Version
	}
	err = s.read(func(tx *bbolt.Tx) error {
		events := tx.Bucket(eventsBucket)
		cursor, prefix := events.Cursor(), []byte(nil)
		if ticket != 0 {
			cursor, prefix = tx.Bucket(historyBucket).Cursor(), historyPrefix(ticket)
		}
		key, _ := cursor.Seek(revisionKey(prefix, after+1))
		for ; key != nil && bytes.HasPrefix(key, prefix) && len(commits) < eventPage; key, _ = cursor.Next() {
			e, err := unsealLog(key[len(prefix):], events.Get(key[len(prefix):]))
			if err != nil {
				return err
			}
			take(e)
		}
		return nil
	})
	for _, e := range pending {
		if e.Version > after && len(commits) < eventPage {
			take(e)
		}
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for i, c := range commits {
		if s.dropped[c.Op] {
			commits[i].Events = nil
		}
	}
	return commits, err
}

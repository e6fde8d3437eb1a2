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

// Event is an event with its place in the ledger. Those of one commit share a revision.
type Event struct {
	board.Event
	Revision ledger.Revision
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

func writeLogs(tx *bbolt.Tx, logs []ledger.Entry) error {
	events, history := tx.Bucket(eventsBucket), tx.Bucket(historyBucket)
	events.FillPercent = 1
	var index [][]byte
	for _, e := range logs {
		key := revisionKey(nil, e.Version)
		if err := events.Put(key, seal(key, e)); err != nil {
			return err
		}
		for _, event := range eventsOf(e) {
			for t := event.Ticket; t != 0 && event.About(t); t++ {
				index = append(index, revisionKey(historyPrefix(t), e.Version))
			}
		}
	}
	slices.SortFunc(index, bytes.Compare)
	for _, key := range index {
		if err := history.Put(key, seal(key, ledger.Entry{})); err != nil {
			return err
		}
	}
	return nil
}

// Events returns some of the events after a revision, oldest first, and the
// revision to go on from. That is after itself once there are no more. With a
// ticket it returns only that ticket's.
func (s *Store) Events(after ledger.Revision, ticket board.Key) ([]Event, ledger.Revision, error) {
	s.mu.RLock()
	pending := s.logs // taken first: what leaves it from now on is in the file
	s.mu.RUnlock()
	logs, err := s.storedLogs(after, ticket)
	if err != nil {
		return nil, after, err
	}
	if len(logs) > 0 {
		after = logs[len(logs)-1].Version
	}
	for _, e := range pending {
		if e.Version > after && len(logs) < eventPage {
			logs, after = append(logs, e), e.Version
		}
	}
	var events []Event
	for _, e := range logs {
		for _, event := range eventsOf(e) {
			if ticket == 0 || event.About(ticket) {
				events = append(events, Event{event, e.Version})
			}
		}
	}
	return events, after, nil
}

// History returns all of a ticket's events after a revision, oldest first.
func (s *Store) History(after ledger.Revision, ticket board.Key) (all []Event, err error) {
	for {
		events, next, err := s.Events(after, ticket)
		if all = append(all, events...); err != nil || next == after {
			return all, err
		}
		after = next
	}
}

func (s *Store) storedLogs(after ledger.Revision, ticket board.Key) (logs []ledger.Entry, err error) {
	err = s.read(func(tx *bbolt.Tx) error {
		events := tx.Bucket(eventsBucket)
		cursor, prefix := events.Cursor(), []byte(nil)
		if ticket != 0 {
			cursor, prefix = tx.Bucket(historyBucket).Cursor(), historyPrefix(ticket)
		}
		key, _ := cursor.Seek(revisionKey(prefix, after+1))
		for ; key != nil && bytes.HasPrefix(key, prefix) && len(logs) < eventPage; key, _ = cursor.Next() {
			revision := key[len(prefix):]
			e, err := unseal(revision, bytes.Clone(events.Get(revision)))
			if err != nil {
				return err
			}
			logs = append(logs, e)
		}
		return nil
	})
	return logs, err
}

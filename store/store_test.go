package store

import (
	"bytes"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
	"pgregory.net/rapid"

	"muster/internal/board"
	"muster/internal/ledger"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func open(path string) *Store {
	s, err := Open(Options{Path: path, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		panic(err)
	}
	s.db.NoSync = true
	return s
}

func ticketEntry(key board.Key, status board.Status) ledger.Entry {
	t := &board.Ticket{Key: key, Status: status, Title: "a findable title", Delivery: &board.Delivery{}}
	if key%3 == 0 { // which keeps it in memory even once it has finished
		t.Asks = []board.Ask{{Kind: board.Defect}}
	}
	return ledger.Entry{Key: string(ledger.TicketKey(key)), Value: ledger.Encode(t)}
}

// model is a ledger, with what a replica of it must show.
type model struct {
	records map[string]ledger.Entry
	batches []ledger.Batch
	status  map[board.Key]board.Status
	history map[board.Key]int
}

func (m *model) commit(about board.Key, entries ...ledger.Entry) {
	revision := ledger.Revision(len(m.batches) + 1)
	log := &ledger.Log{Events: []board.Event{{Ticket: about}}}
	entries = append(entries, ledger.Entry{Key: fmt.Sprint("log/", revision), Value: ledger.Encode(log)})
	for i := range entries {
		entries[i].Version = revision
		if m.records[entries[i].Key] = entries[i]; entries[i].Value == nil {
			delete(m.records, entries[i].Key)
		}
	}
	m.history[about]++
	m.batches = append(m.batches, ledger.Batch{Revision: revision, Entries: entries})
}

func (m *model) check(t *rapid.T, s *Store) {
	counts := map[board.Status]int{}
	for key := board.Key(1); key <= 30; key++ {
		var got board.Status
		if ticket, err := s.Ticket(key); err == nil {
			got = ticket.Status
			counts[got]++
		}
		events, _, err := s.Events(0, key)
		if want := m.status[key]; got != want || s.Status(key) != want || (s.OpenTicket(key) != nil) != (want != "" && !want.Finished()) || err != nil || len(events) != m.history[key] {
			t.Fatalf("%s is %q with %d events, want %q with %d", key, got, len(events), want, m.history[key])
		}
	}
	s.last = 30
	var sieve Sieve
	sieve.Need(nil, "findable")
	sieve.Need(nil, "canceled")
	if found := len(slices.Collect(s.Sifted(0, &sieve))); found < counts[board.Canceled] {
		t.Fatalf("a search finds %d of %d", found, counts[board.Canceled])
	}
	for status, n := range s.Counts() {
		if n != counts[status] {
			t.Fatalf("%d are counted as %s, but %d are", n, status, counts[status])
		}
	}
}

// However a replica comes by the ledger's commits, and whenever it is flushed or dies, it shows the same.
func TestReplicaMatchesTheLedger(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		path := filepath.Join(dir, "db")
		_ = os.Remove(path)
		s := open(path)
		defer func() { _ = s.db.Close() }()
		m := &model{records: map[string]ledger.Entry{}, status: map[board.Key]board.Status{}, history: map[board.Key]int{}}
		next, staged := board.Key(10), board.Key(0)
		apply := func(b ledger.Batch) {
			if err := s.apply(b); err != nil {
				t.Fatal(err)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				key, status := board.Key(rapid.IntRange(1, 5).Draw(t, "key")), rapid.SampledFrom(board.Statuses).Draw(t, "status")
				m.commit(key, ticketEntry(key, status))
				m.status[key] = status
			},
			"import": func(t *rapid.T) {
				record := ledger.Entry{Key: string(ledger.ImportKey(next))}
				switch {
				case next == 30:
				case staged < 2:
					record.Value = ledger.Encode(&ledger.Import{First: next, Last: next + 1})
					m.commit(0, ticketEntry(next+staged, board.Todo), record)
					staged++
				case rapid.Bool().Draw(t, "publish"):
					m.commit(0, record)
					m.status[next], m.status[next+1], next, staged = board.Todo, board.Todo, next+2, 0
				default:
					m.commit(0, record, ledger.Entry{Key: string(ledger.TicketKey(next))}, ledger.Entry{Key: string(ledger.TicketKey(next + 1))})
					next, staged = next+2, 0
				}
			},
			"follow": func(t *rapid.T) {
				for _, b := range m.batches[s.Revision():] {
					apply(b)
				}
				m.check(t, s)
			},
			"reload": func(t *rapid.T) {
				whole := ledger.Batch{Whole: true, Revision: ledger.Revision(len(m.batches))}
				for _, key := range slices.Sorted(maps.Keys(m.records)) {
					whole.Entries = append(whole.Entries, m.records[key])
				}
				apply(whole)
				m.check(t, s)
			},
			"flush": func(t *rapid.T) {
				if err := s.Flush(); err != nil {
					t.Fatal(err)
				}
			},
			"crash": func(*rapid.T) {
				_ = s.db.Close()
				s = open(path)
			},
		})
	})
}

func TestUnreadableRecordsAreQuarantinedUntilMended(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	s := open(path)
	garbled, newer, misfiled := ticketEntry(1, board.Todo), ticketEntry(2, board.Todo), ticketEntry(3, "parked")
	garbled.Value, newer.Value[0] = garbled.Value[:20], '2'
	_ = s.apply(ledger.Batch{Entries: []ledger.Entry{garbled, newer, misfiled, {Key: "host/a", Value: []byte{}}, ticketEntry(4, board.Todo)}})
	_ = s.Close()
	s = open(path)
	defer func() { _ = s.Close() }()
	if _, err := s.Ticket(1); len(s.Quarantined()) != 4 || s.OpenTicket(4) == nil || err == nil || !strings.Contains(err.Error(), "quarantined") {
		t.Errorf("quarantined %v, and T-1 gives %v", s.Quarantined(), err)
	}
	_ = s.apply(ledger.Batch{Entries: []ledger.Entry{ticketEntry(1, board.Todo)}})
	if len(s.Quarantined()) != 3 || s.Counts()[board.Todo] != 2 {
		t.Errorf("after T-1 was mended: %v", s.Quarantined())
	}
}

func TestDamagedFileIsSetAside(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"one letter": func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("findable"), []byte("fundable")) },
		"cut short":  func(data []byte) []byte { return data[:3*os.Getpagesize()] },
		"not bbolt":  func([]byte) []byte { return []byte("hello") },
	} {
		path := filepath.Join(t.TempDir(), "db")
		s := open(path)
		entry := ticketEntry(1, board.Done)
		entry.Version = 1
		_ = s.apply(ledger.Batch{Revision: 1, Entries: []ledger.Entry{entry}})
		_ = s.Close()
		data, _ := os.ReadFile(path)
		_ = os.WriteFile(path, damage(data), 0o600)
		s = open(path)
		if _, err := os.Stat(path + ".damaged"); err != nil || s.Revision() != 0 {
			t.Errorf("%s: it opened at revision %d, %v", name, s.Revision(), err)
		}
		_ = s.Close()
	}
}

func TestNewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	s := open(path)
	_ = s.db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(metaBucket).Put(formatKey, []byte("99")) })
	_ = s.db.Close()
	before, _ := os.ReadFile(path)
	_, err := Open(Options{Path: path})
	if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), `format "99"`) || !bytes.Equal(before, after) {
		t.Errorf("got %v", err)
	}
}

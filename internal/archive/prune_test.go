package archive

import (
	"encoding/json"
	"testing"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/store"
	"muster/store/storetest"
)

func TestAPruneThatCannotSpareATicketFreesNoIdempotencyKey(t *testing.T) {
	const deleted, spared board.Key = 1, 2
	memory := storetest.New()
	s := memory.Replica(t)
	ticket := &board.Ticket{Key: deleted, Status: board.Done, IdempotencyKey: "once"}
	line, err := json.Marshal(store.Archived{Key: deleted, Ticket: ticket})
	if err != nil {
		t.Fatal(err)
	}
	v, file := store.Pack([]*board.Ticket{ticket}, line)
	if err := s.Shelf.Put(file); err != nil {
		t.Fatal(err)
	}
	memory.Write(
		ledger.Entry{Key: string(v.Key()), Value: ledger.Encode(v)},
		ledger.Entry{Key: string(ledger.FilingKey("once")), Value: ledger.Encode(&ledger.Filing{Ticket: deleted})},
		ledger.Entry{Key: string(ledger.TicketKey(spared)), Value: []byte("unreadable")},
	)
	if err := s.Sync(t.Context()); err != nil {
		t.Fatal(err)
	}

	a := &Archivist{Store: s}
	if a.Prune(t.Context(), board.Operator, []Fate{{Volume: v, Deleted: v, spared: []board.Key{spared}}}) == nil {
		t.Fatal("it pruned, though a ticket could not be spared")
	}
	if len(s.Volumes()) != 1 || s.FiledAs("once") != deleted {
		t.Errorf("volumes: %d, and the key is filed as %v; both should be as they were", len(s.Volumes()), s.FiledAs("once"))
	}
}

func TestOnlyAPersonPrunesAnUnreadableVolumeThatHasATicketToSpare(t *testing.T) {
	memory := storetest.New()
	s := memory.Replica(t)
	v, _ := store.Pack([]*board.Ticket{{Key: 1, Status: board.Done}}, nil)
	memory.Write(ledger.Entry{Key: string(v.Key()), Value: ledger.Encode(v)})
	if err := s.Sync(t.Context()); err != nil {
		t.Fatal(err)
	}
	a, fates := &Archivist{Store: s}, []Fate{{Volume: v, Deleted: &ledger.Volume{}, spared: []board.Key{1}}}
	if err := a.Prune(t.Context(), board.HostActor("a"), fates); err == nil || len(s.Volumes()) != 1 {
		t.Errorf("a host pruned it: %v", err)
	}
	if err := a.Prune(t.Context(), board.Operator, fates); err != nil || len(s.Volumes()) != 0 {
		t.Errorf("the operator could not prune it: %v", err)
	}
}

package api

import (
	"testing"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/store/storetest"
)

func TestTheLimitsOnWhatIsRecent(t *testing.T) {
	const finished, freed = 500, 200
	for _, times := range []board.Key{1, 10} {
		memory, log, entries := storetest.New(), &ledger.Log{}, []ledger.Entry{}
		for key := board.Key(1); key <= times*(freed+finished); key++ {
			status, event := board.Done, board.TicketDone
			if key <= times*freed { // first, so that the others could crowd them out
				status, event = board.Todo, board.TicketReleased
			}
			entries = append(entries, ledger.Entry{Key: string(ledger.TicketKey(key)), Value: ledger.Encode(&board.Ticket{Key: key, Status: status})})
			log.Events = append(log.Events, board.Event{Name: event, Ticket: key})
		}
		memory.Write(append(entries, ledger.Entry{Key: ledger.NewOp(), Value: ledger.Encode(log)})...)
		got := new(recent).update(memory.Replica(t))
		if len(got.finished) != finished || len(got.touched) != finished+freed {
			t.Fatalf("at %d times the limit, it has %d tickets, of which %d are finished", times, len(got.touched), len(got.finished))
		}
		if got.touched[0].Key != (times-1)*freed+1 || got.touched[freed].Key != times*(freed+finished)-finished+1 {
			t.Errorf("at %d times the limit, they start at %s and %s", times, got.touched[0].Key, got.touched[freed].Key)
		}
	}
}

package tickets

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/tickets/importfile"
	"muster/ownership"
	"muster/store/storetest"
)

func putHost(m *storetest.Memory, name string, phase ownership.Phase) {
	h := &ownership.Host{Name: name, Class: ownership.Worker, Phase: phase, Boot: "boot"}
	m.Write(ledger.Entry{Key: string(ledger.HostKey(name)), Value: ledger.Encode(h)})
}

// pair returns two hosts, a and b, on one ledger.
func pair(t *testing.T) (m *storetest.Memory, a, b *Service) {
	t.Helper()
	m = storetest.New()
	m.Write(ledger.Entry{Key: string(ledger.FleetKey), Value: ledger.Encode(&ledger.Fleet{Epoch: 1})})
	putHost(m, "a", ownership.Up)
	putHost(m, "b", ownership.Up)
	return m, New(m.Replica(t), "a", 0), New(m.Replica(t), "b", 0)
}

func add(t *testing.T, s *Service, d board.Draft) board.Key {
	t.Helper()
	d.Title, d.Run = "a ticket", "true"
	added, _, err := s.Add(t.Context(), board.Operator, d)
	if err != nil {
		t.Error(err)
		return 0
	}
	return added.Key
}

func TestConcurrentFilingsGetEveryKeyOnce(t *testing.T) {
	_, a, b := pair(t)
	var filers sync.WaitGroup
	keys := make([]board.Key, 400)
	for i := range keys {
		// Each idempotency key is filed on both hosts at once.
		filers.Go(func() { keys[i] = add(t, []*Service{a, b}[i%2], board.Draft{IdempotencyKey: fmt.Sprint(i / 2)}) })
	}
	filers.Wait()
	if slices.Sort(keys); keys[0] != 1 || keys[399] != 200 || len(slices.Compact(keys)) != 200 {
		t.Errorf("got the keys %v", keys)
	}
}

func TestOneOfTwoClaimantsWins(t *testing.T) {
	_, a, b := pair(t)
	for range 200 {
		key := add(t, a, board.Draft{})
		_ = b.store.Sync(t.Context())
		results := make([]ClaimResult, 2)
		var claimants sync.WaitGroup
		for i, s := range []*Service{a, b} {
			claimants.Go(func() { results[i], _ = s.Claim(t.Context(), key, "boot") })
		}
		claimants.Wait()
		if slices.Sort(results); !slices.Equal(results, []ClaimResult{Lost, Won}) {
			t.Fatalf("%s: %v", key, results)
		}
	}
}

func TestClaimIsRefusedWhereItMustBe(t *testing.T) {
	m, a, b := pair(t)
	first := add(t, a, board.Draft{})
	second := add(t, a, board.Draft{After: []string{first.String()}})
	lost := func(why string, s *Service, key board.Key, boot ownership.BootID) {
		t.Helper()
		if got, err := s.Claim(t.Context(), key, boot); got != Lost {
			t.Errorf("%s: %s, %v", why, got, err)
		}
	}
	lost("behind another ticket", a, second, "boot")
	lost("for an old boot", a, first, "older")
	putHost(m, "b", ownership.Expired)
	lost("on an expired host", b, first, "boot")

	m.SetAway(true)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if got, _ := a.Claim(gone, first, "boot"); got != Failed {
		t.Errorf("with no ledger: %s", got)
	}
	m.SetAway(false)
	m.Write(ledger.Entry{Key: string(ledger.FleetKey), Value: ledger.Encode(&ledger.Fleet{Epoch: 1, Paused: true})})
	lost("while paused", a, first, "boot")
}

func TestOnlyAnEndedBootsTicketCanBeTakenOver(t *testing.T) {
	m, a, b := pair(t)
	key := add(t, a, board.Draft{})
	_, _ = a.Claim(t.Context(), key, "boot")
	fence := a.store.OpenTicket(key).Fence
	if did, err := b.TakeOver(t.Context(), key, fence, ""); did || err != nil {
		t.Fatalf("from a live host: %v, %v", did, err)
	}
	putHost(m, "a", ownership.Expired)
	if did, err := b.TakeOver(t.Context(), key, fence, ""); !did {
		t.Fatalf("from an expired host: %v", err)
	}
	verdict, _ := a.Settle(t.Context(), key, fence, board.Ending{Outcome: board.Succeeded})
	if got := a.store.OpenTicket(key); verdict != ownership.Superseded || got == nil || got.Fence.Generation != 2 {
		t.Errorf("the old holder's result is %s, leaving %+v", verdict, got)
	}
}

func TestResultWhoseAnswerWasLostIsChargedOnce(t *testing.T) {
	m, a, _ := pair(t)
	key := add(t, a, board.Draft{})
	_, _ = a.Claim(t.Context(), key, "boot")
	fence, failure := a.store.OpenTicket(key).Fence, board.Ending{Outcome: board.Failed, Detail: "exit status 1"}

	m.SetMute(true)
	ctx, hangUp := context.WithCancel(t.Context())
	go func() {
		_ = a.store.Await(ctx, func() bool { return a.store.OpenTicket(key).Attempts == 1 })
		hangUp()
	}()
	if verdict, _ := a.Settle(ctx, key, fence, failure); verdict != ownership.Unverifiable {
		t.Fatalf("with no answer: %s", verdict)
	}
	m.SetMute(false)
	if verdict, _ := a.Settle(t.Context(), key, fence, failure); verdict != ownership.Held || a.store.OpenTicket(key).Attempts != 1 {
		t.Errorf("the second try is %s, with %d attempts", verdict, a.store.OpenTicket(key).Attempts)
	}
}

func TestAbandonedImportFreesItsIdempotencyKeys(t *testing.T) {
	_, a, b := pair(t)
	var text strings.Builder
	for i := range 1500 { // more than one commit takes
		fmt.Fprintf(&text, `{"title": "x", "idempotency_key": "row%d"}`+"\n", i)
	}
	file, _ := importfile.Parse([]byte(text.String()))
	rows := a.rehearse(board.Operator, file.Rows)
	_ = a.store.Update(t.Context(), func(c *ledger.Change) error {
		ledger.Put(c, ledger.ImportKey(1), &ledger.Import{First: 1, Last: 1500})
		_, err := reserve(c, 1500)
		return err
	})
	if err := a.stage(t.Context(), board.Operator, 1, rows); err != nil {
		t.Fatal(err)
	}
	if _, _, err := b.Add(t.Context(), board.Operator, board.Draft{Title: "x", IdempotencyKey: "row7"}); err == nil {
		t.Error("a staged ticket was handed out")
	}
	if err := b.Abandon(t.Context(), 1); err != nil || a.publish(t.Context(), board.Operator, 1, false) == nil {
		t.Fatalf("abandoning gave %v, or it could still be published", err)
	}
	done, err := importText(t, a, text.String())
	if want := (Imported{First: 1501, Count: 1500, Idle: 1500}); done != want || a.store.Counts()[board.Todo] != 1500 {
		t.Errorf("importing again: %+v, %v", done, err)
	}
}

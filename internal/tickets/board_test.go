package tickets

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/tickets/importfile"
)

var operator = Caller{Actor: board.Operator}

func do(t *testing.T, s *Service, by Caller, key board.Key, want board.Code, rule Rule) {
	t.Helper()
	if _, err := s.Do(t.Context(), by, key, rule); (err == nil) != (want == "") || err != nil && board.AsError(err).Code != want {
		t.Fatalf("got %v, want %q", err, want)
	}
}

func claim(e *board.Edit, key board.Key) error { return e.Claim(key, false) }

func move(m board.Move) Rule {
	return func(e *board.Edit, key board.Key) error { return e.Move(key, m) }
}

func amend(p board.Patch) Rule {
	return func(e *board.Edit, key board.Key) error { return e.Amend(key, p) }
}

var waive = move(board.Move{To: board.InReview, Waive: true, Reason: "nothing to say"})

func TestHostsThatRaceFileOneReview(t *testing.T) {
	_, a, b := pair(t)
	for i := range 100 {
		key := add(t, a, board.Draft{Mode: "auto"})
		do(t, a, operator, key, "", claim)
		do(t, b, operator, key, "", waive)
		var hosts sync.WaitGroup
		for _, s := range []*Service{a, b, a, b} {
			hosts.Go(func() { _, _ = s.Advance(t.Context(), key) })
		}
		hosts.Wait()
		if _ = a.store.Sync(t.Context()); a.store.LastKey() != board.Key(2*i+2) || a.store.Lookup(key+1).Audit.Of != key {
			t.Fatalf("after %s there are %d tickets", key, a.store.LastKey())
		}
	}
}

func TestTwoHalvesOfACycleAreNeverBothAdded(t *testing.T) {
	_, a, b := pair(t)
	for range 100 {
		// Each edit reads only a ticket in the middle, and not the one that the other changes.
		x, y := add(t, a, board.Draft{}), add(t, a, board.Draft{})
		afterX, afterY := add(t, a, board.Draft{After: board.Names([]board.Key{x})}), add(t, a, board.Draft{After: board.Names([]board.Key{y})})
		_ = b.store.Sync(t.Context())
		var errs [2]error
		var hosts sync.WaitGroup
		hosts.Go(func() {
			_, errs[0] = a.Do(t.Context(), operator, x, amend(board.Patch{After: []string{afterY.String()}}))
		})
		hosts.Go(func() {
			_, errs[1] = b.Do(t.Context(), operator, y, amend(board.Patch{After: []string{afterX.String()}}))
		})
		if hosts.Wait(); (errs[0] == nil) == (errs[1] == nil) {
			t.Fatalf("got %v", errs)
		}
	}
}

func TestACallersConditionsAreChecked(t *testing.T) {
	_, a, _ := pair(t)
	key, other := add(t, a, board.Draft{IdempotencyKey: "once"}), add(t, a, board.Draft{})
	do(t, a, operator, key, "", claim)
	do(t, a, operator, key, "", move(board.Move{To: board.Todo}))
	do(t, a, operator, key, "", claim)
	do(t, a, Caller{Actor: board.Operator, Generation: 1}, key, board.FenceSuperseded, waive)
	do(t, a, Caller{Actor: board.Operator, Version: 1}, key, board.ReportRequired, move(board.Move{To: board.InReview})) // the version comes last
	do(t, a, Caller{Actor: board.Operator, Version: 1}, key, board.VersionConflict, waive)

	_, _ = a.Claim(t.Context(), other, "boot")
	run := Caller{Actor: board.RunActor(other), Ticket: other, Fence: a.store.OpenTicket(other).Fence}
	do(t, a, run, key, board.Forbidden, waive)
	_, _ = a.Settle(t.Context(), other, run.Fence, board.Ending{Outcome: board.Stopped})
	_, _ = a.Claim(t.Context(), other, "boot")
	do(t, a, run, other, board.FenceSuperseded, waive)

	do(t, a, operator, key, "", move(board.Move{To: board.Canceled}))
	do(t, a, operator, key, "", move(board.Move{To: board.Todo, Reason: "again"}))
	if add(t, a, board.Draft{IdempotencyKey: "once"}) == key {
		t.Error("reopening did not release the idempotency key")
	}
}

func importText(t *testing.T, s *Service, text string) (Imported, error) {
	t.Helper()
	file, err := importfile.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s.Import(t.Context(), board.Operator, file)
}

func exportText(s *Service) string {
	var text bytes.Buffer
	for _, row := range Export(s.store.OpenTickets(0), s.store) {
		_ = json.NewEncoder(&text).Encode(row)
	}
	return text.String()
}

func TestAnExportReadsBack(t *testing.T) {
	_, a, _ := pair(t)
	if _, err := importText(t, a, `
		{"title": "child", "run": "echo \"<é>\"\n", "body": " two\nlines ", "accept": ["one\ntwo", "a, b"], "env": {"A": "x=y\nz", "B": ""}, "dir": "/srv", "timeout": "90s"}
		{"title": "dropped", "status": "canceled"}
		{"title": "stuck", "status": "blocked", "reason": "No budget", "after": ["T-2"], "related": ["T-1"], "needs": ["gpu"], "idempotency_key": "k"}
		{"title": "epic", "epic": true, "backlog": true, "mode": "human", "reviewer": "ada", "assign": "agent:bot", "priority": "low"}`); err != nil {
		t.Fatal(err)
	}
	do(t, a, operator, 1, "", amend(board.Patch{Parent: new("T-4"), Review: new("check")})) // so that it names a later key

	_, b, _ := pair(t)
	add(t, b, board.Draft{Status: "canceled"}) // so that every key moves
	if done, err := importText(t, b, exportText(a)); err != nil || done.Count != 4 {
		t.Fatalf("%+v, %v:\n%s", done, err, exportText(a))
	}
	want := strings.NewReplacer("T-4", "T-2", "T-1", "T-3", "T-2", "T-4", "T-3", "T-5").Replace(exportText(a))
	if got := exportText(b); got != want || b.store.Lookup(3).Env["A"] != "x=y\nz" || !slices.Equal(b.store.Lookup(2).Children, []board.Key{3}) {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestAnImportsLinksAreAllOrNothing(t *testing.T) {
	_, a, _ := pair(t)
	_, _ = importText(t, a, "title,epic\nepic,yes")
	for text, want := range map[string]string{
		"title,parent,after,key\na,,,x\nb,x,x,":                           "line 3: after: makes a cycle",
		"title,parent\n" + strings.Repeat("c,T-1\n", board.MaxChildren+1): fmt.Sprintf("line %d: T-1 has 1000 children", board.MaxChildren+2),
		"title,status\na,done":                                            "line 2: a ticket cannot start in done",
	} {
		if _, err := importText(t, a, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	file, _ := importfile.Parse([]byte("title,parent,related\nc,T-1,T-1"))
	rows := a.rehearse(board.Operator, file.Rows)
	_ = a.store.Update(t.Context(), func(c *ledger.Change) error {
		ledger.Put(c, ledger.ImportKey(2), &ledger.Import{First: 2, Last: 2})
		return nil
	})
	if err := a.stage(t.Context(), board.Operator, 2, rows); err != nil || a.store.Lookup(1).OpenChild(a.store) != 2 {
		t.Fatalf("a staged child does not hold its epic open: %v", err)
	}
	if err := a.Abandon(t.Context(), 2); err != nil || len(a.store.Lookup(1).Children)+len(a.store.Lookup(1).Related) > 0 {
		t.Errorf("%v, leaving %+v", err, a.store.Lookup(1))
	}
}

package api

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
	"muster/store"
)

// The characters that JSON escapes or is made of, and letters whose other case has another length.
var awkward = rapid.StringOfN(rapid.SampledFrom([]rune("aAk\u212aİiéÉ\u023a\"\\|:,{[<&\n\u2028\ufffd_ ")), 0, 12, -1)

func TestSievePassesWhatTheFilterDoes(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		text := func() string { return awkward.Draw(rt, "text") }
		one := func(of ...string) string { return rapid.SampledFrom(of).Draw(rt, "choice") }
		ticket := &board.Ticket{
			Key: 12, Kind: board.Kind(one("task", "epic")), Status: board.Done, Holder: board.Actor(one("", "operator", "agent:bot")),
			Title: text(), Body: text(), Run: text(), Accept: []string{text(), text()}, Project: "shop", Needs: []string{"agent:codex", "gpu"},
			Assignee: board.Actor(one("", "ada", "person:ada")), Mode: board.Auto, Priority: "high",
			Progress: &board.Progress{Documents: []project.Document{{Text: text()}, {Text: text()}}},
			Runs:     []board.Run{{Host: "one"}, {Host: "two"}},
		}
		switch one("work", "review", "director") {
		case "review":
			ticket.Audit = &board.Audit{Of: 3}
		case "director":
			ticket.Consult = &board.Consult{About: 3}
		}
		found := []rune(one(ticket.Title, ticket.Body, ticket.Run, ticket.Accept[1], ticket.Progress.Documents[1].Text, "T-12", "SHOP"))
		from := rapid.IntRange(0, len(found)).Draw(rt, "from")
		f, err := new(Server).filter(t.Context(), board.Operator, Selection{
			Search: string(found[from:rapid.IntRange(from, len(found)).Draw(rt, "to")]), Assignee: one("", "", "me", "ada", "person:ada", "bot"),
			Status: []string{"todo", "Done"}, Priority: []string{"high"}, Mode: []string{"auto"}, Role: []string{string(ticket.Role())},
			Needs: []string{"GPU", "agent:codex"}, Project: "Shop", Host: "Two",
		})
		if stored := ledger.Encode(ticket); err != nil || f.passes(ticket) && !f.sieve.Passes(stored) {
			rt.Fatalf("the sieve stops %s: %v", stored, err)
		}
	})
}

func TestSieveStopsWhatIsOnlyElsewhere(t *testing.T) {
	stored := ledger.Encode(&board.Ticket{Key: 12, Kind: board.Task, Author: board.Operator, Title: "Mend cart/total.go", Run: "true"})
	for word, want := range map[string]bool{"CART/TOTAL.GO": true, "true": true, "cart/tax.go": false, "run": false, "task": false, "operator": false} {
		if f, err := new(Server).filter(t.Context(), board.Operator, Selection{Search: word}); err != nil || f.sieve.Passes(stored) != want {
			t.Errorf("%s passes: %v, want %v: %v", word, !want, want, err)
		}
	}
}

func TestSieveOfEvents(t *testing.T) {
	noon := time.Date(2030, 1, 31, 12, 0, 0, 0, time.FixedZone("", 3600))
	stored := ledger.Encode(&ledger.Log{Events: []board.Event{
		{Name: board.TicketClaimed, Time: noon.Add(-time.Hour), Actor: board.HostActor("mini")},
		{Name: board.TicketDone, Time: noon, Actor: "person:ada", Message: "ticket.failed"},
	}})
	for _, c := range []struct {
		names, host, actor string
		since              time.Time
		want               bool
	}{
		{names: "ticket.failed ticket.done", host: "Mini", actor: "Ada", since: noon.UTC(), want: true},
		{names: "ticket.failed"},
		{host: "other"},
		{actor: "bob"},
		{since: noon.Add(time.Nanosecond)},
	} {
		in, sieve := eventsInput{Name: strings.Fields(c.names), Host: c.host, Actor: c.actor}, new(store.Sieve)
		if _, err := in.matcher(c.since, sieve); err != nil || sieve.Passes(stored) != c.want {
			t.Errorf("%+v: it passes: %v: %v", c, !c.want, err)
		}
	}
}

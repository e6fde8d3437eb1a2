package tracker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/tickets"
	"muster/store"
	"muster/store/storetest"
)

// fixedForge has one pull request, which never changes.
type fixedForge struct {
	Forge
	pull Pull
}

func (fixedForge) PullID(number int) string { return fmt.Sprint("#", number) }

func (f fixedForge) Pull(context.Context, int, string) (Pull, error) { return f.pull, nil }

// withAcceptedTicket returns a syncer whose one ticket waits for pull request #7.
// Its store builds each change twice, as any over a git ledger does.
func withAcceptedTicket(t *testing.T, p Pull) (*syncer, *board.Ticket) {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	replica, err := store.Open(store.Options{Path: t.TempDir() + "/db", Silence: requestLimit, Log: log})
	if err != nil {
		t.Fatal(err)
	}
	memory, stopped := storetest.New(), make(chan error)
	replica.Connect(memory, ledger.Git)
	go func() { stopped <- replica.Run(t.Context()) }()
	t.Cleanup(func() {
		if err := <-stopped; !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
		_ = replica.Close()
	})
	s := &syncer{
		Manager: &Manager{Store: replica, Tickets: tickets.New(replica, "a", 0), Log: log}, Name: "shop",
		fence: ledger.Poller{Host: "a", Generation: 1}, forge: fixedForge{pull: p}, line: &line{adapter: Adapter{WritesPerHour: 10}},
		chores: map[task]chore{}, judged: map[board.Key]board.Version{},
	}
	ticket := &board.Ticket{
		Key: 1, Kind: board.Task, Title: "one", Project: "shop", Status: board.InReview, Round: 1,
		Holder: board.HostActor("a"), Workers: []board.Actor{board.HostActor("a")},
		Delivery: &board.Delivery{Round: 1, Commit: "abc"}, Landing: &board.Landing{}, Pull: &board.Pull{Number: 7},
	}
	memory.Write(
		ledger.Entry{Key: string(ledger.PollerKey(s.Name)), Value: ledger.Encode(&s.fence)},
		ledger.Entry{Key: string(ledger.TicketKey(ticket.Key)), Value: ledger.Encode(ticket)},
		ledger.Entry{Key: string(ledger.LinkKey("#7")), Value: ledger.Encode(&ledger.Link{Connection: s.Name, Ticket: ticket.Key, Pull: true, ReadyFor: "abc"})},
	)
	if err := replica.Sync(t.Context()); err != nil {
		t.Fatal(err)
	}
	return s, ticket
}

func toldOnce(t *testing.T, s *syncer, key board.Key, texts ...string) {
	t.Helper()
	history, err := s.Store.History(0, key)
	for _, text := range texts {
		if n := strings.Count(fmt.Sprint(history), text); err != nil || n != 1 {
			t.Errorf("the history has %q %d times: %v", text, n, err)
		}
	}
}

func TestWhatReviewersSayReachesTheTicketThoughTheChangeIsBuiltAgain(t *testing.T) {
	s, ticket := withAcceptedTicket(t, Pull{
		Head:       "abc",
		Objections: []Review{{By: Person{Name: "bob", Trusted: true}, Text: "Not like this."}},
		Threads:    []Thread{{ID: "t", Last: "c", Text: "Shadowed name."}},
	})
	for range 2 {
		if err := s.look(t.Context(), s.Store.Lookup(ticket.Key)); err != nil {
			t.Fatal(err)
		}
	}
	toldOnce(t, s, ticket.Key, "I request changes. Not like this.", "Shadowed name.")
}

func TestAWriteThatIsRefusedForGoodIsInTheHistory(t *testing.T) {
	s, ticket := withAcceptedTicket(t, Pull{})
	if err := s.write(t.Context(), "#7", func() error { return &Fault{Trouble: Permanent, Status: 403, Message: "It is locked"} }); err != nil {
		t.Fatal(err)
	}
	toldOnce(t, s, ticket.Key, "refused a write for good: It is locked")
}

package tracker

import (
	"testing"

	"muster/internal/board"
	"muster/internal/ledger"
)

func TestAnIssueStaysStartedBetweenTries(t *testing.T) {
	for spent, want := range map[board.Spent]ledger.Stage{
		{Attempts: 1}:                  Started,
		{Released: true}:               Todo,
		{Released: true, AgentRuns: 1}: Started,
	} {
		if got := stageOf(&board.Ticket{Status: board.Todo, Runs: []board.Run{{}}, Spent: spent}); got != want {
			t.Errorf("having spent %+v it is %s, not %s", spent, got, want)
		}
	}
}

func TestAnIssueHearsOfEveryCancelButItsOwn(t *testing.T) {
	for reason, told := range map[string]bool{
		"ENG-1 was moved to canceled":  false,
		"ENG-1 is no longer selected":  false,
		"ENG-1 is not worth the money": true,
		"ENG-12 was moved to done":     true,
	} {
		e := board.Event{Name: board.TicketCanceled, Message: "canceled by person:ada: " + reason}
		if got := announcement(e, &board.Origin{Ref: "ENG-1"}); (got != "") != told {
			t.Errorf("for %q it is told %q", reason, got)
		}
	}
}

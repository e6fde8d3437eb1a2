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

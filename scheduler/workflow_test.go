package scheduler

import (
	"slices"
	"testing"
	"time"

	"muster/internal/board"
	"muster/ownership"
)

func TestEachActionIsItsOwnersAndThenTheNextInRanks(t *testing.T) {
	s, g, fleet := shelf{}, Agenda{}, rosters(map[string][]string{"a": nil, "b": nil, "c": nil})
	epic := s.put(func(t *board.Ticket) { t.Kind, t.Children = board.Epic, []board.Key{2} })
	child := s.put(func(t *board.Ticket) {
		t.Parent, t.Status, t.Mode, t.Delivery = epic.Key, board.InReview, board.Auto, &board.Delivery{}
	})
	g.Refresh(child.Key, s, noon) // which plans its parent too
	for _, key := range []board.Key{epic.Key, child.Key} {
		for rank, host := range fleet.Dispatch.Rank(key.String()) {
			turn := time.Duration(rank) * ownership.Patience
			for wait, want := range map[time.Duration]bool{turn - 1: false, turn: true} {
				if due, _ := g.Due(fleet, host, noon.Add(wait)); slices.ContainsFunc(due, func(i *Item) bool { return i.Ticket == key }) != want {
					t.Errorf("%s on %s after %v: want %v", key, host, wait, want)
				}
			}
		}
	}
	child.Status = board.Backlog
	if g.Refresh(child.Key, s, noon); len(g) > 0 {
		t.Errorf("the agenda still has %v", g)
	}
}

func TestChildrenWaitForWhatTheirEpicComesAfter(t *testing.T) {
	s := shelf{}
	first := s.put(func(t *board.Ticket) { t.Run = "" })
	epic := s.put(func(t *board.Ticket) {
		t.Kind, t.Run, t.After, t.Children = board.Epic, "", []board.Key{first.Key}, []board.Key{3}
	})
	s.put(func(t *board.Ticket) { t.Parent = epic.Key })
	q := s.queue()
	if len(q.queued) != 0 {
		t.Fatal("the child is ready")
	}
	epic.After = nil
	if q.Refresh(epic.Key, s); len(q.queued) != 1 {
		t.Error("the child still waits")
	}
}

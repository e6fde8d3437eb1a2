package tickets

import (
	"sync"
	"sync/atomic"
	"testing"

	"muster/internal/board"
	"muster/ownership"
)

// eager is a dispatcher that wants every ticket.
type eager struct {
	boot          ownership.BootID
	reserved, won atomic.Int32
}

func (e *eager) Reserve(*board.Ticket) (ownership.BootID, bool) {
	e.reserved.Add(1)
	return e.boot, true
}

func (e *eager) Release(won bool) {
	if e.reserved.Add(-1); won {
		e.won.Add(1)
	}
}

func TestAFilingClaimsOnlyWhatTheRulesAllowAndKeepsNoSlot(t *testing.T) {
	const each = 100
	_, a, b := pair(t)
	current, ended := &eager{boot: "boot"}, &eager{boot: "an earlier boot"}
	a.DispatchBy(current)
	b.DispatchBy(ended)
	var filers sync.WaitGroup
	for range each { // the two race for keys, so that changes are built again
		for s, want := range map[*Service]board.Status{a: board.InProgress, b: board.Todo} {
			filers.Go(func() {
				if got := s.store.Status(add(t, s, board.Draft{})); got != want {
					t.Errorf("a ticket of %s is %s", s.rules.Host, got)
				}
			})
		}
	}
	filers.Wait()
	if current.won.Load() != each || ended.won.Load() != 0 || current.reserved.Load() != 0 || ended.reserved.Load() != 0 {
		t.Errorf("they won %d and %d, and keep %d and %d slots", current.won.Load(), ended.won.Load(), current.reserved.Load(), ended.reserved.Load())
	}
}

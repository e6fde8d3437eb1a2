package scheduler

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"muster/internal/board"
)

type replica struct {
	shelf
	free map[string]int
}

func (r replica) FreeSlots() map[string]int { return maps.Clone(r.free) }

func TestASlotIsReservedOnlyForWhatAPassWouldStart(t *testing.T) {
	labels := map[string][]string{"a": {"gpu"}, "b": nil, "c": {"gpu"}}
	rapid.Check(t, func(t *rapid.T) {
		r := replica{shelf{}, map[string]int{}}
		for _, host := range []string{"a", "b", "c"} {
			r.free[host] = rapid.IntRange(0, 2).Draw(t, "free")
		}
		var filed *board.Ticket
		for range rapid.IntRange(1, 6).Draw(t, "tickets") {
			filed = r.put(func(ticket *board.Ticket) {
				ticket.Priority = rapid.SampledFrom(board.Priorities).Draw(t, "priority")
				ticket.Needs = rapid.SampledFrom([][]string{nil, {"gpu"}}).Draw(t, "needs")
			})
		}
		want := slices.Contains(keys(Plan(View{Self: "a", Rosters: rosters(labels), Free: r.free, Queue: r.queue()}, noon)), filed.Key)

		delete(r.shelf, filed.Key)
		d := NewDealer("a")
		d.Queue = r.queue()
		if got := d.Reserve(filed, r, rosters(labels), noon); got != want {
			t.Fatalf("reserved is %v, and a pass would say %v", got, want)
		}
		if starts, _ := d.Pass(r, rosters(labels), noon); slices.ContainsFunc(starts, func(s Start) bool { return s.Ticket == filed.Key }) {
			t.Fatal("a ticket that is not filed yet stayed in the queue")
		}
	})
}

func TestAReservedSlotIsDealtToNothingElse(t *testing.T) {
	r, fleet, d := replica{shelf{}, map[string]int{"a": 1}}, rosters(map[string][]string{"a": nil}), NewDealer("a")
	first, second := shelf{}.put(func(t *board.Ticket) { t.Key = 8 }), shelf{}.put(func(t *board.Ticket) { t.Key = 9 })
	if !d.Reserve(first, r, fleet, noon) || d.Reserve(second, r, fleet, noon) {
		t.Fatal("one slot was not reserved once")
	}
	d.Queue.Refresh(r.put(func(*board.Ticket) {}).Key, r)
	if starts, _ := d.Pass(r, fleet, noon); len(starts) != 0 {
		t.Errorf("the reserved slot went to %v", starts)
	}
	d.Release()
	if starts, _ := d.Pass(r, fleet, noon); len(starts) != 1 {
		t.Errorf("the released slot went to %v", starts)
	}
}

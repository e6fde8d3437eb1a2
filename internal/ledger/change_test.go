package ledger

import (
	"errors"
	"slices"
	"testing"
	"time"

	"muster/internal/board"
)

// over returns a change to a ledger that holds one ticket, T-1, in todo.
func over() (*Change, *board.Ticket) {
	t := &board.Ticket{Key: 1, Kind: board.Task, Status: board.Todo, Round: 1, Run: "make", Mode: board.Off}
	return NewChange(Embedded, func(key string) (Entry, error) {
		if key == string(TicketKey(1)) {
			return Entry{Key: key, Value: Encode(t), Version: 7}, nil
		}
		return Entry{Key: key}, nil
	}), t
}

func TestTheDoorRefusesWhatTheBoardWould(t *testing.T) {
	c, stored := over()
	done := *stored
	done.Status = board.Done

	e := board.NewEdit(c.Board(), nil, board.HostActor("a"), time.Time{})
	_ = e.Start(1, "", 1, "a", "boot")
	_ = e.Finish(1, board.Ending{Outcome: board.Succeeded}, 0)

	born := done
	born.Key = 2
	for name, err := range map[string]error{
		"a jump to done":     c.Apply([]board.Step{{Ticket: &done, By: board.Operator}}),
		"a skipped step":     c.Apply(e.Steps[1:]), // legal, but from a state that is not the stored one
		"a ticket born done": c.Apply([]board.Step{{Ticket: &born, By: board.Operator}}),
		"a ticket deleted":   c.Unstage(1, 1),
	} {
		if err == nil {
			t.Errorf("%s got through", name)
		}
	}
	if !c.Empty() {
		t.Error("a refusal wrote something")
	}
	if err := c.Apply(e.Steps); err != nil || !slices.ContainsFunc(slices.Collect(c.Reads()), func(e Entry) bool { return e.Version == 7 }) {
		t.Errorf("the whole path was refused, or does not depend on the stored version: %v", err)
	}
}

func TestAFailedPartLeavesOnlyItsReads(t *testing.T) {
	c, _ := over()
	Put(c, SequenceKey, &Sequence{Last: 5})
	_ = c.Part(func(part *Change) error {
		if s, _ := Get(part, SequenceKey); s.Last != 5 {
			t.Error("a part does not see earlier writes")
		}
		_, _ = Get(part, FleetKey)
		Put(part, SequenceKey, &Sequence{Last: 6})
		part.Tell(board.Event{})
		return errors.New("no")
	})
	if s, _ := Get(c, SequenceKey); s.Last != 5 || len(c.events) != 0 || len(c.reads) != 1 {
		t.Errorf("after a failed part: %+v", c)
	}
}

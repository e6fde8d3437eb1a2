package checkpoint

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"muster/internal/board"
	"muster/ownership"
)

func TestOnlyWorkThatWasPushedLeavesTheShelfUnsalvaged(t *testing.T) {
	shelf := &Shelf{Dir: t.TempDir(), Salvage: t.TempDir()}
	ticket := &board.Ticket{Key: 1, ID: "id", Runs: []board.Run{
		{Generation: 1, Outcome: board.Lost}, {Generation: 3, Outcome: board.Succeeded}, {Generation: 4},
	}}
	for i, c := range []struct {
		generation ownership.Generation
		work       string
	}{{1, "early"}, {1, "lost"}, {3, "pushed"}, {1, "superseded"}, {4, "canceled"}} {
		m := Mark{Ticket: 1, ID: "id", Fence: ownership.Fence{Generation: c.generation}, Sequence: i}
		if err := shelf.Put(ticket, m, Encode(m, &Checkpoint{Bundle: []byte(c.work)})); err != nil {
			t.Fatal(err)
		}
	}
	if err := shelf.Drop(ticket, "id"); err != nil {
		t.Fatal(err)
	}
	var salvaged []string
	paths, _ := filepath.Glob(shelf.Salvage + "/*")
	for _, path := range paths {
		work, _ := os.ReadFile(path)
		salvaged = append(salvaged, string(work))
	}
	if !slices.Equal(salvaged, []string{"lost", "canceled"}) {
		t.Errorf("salvaged %q", salvaged)
	}
}

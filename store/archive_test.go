package store

import (
	"os"
	"strings"
	"testing"

	"muster/internal/board"
)

func TestARottenVolumeIsNamedAndSetAside(t *testing.T) {
	shelf := &Shelf{Dir: t.TempDir()}
	v, _ := Pack([]*board.Ticket{{Key: 1}}, []byte(`{"key":"T-1"}`+"\n"))
	if err := os.WriteFile(shelf.Path(v.Sum), []byte("rot"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := shelf.Lines(v); err == nil || !strings.Contains(err.Error(), "no good copy of volume 0 of the archive: it was damaged") || !shelf.Lacks(v) {
		t.Errorf("reading it gave %v, and it is lacking: %t", err, shelf.Lacks(v))
	}
}

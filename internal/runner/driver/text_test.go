package driver

import (
	"strings"
	"testing"

	"muster/internal/board"
)

func TestOnlyARejectionThatIsCutGainsAMustFixItem(t *testing.T) {
	const limit = 100
	long := strings.Repeat("\nmore", limit)
	for name, c := range map[string]struct {
		got       string
		cut, item bool
	}{
		"a document":        {got: head("The plan"+long, limit), cut: true},
		"an approval":       {got: headOfVerdict(board.ApproveLine+long, limit), cut: true},
		"a rejection":       {got: headOfVerdict(board.RejectLine+long, limit), cut: true, item: true},
		"a short rejection": {got: headOfVerdict(board.RejectLine+"\nmore", limit)},
	} {
		if strings.Contains(c.got, "too long to keep") != c.cut || strings.Contains(c.got, "- [ ]") != c.item {
			t.Errorf("%s became %q", name, c.got)
		}
	}
}

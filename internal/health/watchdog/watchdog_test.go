package watchdog

import (
	"strings"
	"testing"
)

func TestAnEpisodeHasOneRestart(t *testing.T) {
	calm := strings.Repeat(".", calmTicks)
	for _, c := range []struct {
		name, ticks, want string // x is stuck
		mayRestart        bool
	}{
		{"never stuck", calm + calm, "", true},
		{"a restart mends it", "x" + calm + "x", "RCR", true},
		{"it does not", "xxxx" + calm, "REC", true},
		{"it relapses within the episode", "x" + calm[1:] + "x" + calm[1:] + "x", "RE", true},
		{"in shadow", "xxx" + calm + "x", "ECE", false},
	} {
		e, got := Episode{}, ""
		for _, tick := range c.ticks {
			got += []string{"", "R", "E", "C"}[e.Tick(tick == 'x', c.mayRestart)]
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

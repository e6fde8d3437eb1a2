package archive

import (
	"testing"
	"time"

	"muster/internal/ledger"
)

func TestTheLimitOnTheArchivesSpace(t *testing.T) {
	const space, fit = 2 << 30, (2 << 30) / volumeBytes
	now := time.Now()
	for _, n := range []int{fit, fit + 1, 10 * fit} {
		var volumes []*ledger.Volume
		for range n {
			volumes = append(volumes, &ledger.Volume{Size: volumeBytes, Newest: now})
		}
		if due := Due(volumes, now.Add(-time.Hour), space); len(due) != n-fit || len(due) > 0 && due[0] != volumes[0] {
			t.Errorf("of %d volumes, %d are due, where the oldest %d should be", n, len(due), n-fit)
		}
	}
}

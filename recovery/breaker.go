package recovery

import (
	"fmt"
	"sync"
	"time"

	"muster/internal/board"
)

const (
	breakerLaunches = 8
	maxCooldown     = 10 * time.Minute
)

// Breaker sidelines a host whose launches keep coming to nothing. A command
// that fails by itself is progress, since it uses up its ticket's attempts. A
// fault of the host costs the ticket none, so this is what bounds that cycle.
type Breaker struct {
	// Cooldown is how long the first trip lasts. Each one after it lasts twice as long.
	Cooldown time.Duration

	mu      sync.Mutex
	futile  int
	lasting time.Duration
	until   time.Time
	cause   string
}

// Observe takes the result of one launch.
func (b *Breaker) Observe(r board.Ending, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.Shared {
		return
	}
	switch r.Outcome {
	case board.Succeeded, board.Failed:
		b.futile, b.lasting = 0, 0
	case board.Faulted:
		// The count stays up after a trip, so one more fault trips it again.
		b.futile++
		if (b.futile >= breakerLaunches || r.Sidelines) && !now.Before(b.until) {
			b.lasting = min(max(2*b.lasting, b.Cooldown), maxCooldown)
			b.until, b.cause = now.Add(b.lasting), fmt.Sprintf("%d launches in a row made no progress; %s", b.futile, r.Detail)
			if r.Sidelines {
				b.cause = r.Detail
			}
		}
	case board.Stopped, board.Lost:
	}
}

// Open returns why the host should start nothing, or "".
func (b *Breaker) Open(now time.Time) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.Before(b.until) {
		return b.cause
	}
	return ""
}

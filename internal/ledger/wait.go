package ledger

import (
	"context"
	"time"
)

// Wait is how a loop over the ledger rests: until it hears of a change, the limit passes, or ctx ends.
// It reports whether ctx is still alive.
func Wait(ctx context.Context, changed <-chan struct{}, limit time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-changed:
	case <-time.After(limit):
	}
	return ctx.Err() == nil
}

// Sleep is [Wait] with no change to hear of.
func Sleep(ctx context.Context, d time.Duration) bool { return Wait(ctx, nil, d) }

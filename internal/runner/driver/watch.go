package driver

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"muster/internal/runner/agent"
)

// pulse notes an agent's progress.
type pulse struct{ seen atomic.Bool }

func (p *pulse) beat() { p.seen.Store(true) }

// watch runs a turn, and stops one that makes no progress. It counts ticks, so time spent frozen is not counted.
func (d *driver) watch(ctx context.Context, t agent.Turn) agent.Outcome {
	limited, stop := context.WithCancel(ctx)
	defer stop()
	done := make(chan agent.Outcome)
	go func() { done <- agent.Run(limited, t) }()
	tick := min(time.Second, d.IdleLimit)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var idle, moved time.Duration // since its last progress, and since its ticket was told to move
	for {
		select {
		case o := <-done:
			if idle >= d.IdleLimit {
				o.Trouble, o.Detail = agent.Failed, fmt.Sprintf("it made no progress for %v", d.IdleLimit)
			}
			return o
		case <-ticker.C:
		}
		if limited.Err() != nil {
			continue
		}
		idle += tick
		if d.pulse.seen.Swap(false) {
			idle = 0
		}
		if now, err := d.desk.update(ctx, Request{Look: true}); err == nil && now.Ticket.Stop != nil {
			moved += tick
		}
		if idle >= d.IdleLimit || moved >= Parting {
			stop()
		}
	}
}

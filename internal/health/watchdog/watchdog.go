// Package watchdog notices a daemon that is alive but makes no progress. It restarts that once
// in an episode, and then escalates. It shares no lock with what it watches, and waits for nothing
// that it does itself, since the disk or the log may be what is stuck.
package watchdog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"muster/config"
)

// Time is counted in ticks, so that a machine's sleep is not held against the daemon.
const (
	stuckTicks = 4              // in one limit
	calmTicks  = 5 * stuckTicks // which end an episode
)

// Act is what a tick calls for.
type Act int

// The acts.
const (
	Nothing Act = iota
	Restart
	Escalate
	Clear
)

// Episode lasts from when a daemon is first stuck until it has long been well.
type Episode struct {
	Restarted bool
	escalated bool
	calm      int
}

// Tick takes one finding.
func (e *Episode) Tick(stuck, mayRestart bool) Act {
	if !stuck {
		if e.calm++; e.calm >= calmTicks && (e.Restarted || e.escalated) {
			*e = Episode{}
			return Clear
		}
		return Nothing
	}
	switch e.calm = 0; {
	case e.escalated:
		return Nothing
	case mayRestart && !e.Restarted:
		e.Restarted = true
		return Restart
	}
	e.escalated = true
	return Escalate
}

// Watchdog probes the parts of one daemon.
type Watchdog struct {
	Limit time.Duration
	Mode  config.RepairMode
	Episode
	// Act does what is called for, and must not wait long. After a restart that works it does not return.
	Act func(act Act, finding string)

	probes  atomic.Pointer[map[string]func(context.Context)]
	finding atomic.Pointer[string]
}

// Watch adds a part, with a probe that returns once the part has shown that it is not stuck. Calls must not be concurrent.
func (w *Watchdog) Watch(part string, probe func(context.Context)) {
	probes := map[string]func(context.Context){part: probe}
	if old := w.probes.Load(); old != nil {
		maps.Copy(probes, *old)
	}
	w.probes.Store(&probes)
}

// Stuck says what is stuck, or is "".
func (w *Watchdog) Stuck() string {
	if finding := w.finding.Load(); finding != nil {
		return *finding
	}
	return ""
}

// trial is one call of a probe.
type trial struct {
	done  atomic.Bool
	ticks int
}

// Run watches until ctx ends. It does not wait for a probe that is stuck.
func (w *Watchdog) Run(ctx context.Context) error {
	for trials := map[string]*trial{}; w.Mode != config.Off; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(w.Limit / stuckTicks):
		}
		var stuck []string
		for part, probe := range *w.probes.Load() {
			if t := trials[part]; t == nil || t.done.Load() {
				t = &trial{}
				trials[part] = t
				go func() {
					probe(ctx)
					t.done.Store(true)
				}()
			} else if t.ticks++; t.ticks >= stuckTicks {
				stuck = append(stuck, part)
			}
		}
		finding := ""
		if slices.Sort(stuck); len(stuck) > 0 {
			finding = fmt.Sprintf("no progress for %s in: %s", config.Span(w.Limit), strings.Join(stuck, ", "))
		}
		w.finding.Store(&finding)
		if act := w.Tick(finding != "", w.Mode == config.Enforce); act != Nothing {
			w.Act(act, finding)
		}
	}
	return nil
}

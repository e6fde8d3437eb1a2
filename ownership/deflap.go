package ownership

import (
	"slices"
	"time"
)

const (
	flapWindow = time.Hour
	maxHold    = 10 * time.Minute
	maxFlaps   = 32 // enough doublings to reach maxHold from any hold
)

// Begin starts a new boot.
func (h *Host) Begin(boot BootID) {
	h.Phase, h.Boot = Up, boot
	h.Challenges, h.Answers, h.Sidelined = 0, 0, ""
}

// Flap records a return from the dead and holds the host out of dispatch. The
// hold is base, doubled for each earlier flap within the hour.
func (h *Host) Flap(base time.Duration, now time.Time) time.Duration {
	recent := slices.DeleteFunc(slices.Clone(h.Flaps), func(t time.Time) bool { return now.Sub(t) >= flapWindow })
	recent = recent[max(0, len(recent)-maxFlaps):]
	hold := base
	for range recent {
		hold = min(2*hold, max(maxHold, base))
	}
	recent = append(recent, now)
	h.Flaps, h.HeldUntil = recent, now.Add(hold)
	return hold
}

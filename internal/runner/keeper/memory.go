package keeper

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

// killCount is a recent answer of memoryKills, which costs a tenth as much as a short run does.
type killCount struct {
	mu    sync.Mutex
	count int
	read  time.Time
}

// within returns a count that is no older than age.
func (k *killCount) within(age time.Duration) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.read) >= age {
		k.count, k.read = memoryKills(), time.Now()
	}
	return k.count
}

// memoryKills returns how many processes the kernel has killed for want of memory, in any
// control group, since it booted. Only Linux tells, and it does not say whose they were.
func memoryKills() int {
	counters, _ := os.ReadFile("/proc/vmstat")
	_, rest, _ := strings.Cut(string(counters), "\noom_kill ")
	count, _, _ := strings.Cut(rest, "\n")
	kills, _ := strconv.Atoi(count)
	return kills
}

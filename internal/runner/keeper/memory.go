package keeper

import (
	"os"
	"strconv"
	"strings"
)

// memoryKills returns how many processes the kernel has killed for want of memory, in any
// control group, since it booted. Only Linux tells, and it does not say whose they were.
func memoryKills() int {
	counters, _ := os.ReadFile("/proc/vmstat")
	_, rest, _ := strings.Cut(string(counters), "\noom_kill ")
	count, _, _ := strings.Cut(rest, "\n")
	kills, _ := strconv.Atoi(count)
	return kills
}

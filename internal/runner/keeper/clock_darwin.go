package keeper

import "golang.org/x/sys/unix"

// Unlike Linux's clock of this name, it goes on through sleep.
const clock = unix.CLOCK_MONOTONIC_RAW

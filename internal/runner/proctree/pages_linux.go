package proctree

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// ShedPages drops from this process's resident set the pages that it has mapped from its
// own program and from some files, which must stay mapped meanwhile. The kernel still caches them.
func ShedPages(files ...string) {
	var shed []os.FileInfo
	for _, path := range append(files, "/proc/self/exe") {
		if info, err := os.Stat(path); err == nil {
			shed = append(shed, info)
		}
	}
	maps, _ := os.ReadFile("/proc/self/smaps")
	var from, to uintptr
	for line := range strings.Lines(string(maps)) {
		switch fields := strings.Fields(line); {
		case !strings.HasSuffix(fields[0], ":"): // a mapping begins
			from, to = 0, 0
			_, path, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " /")
			if info, err := os.Stat("/" + path); err == nil && fields[1][1] != 'w' && slices.ContainsFunc(shed, func(f os.FileInfo) bool { return os.SameFile(f, info) }) {
				_, _ = fmt.Sscanf(fields[0], "%x-%x", &from, &to)
			}
		case fields[0] == "Anonymous:" && fields[1] != "0": // it has pages that the file does not
			from, to = 0, 0
		case fields[0] == "Swap:" && fields[1] == "0" && to > from:
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, from, to-from, unix.MADV_DONTNEED)
		}
	}
}

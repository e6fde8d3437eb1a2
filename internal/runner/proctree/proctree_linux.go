package proctree

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The tag is the soft limit on file locks. Linux has not enforced that limit
// since 2.4, and it survives fork, exec, setsid and an emptied environment.
const carrier = unix.RLIMIT_LOCKS

// wearing is held while this process wears a tag for a child to inherit.
var wearing sync.Mutex

// Start runs cmd with the tag, in a session of its own.
func (t Tag) Start(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	wearing.Lock()
	defer wearing.Unlock()
	var own unix.Rlimit
	err := unix.Getrlimit(carrier, &own)
	if err == nil {
		err = unix.Setrlimit(carrier, &unix.Rlimit{Cur: uint64(t), Max: own.Max})
	}
	if err != nil {
		return fmt.Errorf("the hard limit on file locks (ulimit -Hx) must be unlimited: %w", err)
	}
	defer func() { _ = unix.Setrlimit(carrier, &own) }()
	return cmd.Start()
}

func tagOf(pid int) (tag Tag, gone bool) {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, carrier, nil, &limit)
	return Tag(limit.Cur), errors.Is(err, unix.ESRCH)
}

// candidates lists the processes that could be in the set. Listing /proc costs
// as much as a short command does, so for one of those it tries the few ids
// that have been handed out since. They cannot have gone round in that time.
func (s Set) candidates() []int {
	const brief, few = 250 * time.Millisecond, 200
	if time.Since(s.began) > brief {
		return pids()
	}
	newest := make([]byte, 16)
	n, _ := unix.Pread(lastPid(), newest, 0)
	last, _ := strconv.Atoi(string(bytes.TrimSpace(newest[:max(n, 0)])))
	if last < s.first || last > s.first+few {
		return pids()
	}
	ids := make([]int, last-s.first+1)
	for i := range ids {
		ids[i] = s.first + i
	}
	return ids
}

// lastPid stays open, or is -1.
var lastPid = sync.OnceValue(func() int {
	fd, _ := unix.Open("/proc/sys/kernel/ns_last_pid", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return fd
})

func pids() []int {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	all := make([]int, 0, len(names))
	for _, name := range names {
		if name[0] <= '9' {
			pid, _ := strconv.Atoi(name)
			all = append(all, pid)
		}
	}
	return all
}

func table() []process {
	var all []process
	for _, pid := range pids() {
		if parent := parentOf(pid); parent >= 0 {
			all = append(all, process{pid, parent})
		}
	}
	return all
}

// parentOf returns -1 for a process that has ended.
func parentOf(pid int) int {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	const state, parent, threads = 0, 1, 17
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	// A zombie with other threads is a live process whose first thread has exited.
	if len(fields) <= threads || fields[state][0] == 'Z' && string(fields[threads]) == "1" {
		return -1
	}
	id, _ := strconv.Atoi(string(fields[parent]))
	return id
}

// Peer returns the process at the other end of a Unix socket.
func Peer(socket uintptr) (int, error) {
	cred, err := unix.GetsockoptUcred(int(socket), unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(cred.Pid), nil
}

// MachineBoot names this life of the machine. Processes can be found only within one, and one process namespace.
func MachineBoot() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return string(id) + namespace
}

package proctree

import (
	"bytes"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// The tag is a variable, since macOS shows one process little else of another.
// A process that empties its environment is found only while its parent lives.
const carrier = "MUSTER_RUN="

const zombie = 5 // SZOMB

// Start runs cmd with the tag, in a session of its own.
func (t Tag) Start(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = append(cmd.Env, carrier+strconv.FormatUint(uint64(t), 16))
	return cmd.Start()
}

func tagOf(pid int) (_ Tag, gone bool) {
	words, err := unix.SysctlRaw("kern.procargs2", pid)
	_, rest, _ := bytes.Cut(words, []byte("\x00"+carrier))
	value, _, _ := bytes.Cut(rest, []byte{0})
	tag, _ := strconv.ParseUint(string(value), 16, 64)
	return Tag(tag), err != nil
}

// candidates lists the processes that could be in the set.
func (Set) candidates() []int {
	var all []int
	for _, p := range table() {
		all = append(all, p.pid)
	}
	return all
}

func table() []process {
	entries, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", unix.Getuid())
	var all []process
	for i := range entries {
		if entry := &entries[i]; entry.Proc.P_stat != zombie {
			all = append(all, process{int(entry.Proc.P_pid), int(entry.Eproc.Ppid)})
		}
	}
	return all
}

// parentOf returns -1 for a process that has ended.
func parentOf(pid int) int {
	entry, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return -1
	}
	return int(entry.Eproc.Ppid)
}

// Peer returns the process at the other end of a Unix socket.
func Peer(socket uintptr) (int, error) {
	return unix.GetsockoptInt(int(socket), unix.SOL_LOCAL, unix.LOCAL_PEERPID)
}

// MachineBoot names this life of the machine. Processes can be found only within one.
func MachineBoot() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

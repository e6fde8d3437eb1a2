package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	reading  = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	ofFiles  = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	anything = unix.LANDLOCK_ACCESS_FS_TRUNCATE<<1 - 1
)

func version() int {
	abi, _, _ := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return int(abi)
}

// Check says why this host cannot confine a process, or returns nil.
func Check() error {
	if version() < 3 { // before which any file could be truncated
		return errors.New("it needs Landlock, in Linux 6.2 or later")
	}
	return nil
}

// Start starts a command under the policy. Landlock binds a thread and what it
// starts, so one thread is given up to that, and ends once it has done so.
func (p Policy) Start(cmd *exec.Cmd) error {
	if p.Off {
		return cmd.Start()
	}
	rules, err := p.ruleset()
	if err != nil {
		return fmt.Errorf("cannot confine it: %w", err)
	}
	defer rules.close()
	started := make(chan error)
	go rules.start(cmd, started)
	return <-started
}

type ruleset uintptr

func (r ruleset) close() { _ = unix.Close(int(r)) }

func (r ruleset) start(cmd *exec.Cmd, started chan<- error) {
	runtime.LockOSThread()
	if unix.Gettid() == os.Getpid() { // the first thread never ends, and stands for the process
		defer runtime.UnlockOSThread()
		elsewhere := make(chan error)
		go r.start(cmd, elsewhere)
		started <- <-elsewhere
		return
	}
	// Root's capabilities would let it read other processes' environments, whatever the rules say.
	var none [2]unix.CapUserData
	if err := errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])); err != nil {
		started <- err
	} else if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(r), 0, 0); errno != 0 {
		started <- fmt.Errorf("cannot confine it: %w", errno)
	} else {
		started <- cmd.Start()
	}
}

func (p Policy) ruleset() (ruleset, error) {
	if err := Check(); err != nil {
		return 0, err
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: anything}
	if version() >= 6 {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return 0, errno
	}
	r, hidden := ruleset(fd), resolve(p.Hidden)
	r.allowAround("/", reading, hidden)
	for _, path := range resolve(p.Read) {
		r.allow(path, reading)
	}
	for _, path := range resolve(slices.Concat(p.Write, devices, []string{"/dev/pts"})) {
		r.allowAround(path, anything, hidden)
	}
	return r, nil
}

// allowAround allows all under a path but what is hidden there. Landlock has no
// way to deny, so it allows each of the entries that lead to nothing hidden.
func (r ruleset) allowAround(path string, access uint64, hidden []string) {
	within := strings.TrimSuffix(path, "/") + "/"
	switch {
	case slices.Contains(hidden, path):
	case !slices.ContainsFunc(hidden, func(h string) bool { return strings.HasPrefix(h, within) }):
		r.allow(path, access)
	default:
		r.allow(path, unix.LANDLOCK_ACCESS_FS_READ_DIR)
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			if entry.Type()&os.ModeSymlink == 0 {
				r.allowAround(filepath.Join(path, entry.Name()), access, hidden)
			}
		}
	}
}

// allow adds a rule. One that cannot be added only leaves the process with less.
func (r ruleset) allow(path string, access uint64) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(fd) }()
	var info unix.Stat_t
	if unix.Fstat(fd, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= ofFiles
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, _ = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(r), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
}

// Package proctree finds and signals every process of a run.
//
// A process group is not enough, since a child can leave it, and a parent's id
// is not, since a parent can exit. So each run carries a tag that its processes
// inherit, and a run is every process with the tag and all that descend from one.
package proctree

import (
	"hash/fnv"
	"os"
	"slices"
	"syscall"
	"time"
)

// Tag marks a run's processes. From the top it holds a zero bit, 16 bits of
// the fleet, 26 of the host and 21 of the run.
type Tag uint64

const (
	runMask   Tag = 1<<21 - 1
	hostMask      = ^runMask
	fleetMask     = ^Tag(1<<47 - 1)
)

// HostTag returns the tag from which a host's runs take theirs. It is the same
// at every start, so a daemon can find what the last one left.
func HostTag(fleet, host string) Tag {
	hash := func(s string) Tag {
		h := fnv.New64a()
		_, _ = h.Write([]byte(s))
		return Tag(h.Sum64() ^ h.Sum64()>>32)
	}
	return (1+hash(fleet)%0xfffe)<<47 | hash(host)<<21&^fleetMask
}

// Run returns the tag of the host's nth run.
func (t Tag) Run(n uint64) Tag { return t&hostMask | Tag(n)&runMask }

// InFleet reports whether a process belongs to a run of any host in the tag's fleet.
func (t Tag) InFleet(pid int) bool {
	for ; pid > 1; pid = parentOf(pid) {
		if tagOf(pid)&fleetMask == t&fleetMask {
			return true
		}
	}
	return false
}

// Set is the processes of one run, or of all of a host's runs.
type Set struct {
	tag, mask Tag
	spare     int

	first int // a run's first process
	began time.Time
}

// OfRun returns the set of the processes of a run whose first has just started.
func OfRun(t Tag, first int) Set {
	return Set{tag: t, mask: ^Tag(0), spare: os.Getpid(), first: first, began: time.Now()}
}

// OfHost returns the set of the processes of all of a host's runs. It leaves
// out the keeper, which wears a run's tag for as long as it takes to start one.
func OfHost(t Tag, keeper int) Set { return Set{tag: t & hostMask, mask: hostMask, spare: keeper} }

// process is a live entry of the process table.
type process struct{ pid, parent int }

// members lists the set's live processes. In the usual case that there are
// none, it reads nothing but tags.
func (s Set) members() []int {
	var tagged []int
	for _, pid := range s.candidates() {
		if pid != s.spare && tagOf(pid)&s.mask == s.tag {
			tagged = append(tagged, pid)
		}
	}
	if len(tagged) == 0 {
		return nil
	}
	var found []int
	children := map[int][]int{}
	for _, p := range table() {
		if slices.Contains(tagged, p.pid) {
			found = append(found, p.pid)
		} else {
			children[p.parent] = append(children[p.parent], p.pid)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return slices.DeleteFunc(found, func(pid int) bool { return pid == os.Getpid() })
}

// Signal sends each process a signal, once.
func (s Set) Signal(signal syscall.Signal) {
	for _, pid := range s.members() {
		_ = syscall.Kill(pid, signal)
	}
}

// Empty reports whether every process has gone.
func (s Set) Empty() bool { return len(s.members()) == 0 }

// Freeze stops every process, and those that they start meanwhile. It returns their ids.
func (s Set) Freeze() []int {
	var frozen []int
	for before := -1; len(frozen) > before; {
		before = len(frozen)
		for _, pid := range s.members() {
			if !slices.Contains(frozen, pid) && syscall.Kill(pid, syscall.SIGSTOP) == nil {
				frozen = append(frozen, pid)
			}
		}
	}
	return frozen
}

// Kill ends every process, and returns how many it found. It stops waiting for
// one that is stuck in the kernel, which can never run its own code again.
func (s Set) Kill() (killed int) {
	for pause := 200 * time.Microsecond; pause < 4*time.Second; pause *= 2 {
		frozen := s.Freeze() // first, so that no child is orphaned before it is seen
		if len(frozen) == 0 {
			break
		}
		for _, pid := range frozen {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		killed = max(killed, len(frozen))
		time.Sleep(pause)
	}
	return killed
}

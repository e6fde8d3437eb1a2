// Package proctree finds and signals every process of a run.
//
// A process group is not enough, since a child can leave it, and a parent's id
// is not, since a parent can exit. So each run carries a tag that its processes
// inherit, and a run is every process with the tag and all that descend from one.
package proctree

import (
	"hash/fnv"
	"os"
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
		if tag, _ := tagOf(pid); tag&fleetMask == t&fleetMask {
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

// maxLooks bounds one search, on a machine that starts processes faster than they can be listed.
const maxLooks = 32

// tagged lists the live processes that wear the tag. A process that has gone
// by the time that it is looked at may have left a child, which is how a program
// becomes a daemon, so the search goes on among the processes that are new since.
func (s Set) tagged() (found []int) {
	seen := map[int]bool{s.spare: true, os.Getpid(): true}
	for looks, missed := 0, true; missed && looks < maxLooks; looks++ {
		missed = false
		for _, pid := range s.candidates() {
			if seen[pid] {
				continue
			}
			seen[pid] = true
			tag, gone := tagOf(pid)
			switch {
			case !gone && tag&s.mask != s.tag:
			case gone || parentOf(pid) < 0:
				missed = true
			default:
				found = append(found, pid)
			}
		}
	}
	return found
}

// members lists the set's live processes. In the usual case that there are
// none, it reads nothing but tags.
func (s Set) members() []int {
	found := s.tagged()
	if len(found) == 0 {
		return nil
	}
	listed, children := map[int]bool{os.Getpid(): true}, map[int][]int{}
	for _, pid := range found {
		listed[pid] = true
	}
	for _, p := range table() {
		if !listed[p.pid] {
			children[p.parent] = append(children[p.parent], p.pid)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}

// Signal sends each process a signal, once.
func (s Set) Signal(signal syscall.Signal) {
	for _, pid := range s.members() {
		_ = syscall.Kill(pid, signal)
	}
}

// Empty reports whether every process has gone.
func (s Set) Empty() bool { return len(s.tagged()) == 0 }

// Freeze stops every process, and those that they start meanwhile. It returns their ids.
func (s Set) Freeze() (members []int) {
	stopped := map[int]bool{}
	for before, looks := -1, 0; len(stopped) > before && looks < maxLooks; looks++ {
		before, members = len(stopped), s.members()
		for _, pid := range members {
			if !stopped[pid] {
				stopped[pid] = true
				_ = syscall.Kill(pid, syscall.SIGSTOP)
			}
		}
	}
	return members
}

// Kill ends every process, and returns how many it found. It gives up on one
// that is stuck in the kernel, which can never run its own code again.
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

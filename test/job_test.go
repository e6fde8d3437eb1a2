package test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"muster/internal/board"
)

// jobScript runs until it is told to finish. It writes its own trace, outside
// Muster, and so does an orphan that it leaves in the background.
const jobScript = `
tick() { echo "$MUSTER_GENERATION $MUSTER_HOST $1" >> "$JOB/trace" || exit 9; sleep 0.05; }
echo "output of generation $MUSTER_GENERATION"
echo "$$ $PPID" > "$JOB/pids.$MUSTER_GENERATION"
( (while :; do tick orphan; done) & )
until [ -e "$JOB/finish" ] || [ -e "$JOB/finish.$MUSTER_GENERATION" ]; do tick main; done`

// job is a long ticket, as seen from outside the fleet.
type job struct {
	f        *fleet
	key, dir string
}

type step struct {
	generation int
	host       string
}

// startJob files a job, and returns it with the host that it is running on.
func (h *host) startJob() (job, *host) {
	h.f.Helper()
	dir, err := os.MkdirTemp(h.f.dir, "job")
	h.f.must(err)
	j := job{h.f, h.add(board.Draft{Run: jobScript, Env: map[string]string{"JOB": dir}}), dir}
	return j, j.runsAfter(0)
}

func (j job) trace() (steps []step) {
	data, _ := os.ReadFile(filepath.Join(j.dir, "trace"))
	for line := range strings.Lines(string(data)) {
		if fields := strings.Fields(line); len(fields) == 3 {
			generation, _ := strconv.Atoi(fields[0])
			steps = append(steps, step{generation, fields[1]})
		}
	}
	return steps
}

func (j job) latest() step { return slices.MaxFunc(append(j.trace(), step{}), byGeneration) }

func byGeneration(a, b step) int { return cmp.Compare(a.generation, b.generation) }

// runsAfter waits until a later generation has run for a few steps, which
// gives an earlier one time to show itself, and returns its host.
func (j job) runsAfter(generation int) *host {
	j.f.Helper()
	j.f.eventually("a later run of "+j.key, func() bool {
		return len(slices.DeleteFunc(j.trace(), func(s step) bool { return s.generation <= generation })) >= 8
	})
	return j.f.host(j.latest().host)
}

// goesOn waits until the job has taken more steps.
func (j job) goesOn() {
	j.f.Helper()
	steps := len(j.trace())
	j.f.eventually(j.key+" to go on", func() bool { return len(j.trace()) >= steps+8 })
}

// pids returns the first run's shell and the keeper that started it.
func (j job) pids() (shell, keeper int) {
	data, err := os.ReadFile(filepath.Join(j.dir, "pids.1"))
	j.f.must(err)
	shell, _ = strconv.Atoi(strings.Fields(string(data))[0])
	keeper, _ = strconv.Atoi(strings.Fields(string(data))[1])
	return shell, keeper
}

// awaitFirstRun waits until the first run's shell is frozen ("T") or dead ("").
func (j job) awaitFirstRun(state string) {
	j.f.Helper()
	shell, _ := j.pids()
	j.f.eventually("the run's state to be "+strconv.Quote(state), func() bool {
		out, _ := exec.CommandContext(j.f.Context(), "ps", "-o", "stat=", "-p", strconv.Itoa(shell)).Output()
		now := strings.TrimSpace(string(out)) + " "
		// A shell whose child was stopped in vfork shows as D.
		return strings.Trim(now[:1], " Z") == state || state == "T" && now[0] == 'D'
	})
}

func (j job) signalKeeper(signal syscall.Signal) {
	_, keeper := j.pids()
	j.f.must(syscall.Kill(keeper, signal))
}

func (j job) touch(name string) { j.f.must(os.WriteFile(filepath.Join(j.dir, name), nil, 0o600)) }

// finish lets the job end, and checks P2: no run took a step once a later one had begun.
func (j job) finish(witness *host) {
	j.f.Helper()
	j.touch("finish")
	witness.awaitTicket(j.key, board.Done)
	if steps := j.trace(); !slices.IsSortedFunc(steps, byGeneration) {
		j.f.Fatalf("two runs of %s overlapped: %v", j.key, slices.Compact(steps))
	}
}

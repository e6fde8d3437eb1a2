package keeper

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"muster/internal/runner/proctree"
)

// The test binary is its own keeper.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == Command {
		os.Exit(Main())
	}
	os.Exit(m.Run())
}

type bench struct {
	*Keeper
	t   *testing.T
	dir string
}

func spawn(t *testing.T) bench {
	t.Helper()
	t.Parallel()
	dir := t.TempDir()
	k, err := Spawn(proctree.HostTag("test", dir))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(k.Close)
	return bench{k, t, dir}
}

func (b bench) launch(name, command string) {
	b.Launch(Launch{Name: name, Args: []string{"/bin/sh", "-c", command}, Dir: b.dir, Env: os.Environ(), Log: filepath.Join(b.dir, "log"), Timeout: time.Hour, Patience: time.Minute})
}

func (b bench) lease(d time.Duration) { b.Renew(Now() + Instant(d)) }

// state is the first letter of the state of the process whose id is in a file, or "" if it is dead.
func (b bench) state(file string) string {
	pid, _ := os.ReadFile(filepath.Join(b.dir, file))
	out, _ := exec.CommandContext(b.t.Context(), "ps", "-o", "stat=", "-p", string(bytes.TrimSpace(pid))).Output()
	return strings.Trim((string(bytes.TrimSpace(out)) + " ")[:1], " Z")
}

func (b bench) until(what string, holds func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestARunIsEveryProcessThatItStartsAndNoOther(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can find an orphan that has emptied its environment")
	}
	b := spawn(t)
	b.lease(time.Hour)
	escape := func(file string) string {
		return `(setsid env -i /bin/sh -c 'echo $$ > ` + file + `; exec /bin/sleep 600' > /dev/null 2>&1 &); until [ -s ` + file + ` ]; do :; done`
	}
	b.launch("bystander", escape("other")+"; sleep 600")
	for _, pause := range []string{"", "; sleep 0.3"} { // short and long runs are searched differently
		file := "orphan" + strings.Repeat("2", len(pause))
		b.launch("escaper", escape(file)+pause)
		if exit := <-b.Exits; !exit.Success || b.state(file) != "" {
			t.Errorf("after %+v its orphan is %q", exit, b.state(file))
		}
	}
	b.until("the bystander's orphan to be asleep", func() bool { return b.state("other") == "S" })
}

// The first process of such a program forks and exits while the run's leftovers are being looked for.
func TestAProgramThatIsBecomingADaemonDoesNotEscape(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this test needs setsid")
	}
	b := spawn(t)
	b.lease(time.Hour)
	for range 100 {
		b.launch("run", `setsid sh -c 'sleep 600 & sleep 600 &' > /dev/null 2>&1 &`)
		<-b.Exits
	}
	if left := b.warden.runs.Kill(); left > 0 {
		t.Errorf("%d processes outlived their runs", left)
	}
}

func TestNothingStartsWithoutALease(t *testing.T) {
	b := spawn(t)
	b.launch("early", "touch ran")
	b.Kill("early")
	exit := <-b.Exits
	if _, err := os.Stat(filepath.Join(b.dir, "ran")); exit.Ending != Stopped || err == nil {
		t.Errorf("it ran: %+v", exit)
	}
}

func TestFrozenRunIsThawedByARenewal(t *testing.T) {
	b := spawn(t)
	b.launch("run", "echo $$ > pid; until [ -e go ]; do sleep 0.01; done")
	b.until("the run to start", func() bool {
		b.lease(time.Second)
		time.Sleep(tick)
		return b.state("pid") != ""
	})
	b.until("it to freeze", func() bool { return b.state("pid") == "T" || b.state("pid") == "D" }) // D is a shell whose vfork child is stopped
	_ = os.WriteFile(filepath.Join(b.dir, "go"), nil, 0o600)
	b.lease(time.Hour)
	if exit := <-b.Exits; !exit.Success {
		t.Errorf("got %+v", exit)
	}
}

func TestTimeWithoutALeaseCountsTowardNoTimeOut(t *testing.T) {
	const hour = Instant(time.Hour)
	w := &warden{runs: proctree.OfHost(proctree.HostTag("test", t.TempDir()), 0), deadline: Now() - hour}
	leased, before := w.leased()
	w.renew(Now() + hour)
	if again, after := w.leased(); leased || !again || after-before > 30*time.Minute {
		t.Errorf("an hour frozen counted as %v", after-before)
	}
}

func TestLogKeepsTheStartAndTheEnd(t *testing.T) {
	l := log{path: filepath.Join(t.TempDir(), "log"), room: 5}
	for _, piece := range []string{"sta", "rt", strings.Repeat("x", 3*tailLimit), "end"} {
		_, _ = l.Write([]byte(piece))
	}
	err := l.close()
	data, _ := os.ReadFile(l.path)
	if want := "start\n[muster: 2097155 bytes of output left out]\n" + strings.Repeat("x", tailLimit-3) + "end"; err != nil || string(data) != want {
		t.Errorf("got %.60q, %d bytes, %v", data, len(data), err)
	}
}

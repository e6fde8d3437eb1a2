package test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"muster/internal/api/wire"
	"muster/internal/board"
)

// pager returns the flags that have a host's alerts written to a file, and a function that reads that.
func (f *fleet) pager() (flags []string, read func() string) {
	path := filepath.Join(f.dir, "alerts")
	return []string{"--alert-command", `echo "$MUSTER_ALERT_TEXT" >> '` + path + `'`}, func() string {
		text, _ := os.ReadFile(path)
		return string(text)
	}
}

// A secret's file that is a pipe with no writer blocks the runner, as a dead network mount would.
func TestAStuckWorkerRestartsOnceAndThenEscalates(t *testing.T) {
	f := newFleet(t, 0, "--limit-stuck", "2s", "--restore-hold", "0s")
	flags, alerts := f.pager()
	a, pipe := f.join("a", flags...), filepath.Join(f.dir, "pipe")
	f.must(syscall.Mkfifo(pipe, 0o600))
	_, err := a.API.SetSecret(f.ctx(), "KEY", wire.SecretRequest{File: pipe})
	f.must(err)
	key := a.add(board.Draft{Run: "true"})

	f.eventually("an alert", func() bool { return strings.Contains(alerts(), "a restart has not mended it") })
	a.notices("stuck")
	stacks, _ := os.ReadFile(filepath.Join(a.Dir, "stuck.txt"))
	f.contains("what it left", alerts()+string(stacks), "[escalated]", "the runner", "secret.(*Vault).read")
	if status, _ := a.request(http.MethodGet, "/healthz", ""); status != http.StatusServiceUnavailable || a.metric(`muster_check_failing{check="watchdog"}`) != 1 {
		t.Errorf("/healthz is %d", status)
	}

	writer, err := os.OpenFile(pipe, os.O_RDWR, 0)
	f.must(err)
	f.must(os.Remove(pipe))
	f.must(writer.Close())
	a.awaitTicket(key, board.Done)
	a.logged("may restart it again")
	if restarts := strings.Count(a.Log(), "has restarted this daemon"); restarts != 1 || strings.Count(alerts(), "\n") != 1 {
		t.Errorf("%d restarts, and the alerts:\n%s", restarts, alerts())
	}
}

// A log that nobody reads blocks each part that writes to it, so the watchdog cannot depend on that.
func TestAMonitorWhoseLogIsStuckSaysSoByItself(t *testing.T) {
	f := newFleet(t, 1)
	flags, alerts := f.pager()
	m, pipe := f.join("m", append(flags, "--class", "monitor", "--limit-stuck", "3s", "--repair-restart", "shadow")...), filepath.Join(f.dir, "pipe")
	m.Stop(syscall.SIGTERM)
	f.must(syscall.Mkfifo(pipe, 0o600))
	log, err := syscall.Open(pipe, syscall.O_RDWR|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	f.must(err)
	defer func() { _ = syscall.Close(log) }()
	m.Command = []string{"sh", "-c", `exec "$@" 2>` + pipe, "sh", binary}
	m.restart()
	for err = nil; err == nil; {
		_, err = syscall.Write(log, []byte{'.'})
	}
	f.host("a").kill()
	f.eventually("an alert", func() bool { return strings.Contains(alerts(), "the lease; repair_restart is in shadow") })
}

package test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/deploy"
	"muster/internal/board"
)

// awkward is a directory's name that each format has to escape.
const awkward = `a "b" 100% <c> & $d\e`

func TestDocsHaveTheServices(t *testing.T) {
	for manager, file := range map[string]string{deploy.Systemd: "muster.service", deploy.Launchd: "muster.plist"} {
		text, err := deploy.Service{Manager: manager, Binary: "/usr/local/bin/muster"}.Text()
		if err != nil {
			t.Fatal(err)
		}
		checkGenerated(t, "../deploy/"+file, func(string) string { return text })
	}
}

func TestAServicesDataDirectoryReadsBack(t *testing.T) {
	for _, manager := range []string{deploy.Systemd, deploy.Launchd} {
		for _, dir := range []string{"", "/" + awkward} {
			text, _ := deploy.Service{Manager: manager, Binary: binary, DataDir: dir}.Text()
			if got, set := deploy.DataDirOf(text); got != dir || set != (dir != "") {
				t.Errorf("%s has %q, not %q", manager, got, dir)
			}
		}
	}
	for _, edited := range []string{`Environment=MUSTER_DATA_DIR=/srv/m FOO=1`, `Environment="MUSTER_DATA_DIR=/srv/m" "FOO=1"`} {
		if got, _ := deploy.DataDirOf(edited); got != "/srv/m" {
			t.Errorf("%s has %q", edited, got)
		}
	}
}

// service runs muster service with a home and fake programs of the test's own.
func (h *host) service(args ...string) (status int, output string) {
	cmd := exec.CommandContext(h.f.ctx(), binary, append([]string{"service", "--data-dir", h.Dir}, args...)...)
	cmd.Env = []string{"HOME=" + h.f.dir, "PATH=" + h.f.dir + "/bin:/usr/bin:/bin:/" + awkward}
	out, _ := cmd.CombinedOutput()
	return cmd.ProcessState.ExitCode(), string(out)
}

func (f *fleet) fake(program, script string) {
	f.Helper()
	f.must(os.MkdirAll(filepath.Join(f.dir, "bin"), 0o700))
	f.must(os.WriteFile(filepath.Join(f.dir, "bin", program), fmt.Appendf(nil, "#!/bin/sh\ncd '%s'\n%s\n", f.dir, script), 0o700))
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	need(t, "systemd-analyze")
	f := newFleet(t, 0)
	for scope, args := range map[string][]string{"--user": {}, "--system": {"--system"}} {
		_, text := f.newHost(awkward).service(append(args, "print", "--for", "systemd")...)
		path := filepath.Join(f.dir, "muster.service")
		f.must(os.WriteFile(path, []byte(text), 0o600))
		verify := exec.CommandContext(f.ctx(), "systemd-analyze", scope, "verify", path)
		verify.Env = append(os.Environ(), "XDG_RUNTIME_DIR="+f.dir)
		if out, err := verify.CombinedOutput(); err != nil || strings.Contains(string(out), "muster.service:") || strings.Contains(text, "\nUser=") != (scope == "--system") {
			t.Errorf("%v: %s\n%s", err, out, text)
		}
	}
}

// This runs what launchd would, but not launchd.
func TestLaunchdAgentsCommandRunsAndStops(t *testing.T) {
	need(t, "python3")
	f := newFleet(t, 0)
	a := f.join("a")
	a.Stop(syscall.SIGTERM)
	f.must(os.MkdirAll(filepath.Join(f.dir, "Library", "Logs"), 0o700))
	const launch = `import os, plistlib, sys
job = plistlib.loads(sys.argv[1].encode())
assert job["EnvironmentVariables"]["PATH"].endswith(sys.argv[2])
os.execve(job["ProgramArguments"][0], job["ProgramArguments"], {"HOME": os.environ["HOME"], **job["EnvironmentVariables"]})`
	_, plist := a.service("print", "--for", "launchd")
	a.Command, a.Env = []string{"python3", "-c", launch, plist, awkward}, append(a.Env, "HOME="+f.dir)
	a.restart()
	status := a.Stop(syscall.SIGTERM)
	if log, _ := os.ReadFile(filepath.Join(f.dir, "Library", "Logs", "muster.log")); status != 0 || !strings.Contains(string(log), "msg=stopping") {
		t.Errorf("status %d, with the log: %s", status, log)
	}
}

func TestAServiceIsInstalledAndRemoved(t *testing.T) {
	for manager, file := range map[string]string{deploy.Systemd: ".config/systemd/user/muster.service", deploy.Launchd: "Library/LaunchAgents/muster.plist"} {
		t.Run(manager, func(t *testing.T) {
			f := newFleet(t, 1)
			for _, program := range []string{"systemctl", "launchctl", "loginctl"} {
				f.fake(program, `case "$*" in *is-active*|print*) [ -e started ];; *restart*|kickstart*) touch restarted;; *disable*|bootout*) rm started;; *--now*|bootstrap*) touch started;; esac`)
			}
			a := f.host("a")
			expect := func(h *host, verb string, status int, text string) {
				t.Helper()
				if got, out := h.service(verb, "--for", manager); got != status || !strings.Contains(out, text) {
					t.Errorf("%s gave %d: %s", verb, got, out)
				}
			}
			expect(f.newHost("empty"), "install", 1, "there is no host")
			expect(a, "install", 1, "already running")
			a.Stop(syscall.SIGTERM)
			expect(a, "status", 3, "not installed")
			expect(a, "install", 0, file)
			text, _ := os.ReadFile(filepath.Join(f.dir, file))
			f.contains("its file", string(text), binary, a.Dir, f.dir+"/bin:")
			expect(a, "status", 3, "no daemon answers")
			a.restart()
			expect(a, "status", 0, "is running")
			expect(f.newHost("other"), "uninstall", 1, "another data directory")
			linked := f.newHost("linked")
			linked.Dir = filepath.Join(f.dir, "link")
			f.must(os.Symlink(a.Dir, linked.Dir))
			expect(linked, "status", 0, "is running")
			expect(a, "restart", 0, "Restarted")
			_, err := os.Stat(filepath.Join(f.dir, "restarted"))
			f.must(err)
			expect(a, "uninstall", 0, "Removed")
			expect(a, "uninstall", 1, "there is no")
		})
	}
}

func TestTheDaemonTellsSystemdAndKeepsAMacAwake(t *testing.T) {
	f := newFleet(t, 0)
	address := fmt.Sprint(os.TempDir(), "/muster-notify-", os.Getpid())
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: address})
	f.must(err)
	defer func() { _ = os.Remove(address) }()
	f.fake("caffeinate", `echo $$ > awake; exec sleep 600`)
	f.env = []string{"NOTIFY_SOCKET=" + address, "WATCHDOG_USEC=1000000", "PATH=" + f.dir + "/bin:" + os.Getenv("PATH")}
	a := f.join("a")
	f.must(socket.SetReadDeadline(time.Now().Add(patience)))
	for _, want := range []string{"READY=1", "WATCHDOG=1", "WATCHDOG=1"} {
		notice := make([]byte, 100)
		_, err := socket.Read(notice)
		f.must(err)
		f.contains("the notice", string(notice), want)
	}
	f.must(socket.Close())

	key, pid := a.add(board.Draft{Run: "sleep 600"}), 0
	f.eventually("caffeinate to start", func() bool {
		text, _ := os.ReadFile(filepath.Join(f.dir, "awake"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid != 0
	})
	_, err = a.API.Cancel(f.ctx(), key)
	f.must(err)
	f.eventually("caffeinate to end", func() bool { return syscall.Kill(pid, 0) != nil })
}

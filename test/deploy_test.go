package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"muster/internal/daemon/child"
)

// install copies a file of deploy/ with one text replaced, as its user would.
func (f *fleet) install(name, old, replacement string) string {
	f.Helper()
	data, err := os.ReadFile(filepath.Join("..", "deploy", name))
	if err != nil || !strings.Contains(string(data), old) {
		f.Fatalf("deploy/%s does not have %q: %v", name, old, err)
	}
	path := filepath.Join(f.dir, name)
	f.must(os.WriteFile(path, []byte(strings.ReplaceAll(string(data), old, replacement)), 0o600))
	return path
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	need(t, "systemd-analyze")
	f := newFleet(t, 0)
	verify := exec.CommandContext(f.ctx(), "systemd-analyze", "--user", "verify", f.install("muster.service", "/usr/local/bin/muster", binary))
	verify.Env = append(os.Environ(), "XDG_RUNTIME_DIR="+f.dir)
	if out, err := verify.CombinedOutput(); err != nil || strings.Contains(string(out), "muster.service") {
		t.Errorf("%v: %s", err, out)
	}
}

// This runs what launchd would, but not launchd.
func TestLaunchdAgentsCommandRunsAndStops(t *testing.T) {
	need(t, "python3")
	f := newFleet(t, 0)
	listen, err := child.FreeAddress(f.ctx())
	f.must(err)
	f.must(os.MkdirAll(filepath.Join(f.dir, "Library", "Logs"), 0o700))
	const launch = `import os, plistlib, sys
job = plistlib.load(open(sys.argv[1], "rb"))
os.execve(job["ProgramArguments"][0], job["ProgramArguments"], {**os.environ, **job["EnvironmentVariables"]})`
	a := f.newHost("a")
	a.Command = []string{"python3", "-c", launch, f.install("muster.plist", "/usr/local/bin/muster", binary)}
	a.Env = append(a.Env, "HOME="+f.dir, "MUSTER_DATA_DIR="+a.Dir, "MUSTER_LISTEN="+listen, "MUSTER_HTTP=127.0.0.1:0")
	a.restart()
	status := a.Stop(syscall.SIGTERM)
	if log, _ := os.ReadFile(filepath.Join(f.dir, "Library", "Logs", "muster.log")); status != 0 || !strings.Contains(string(log), "msg=stopping") {
		t.Errorf("status %d, with the log: %s", status, log)
	}
}

func TestPrometheusAcceptsTheConfigurationAndTheMetrics(t *testing.T) {
	need(t, "promtool")
	f := newFleet(t, 1)
	a := f.host("a")
	f.run("", "promtool", "check", "config", f.install("prometheus.yml", "127.0.0.1:7480", strings.TrimPrefix(a.status().URL, "http://")))
	_, page := a.request("GET", "/metrics", "")
	f.run(page, "promtool", "check", "metrics")
}

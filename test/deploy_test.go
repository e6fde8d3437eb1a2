package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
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

func TestPrometheusAcceptsTheConfigurationAndTheMetrics(t *testing.T) {
	need(t, "promtool")
	f := newFleet(t, 1)
	a := f.host("a")
	f.run("", "promtool", "check", "config", f.install("prometheus.yml", "127.0.0.1:7480", strings.TrimPrefix(a.status().URL, "http://")))
	_, page := a.request("GET", "/metrics", "")
	f.run(page, "promtool", "check", "metrics")
}

// Package mutant makes variants of the product that exist only as overlays for the compiler,
// so that the binary has no switch for them.
package mutant

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Overlay returns the flag that has the go command replace some text in one of the product's files.
func Overlay(t *testing.T, file, has, gets string) (flag string) {
	t.Helper()
	module, err := exec.CommandContext(t.Context(), "go", "env", "GOMOD").Output()
	file = filepath.Join(filepath.Dir(string(module)), file)
	source, readErr := os.ReadFile(file)
	if strings.Count(string(source), has) != 1 {
		t.Fatalf("%s no longer has %q once: %v", file, has, errors.Join(err, readErr))
	}
	dir := t.TempDir()
	other, overlay := filepath.Join(dir, "other.go"), filepath.Join(dir, "overlay.json")
	replace, _ := json.Marshal(map[string]map[string]string{"Replace": {file: other}})
	if err := errors.Join(os.WriteFile(other, []byte(strings.Replace(string(source), has, gets, 1)), 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		t.Fatal(err)
	}
	return "-overlay=" + overlay
}

// Caught fails the test unless a command that runs a mutant fails, and names the promise that was broken.
func Caught(t *testing.T, cmd *exec.Cmd, promise string) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), promise+": ") {
		t.Errorf("it went unnoticed: %v\n%.4000s", err, out)
	}
}

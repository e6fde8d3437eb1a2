package test

import (
	"encoding/json"
	"os/exec"
	"strings"
)

// cli runs a command for a host's data directory, and returns its status and all that it printed.
func (h *host) cli(args ...string) (status int, output string) {
	cmd := exec.CommandContext(h.f.ctx(), binary, append([]string{"--data-dir", h.Dir}, args...)...)
	cmd.Env = h.Env
	out, _ := cmd.CombinedOutput()
	return cmd.ProcessState.ExitCode(), string(out)
}

// says runs a command of words with no spaces in them, and checks its status and that it prints some texts.
func (h *host) says(command string, status int, texts ...string) string {
	h.f.Helper()
	got, out := h.cli(strings.Fields(command)...)
	if got != status {
		h.f.Fatalf("muster %s gave %d, not %d:\n%s", command, got, status, out)
	}
	h.f.contains("muster "+command, out, texts...)
	return out
}

// printed decodes what a command prints for --json, whatever its status.
func printed[T any](h *host, command string) (value T) {
	h.f.Helper()
	cmd := exec.CommandContext(h.f.ctx(), binary, append(strings.Fields(command), "--json", "--data-dir", h.Dir)...)
	out, _ := cmd.Output()
	if err := json.Unmarshal(out, &value); err != nil {
		h.f.Fatalf("muster %s: %v\n%s", command, err, out)
	}
	return value
}

// Package sandbox confines a process and all that it starts: with Landlock on
// Linux, and sandbox-exec on macOS. It limits files, and not the network.
package sandbox

import (
	"os"
	"path/filepath"
	"strings"
)

// Policy says what a process may touch. It may read whatever is not hidden.
type Policy struct {
	Off    bool     `json:"off,omitempty"`
	Hidden []string `json:"hidden,omitempty"`
	Read   []string `json:"read,omitempty"` // though under a hidden path
	Write  []string `json:"write,omitempty"`
}

// Credentials lists where a user keeps what would let an agent push, speak to a forge, or use another agent's login.
var Credentials = []string{
	"~/.ssh", "~/.gnupg", "~/.netrc", "~/.git-credentials", "~/.gitconfig", "~/.config/git", "~/.config/gh", "~/.config/glab-cli", "~/.config/hub",
	"~/.claude/.credentials.json", "~/.codex/auth.json",
}

// devices are those that ordinary programs write to.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/shm"}

// Expand puts the home directory in place of a leading ~.
func Expand(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	}
	return path
}

// resolve returns the real paths of those that exist.
func resolve(paths []string) (found []string) {
	for _, path := range paths {
		if path, err := filepath.EvalSymlinks(Expand(path)); err == nil && filepath.IsAbs(path) {
			found = append(found, path)
		}
	}
	return found
}

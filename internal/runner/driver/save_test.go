package driver

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"muster/internal/board"
	"muster/internal/runner/repo"
	"muster/internal/runner/sandbox"
)

// If it were, an agent that hangs while its checkpoints fail would never meet the idle limit.
func TestWorkThatCannotBeSavedIsNotTakenForProgress(t *testing.T) {
	dir := t.TempDir()
	edit := func(script string) {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir, cmd.Env = dir, append(cmd.Environ(), repo.Env...)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	edit(`git init -q; git commit -q --allow-empty -m base; touch work`)
	s := &saver{driver: &driver{Ticket: &board.Ticket{}, dir: dir, desk: newDesk(filepath.Join(dir, "absent"), "")}, tree: repo.OpenTree(dir, sandbox.Policy{Off: true})}
	for i, script := range []string{"", "", "touch more"} {
		edit(script)
		if err := s.save(t.Context()); err == nil || !strings.Contains(err.Error(), "absent") {
			t.Fatalf("save %d: %v", i, err)
		}
		if progress := s.pulse.seen.Swap(false); progress != (i != 1) {
			t.Errorf("at save %d, progress is %v", i, progress)
		}
	}
}

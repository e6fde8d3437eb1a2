package repo

import (
	"os/exec"
	"slices"
	"testing"

	"muster/internal/runner/sandbox"
)

func TestOnlyASubmoduleIsKeptAsALink(t *testing.T) {
	dir := t.TempDir()
	setUp := exec.CommandContext(t.Context(), "/bin/sh", "-ec", `
		for name in . lib vendor/lib; do
			git init -q $name
			echo work > $name/file
			git -C $name add file
			git -C $name -c user.name=ada -c user.email=ada@example.com commit -qm first
		done
		git config --file .gitmodules submodule.theirs.path vendor/lib`)
	setUp.Dir = dir
	setUp.Env = append(setUp.Environ(), Env...)
	if out, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	tree := OpenTree(dir, sandbox.Policy{Off: true})
	state, err := tree.State(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	listed, err := tree.git.Run(t.Context(), "ls-tree", "-r", "--name-only", "-z", state.Files)
	if want := []string{".gitmodules", "file", "lib/file", "vendor/lib"}; !slices.Equal(names(listed), want) {
		t.Errorf("it keeps %q, want %q: %v", names(listed), want, err)
	}
}

package repo

import (
	"os/exec"
	"slices"
	"testing"

	"muster/internal/runner/sandbox"
)

// treeOf returns the checkout that a script makes.
func treeOf(t *testing.T, script string) *Tree {
	t.Helper()
	setUp := exec.CommandContext(t.Context(), "/bin/sh", "-ec", script)
	setUp.Dir = t.TempDir()
	setUp.Env = append(setUp.Environ(), Env...)
	if out, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return OpenTree(setUp.Dir, sandbox.Policy{Off: true})
}

func TestOnlyASubmoduleIsKeptAsALink(t *testing.T) {
	tree := treeOf(t, `
		for name in . lib vendor/lib; do
			git init -q $name
			echo work > $name/file
			git -C $name add file
			git -C $name -c user.name=ada -c user.email=ada@example.com commit -qm first
		done
		git config --file .gitmodules submodule.theirs.path vendor/lib`)
	state, err := tree.State(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	listed, err := tree.git.Run(t.Context(), "ls-tree", "-r", "--name-only", "-z", state.Files)
	if want := []string{".gitmodules", "file", "lib/file", "vendor/lib"}; !slices.Equal(names(listed), want) {
		t.Errorf("it keeps %q, want %q: %v", names(listed), want, err)
	}
}

package repo

import (
	"os/exec"
	"strings"
	"testing"

	"muster/internal/runner/sandbox"
)

func TestWorkEntersTheBaseAtItsOwnMerge(t *testing.T) {
	dir := t.TempDir()
	setUp := exec.CommandContext(t.Context(), "/bin/sh", "-ec", `
		git init -qb main && git config user.name ada && git config user.email ada@example.com
		add() { for name; do git commit -q --allow-empty -m $name && git tag $name; done; }
		add first
		git checkout -qb side && add early late
		git checkout -q main && add forward other
		git merge -q --no-ff -m merge side && git tag merge
		add after last
		git checkout -q side && add stray`)
	setUp.Dir = dir
	setUp.Env = append(setUp.Environ(), Env...)
	if out, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	cache := &Cache{git: OpenTree(dir, sandbox.Policy{Off: true}).git}
	for work, want := range map[Commit]string{"first": "first", "forward": "forward", "early": "merge", "late": "merge", "last": "last", "stray": ""} {
		got, err := cache.Entry(t.Context(), "main", work)
		name := ""
		if got != "" {
			name, _ = cache.git.Run(t.Context(), "log", "-1", "--format=%s", string(got))
		}
		if strings.TrimSpace(name) != want || err != nil {
			t.Errorf("%s entered at %q, not %q: %v", work, name, want, err)
		}
	}
}

package repo

import (
	"strings"
	"testing"
)

func TestWorkEntersTheBaseAtItsOwnMerge(t *testing.T) {
	tree := treeOf(t, `
		git init -qb main && git config user.name ada && git config user.email ada@example.com
		add() { for name; do git commit -q --allow-empty -m $name && git tag $name; done; }
		add first
		git checkout -qb side && add early late
		git checkout -q main && add forward other
		git merge -q --no-ff -m merge side && git tag merge
		add after last
		git checkout -q side && add stray`)
	cache := &Cache{git: tree.git}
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

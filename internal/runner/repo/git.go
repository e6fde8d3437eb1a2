// Package repo is all that Muster does with git.
//
// A host has one [Cache] of each repository, which only Muster touches and which has its
// credentials. A run has a [Tree] that borrows the cache's objects. An agent can write a tree's
// settings and hooks, so git runs there confined too, and the cache only takes packs from it.
package repo

import (
	"context"
	"fmt"
	"strings"

	"muster/internal/ledger/gitcmd"
)

// Commit is an object's full name.
type Commit string

// Short is how people read it.
func (c Commit) Short() string { return fmt.Sprintf("%.12s", string(c)) }

// commit runs a git that prints a commit's name.
func commit(ctx context.Context, g gitcmd.Git, args ...string) (Commit, error) {
	out, err := g.Run(ctx, args...)
	return Commit(out), err
}

func names(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == 0 })
}

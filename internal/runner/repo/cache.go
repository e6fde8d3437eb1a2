package repo

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"
	"syscall"

	"muster/internal/ledger/gitcmd"
)

// Cache is this host's bare clone of a repository. Its objects are never pruned, since trees borrow them.
type Cache struct{ git gitcmd.Git }

// Open returns the cache of a remote under a directory, making an empty one if need be.
func Open(ctx context.Context, root, remote string) (*Cache, error) {
	dir := filepath.Join(root, fmt.Sprintf("%.8x.git", sha256.Sum256([]byte(remote))))
	c := &Cache{gitcmd.Bare(dir)}
	if _, err := os.Stat(filepath.Join(dir, "objects", "pack")); err == nil {
		return c, nil
	} else if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return c, c.alone(func() error { return c.git.Steps(ctx, []string{"init", "--quiet", "--bare", "--template="}) })
}

// Objects is the directory that trees borrow from.
func (c *Cache) Objects() string { return filepath.Join(c.git.Dir, "objects") }

// alone keeps this host's runs from moving the cache's refs at once.
func (c *Cache) alone(use func() error) error {
	lock, err := os.Open(c.git.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	return use()
}

// Fetch brings some refs from a remote, and returns where each is, or "" if it is not there.
func (c *Cache) Fetch(ctx context.Context, remote string, refs ...string) (at []Commit, err error) {
	// Each is fetched as a pattern, which unlike a name may match nothing.
	mirror := fmt.Sprintf("refs/remotes/%.4x/", sha256.Sum256([]byte(remote)))
	fetch := []string{"fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--", remote}
	list := []string{"for-each-ref", "--format=%(refname) %(objectname)"}
	for _, ref := range refs {
		fetch, list = append(fetch, "+"+ref+"*:"+mirror+ref+"*"), append(list, mirror+ref)
	}
	var listed string
	err = c.alone(func() (err error) {
		c.git.Unlock(mirror)
		if _, err = c.git.Run(ctx, fetch...); err == nil {
			listed, err = c.git.Run(ctx, list...)
		}
		return err
	})
	for _, ref := range refs {
		_, rest, _ := strings.Cut("\n"+listed, "\n"+mirror+ref+" ")
		name, _, _ := strings.Cut(rest, "\n")
		at = append(at, Commit(name))
	}
	return at, err
}

// Find returns the commit that a name abbreviates, fetching every branch of a remote if it must.
func (c *Cache) Find(ctx context.Context, remote, name string) (Commit, error) {
	find := []string{"rev-parse", "--verify", "--quiet", "--end-of-options", name + "^{commit}"}
	found, err := commit(ctx, c.git, find...)
	if err != nil {
		if _, err := c.Fetch(ctx, remote, "refs/heads/"); err != nil {
			return "", err
		} else if found, err = commit(ctx, c.git, find...); !gitcmd.SaysNo(err) {
			return found, err
		}
	}
	return found, nil
}

// Contains reports whether one commit has another in its history.
func (c *Cache) Contains(ctx context.Context, whole, part Commit) (bool, error) {
	_, err := c.git.Run(ctx, "merge-base", "--is-ancestor", string(part), string(whole))
	if gitcmd.SaysNo(err) {
		return false, nil
	}
	return err == nil, err
}

// Entry returns the earliest commit on a branch's own line that has another in its history, or "" if the branch lacks it.
func (c *Cache) Entry(ctx context.Context, tip, part Commit) (Commit, error) {
	if there, err := c.Contains(ctx, tip, part); !there {
		return "", err
	}
	out, err := c.git.Run(ctx, "rev-list", "--first-parent", string(tip), "--not", string(part)+"^@")
	line := strings.Fields(out) // the latest first, and it has the part
	if len(line) == 0 {
		return "", err
	}
	last := sort.Search(len(line)-1, func(i int) bool {
		there, failure := c.Contains(ctx, Commit(line[i+1]), part)
		err = cmp.Or(err, failure)
		return !there
	})
	return Commit(line[last]), err
}

// Changed lists the files that a branch changes.
func (c *Cache) Changed(ctx context.Context, base, tip Commit) ([]string, error) {
	out, err := c.git.Run(ctx, "diff", "--name-only", "--no-renames", "-z", string(base)+"..."+string(tip))
	return names(out), err
}

// Diff returns the start of what a branch changes, and whether there is more.
func (c *Cache) Diff(ctx context.Context, base, tip Commit, limit int64) (text string, cut bool, err error) {
	out, in := io.Pipe()
	defer func() { _ = out.Close() }() // which ends git
	go func() {
		in.CloseWithError(c.git.Pipe(ctx, nil, in, "diff", "--no-ext-diff", "--no-textconv", "--stat", "--patch", string(base)+"..."+string(tip)))
	}()
	data, err := io.ReadAll(io.LimitReader(out, limit+1))
	return string(data[:min(int64(len(data)), limit)]), int64(len(data)) > limit, err
}

// Files returns the text of those of some files that a commit has, up to a limit on each.
func (c *Cache) Files(ctx context.Context, at Commit, limit int, paths ...string) string {
	var asked, found strings.Builder
	for _, path := range paths {
		fmt.Fprintf(&asked, "%s:%s\n", at, path)
	}
	_ = c.git.Pipe(ctx, strings.NewReader(asked.String()), &found, "cat-file", "--batch=%(objectsize)")
	var texts []string
	for rest := found.String(); rest != ""; {
		var header string
		header, rest, _ = strings.Cut(rest, "\n")
		if size, err := strconv.Atoi(header); err == nil && size < len(rest) {
			texts, rest = append(texts, rest[:min(size, limit)]), rest[size+1:]
		}
	}
	return strings.Join(slices.Compact(texts), "\n")
}

// Merge returns a commit that has both a base and a tip, or else the files that are in conflict.
func (c *Cache) Merge(ctx context.Context, base, tip Commit, message string) (merged Commit, conflicts []string, err error) {
	if ahead, err := c.Contains(ctx, tip, base); ahead || err != nil {
		return tip, nil, err
	}
	out, err := c.git.Run(ctx, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", string(base), string(tip))
	if listed := names(out); gitcmd.SaysNo(err) && len(listed) > 1 {
		return "", listed[1:], nil
	} else if err != nil {
		return "", nil, err
	}
	merged, err = commit(ctx, c.git, "commit-tree", "-p", string(base), "-p", string(tip), "-m", message, names(out)[0])
	return merged, nil, err
}

// Tidy packs the cache if it has grown loose.
func (c *Cache) Tidy(ctx context.Context) error {
	return c.alone(func() error {
		return c.git.Steps(ctx, []string{"-c", "gc.auto=6700", "-c", "gc.autoDetach=false", "gc", "--auto", "--quiet", "--no-prune"})
	})
}

// Has reports whether a remote has a ref, and fetches nothing.
func (c *Cache) Has(ctx context.Context, remote, ref string) (bool, error) {
	out, err := c.git.Run(ctx, "ls-remote", "--", remote, ref)
	return out != "", err
}

package repo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"muster/internal/ledger/gitcmd"
	"muster/internal/runner/sandbox"
)

// Tree is a checkout that an agent works in.
type Tree struct {
	git gitcmd.Git
	Dir string
}

// Env is what an agent needs for git to work in a tree, with none of the user's settings or credentials.
var Env = append([]string{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1"}, gitcmd.Env...)

// OpenTree returns a tree that exists. The policy must let git read the cache.
func OpenTree(dir string, policy sandbox.Policy) *Tree {
	policy.Write = []string{dir}
	env := append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_DIR=" + filepath.Join(dir, ".git")}, Env...)
	return &Tree{gitcmd.Git{Dir: dir, Env: env, Start: policy.Start}, dir}
}

// Checkout makes a tree, on a branch at a commit, with the base as origin's.
func (c *Cache) Checkout(ctx context.Context, dir string, policy sandbox.Policy, branch string, at Commit, baseName string, base Commit) (*Tree, error) {
	// This is the whole of a repository, and writing it saves starting three processes.
	for path, text := range map[string]string{
		"HEAD": "ref: refs/heads/" + branch, "config": "[core]\n\trepositoryformatversion = 0\n\tbare = false", "objects/info/alternates": c.Objects(),
		"refs/heads/" + branch: string(at), "refs/remotes/origin/" + baseName: string(base),
	} {
		path = filepath.Join(dir, ".git", path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, err
		} else if err := os.WriteFile(path, []byte(text+"\n"), 0o600); err != nil {
			return nil, err
		}
	}
	t := OpenTree(dir, policy)
	return t, t.git.Steps(ctx, []string{"-c", "checkout.workers=0", "read-tree", "--reset", "-u", "HEAD"})
}

// Collect commits whatever has been left in a tree, and brings its head into the cache.
func (c *Cache) Collect(ctx context.Context, t *Tree, base Commit, message string) (Commit, error) {
	if err := t.addAll(ctx, t.git); err != nil {
		return "", err
	}
	if _, err := t.git.Run(ctx, "commit", "--quiet", "--no-verify", "-m", message); err != nil && !gitcmd.SaysNo(err) { // no: there is nothing to commit
		return "", err
	}
	head, err := commit(ctx, t.git, "rev-parse", "HEAD")
	if err != nil {
		return "", err
	}
	// A fetch would run git in the tree unconfined.
	pack, packer := io.Pipe()
	packed := make(chan error)
	go func() {
		err := t.git.Pipe(ctx, strings.NewReader(fmt.Sprintf("%s\n^%s\n", head, base)), packer, "pack-objects", "--quiet", "--revs", "--stdout")
		_ = packer.Close()
		packed <- err
	}()
	err = c.git.Pipe(ctx, pack, io.Discard, "unpack-objects", "-q", "--strict")
	_ = pack.Close()
	return head, errors.Join(<-packed, err)
}

// addAll stages every file. Of a repository within the tree git would keep only a link, so
// one that is not a submodule is given a tracked name, which makes it a plain directory.
func (t *Tree) addAll(ctx context.Context, g gitcmd.Git) (err error) {
	const (
		maxDepth  = 8
		emptyBlob = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
	)
	for range maxDepth {
		_, err = g.Run(ctx, "add", "--all")
		listed, listErr := g.Run(ctx, "ls-files", "--stage", "--others", "--exclude-standard", "-z")
		var plain strings.Builder
		for _, entry := range names(listed) {
			if path := t.nested(ctx, entry); path != "" {
				fmt.Fprintf(&plain, "0 %s\t%s\x00100644 %[1]s\t%[2]s/.muster\x00", emptyBlob, path)
			}
		}
		if listErr != nil || plain.Len() == 0 {
			return errors.Join(err, listErr)
		} else if err := g.Pipe(ctx, strings.NewReader(plain.String()), io.Discard, "update-index", "-z", "--index-info"); err != nil {
			return err
		}
	}
	return errors.New("its repositories are nested too deep")
}

// nested returns the path of the repository that a line of ls-files names, unless that is a submodule.
func (t *Tree) nested(ctx context.Context, entry string) string {
	path, untracked := strings.CutSuffix(entry, "/")
	if !untracked {
		if !strings.HasPrefix(entry, "160000 ") { // the mode of a link to a repository
			return ""
		}
		_, path, _ = strings.Cut(entry, "\t")
	}
	if _, err := os.Lstat(filepath.Join(t.Dir, path, ".git")); err != nil || t.submodule(ctx, path) {
		return ""
	}
	return path
}

func (t *Tree) submodule(ctx context.Context, path string) bool {
	_, err := t.git.Run(ctx, "config", "--file", ".gitmodules", "--fixed-value", "--get-regexp", `^submodule\..*\.path$`, path)
	return err == nil
}

// Plain reports whether the tree has no branch and no stash besides what its head contains.
func (t *Tree) Plain(ctx context.Context) bool {
	others, err := t.git.Run(ctx, "for-each-ref", "--no-merged=HEAD", "refs/heads", "refs/stash")
	return err == nil && others == ""
}

// Rebase puts the tree's commits on a base. If they conflict, it leaves a merge with
// that base under way instead, so that they are resolved once, and returns the files.
func (t *Tree) Rebase(ctx context.Context, base Commit) (conflicts []string, err error) {
	if _, err := t.git.Run(ctx, "rebase", "--quiet", string(base)); err == nil {
		return nil, nil
	}
	_, _ = t.git.Run(ctx, "rebase", "--abort")
	if _, err := t.git.Run(ctx, "merge", "--quiet", "--no-edit", string(base)); !gitcmd.SaysNo(err) {
		return nil, err
	}
	out, err := t.git.Run(ctx, "diff", "--name-only", "--diff-filter=U", "-z")
	return names(out), err
}

// Binary reports whether a file of the tree is not text, so that it has no markers to resolve.
func (t *Tree) Binary(path string) bool { return bytes.IndexByte(t.read(path), 0) >= 0 }

// Marked reports whether a file still has conflict markers.
func (t *Tree) Marked(path string) bool {
	text := append([]byte("\n"), t.read(path)...)
	return bytes.Contains(text, []byte("\n<<<<<<< ")) || bytes.Contains(text, []byte("\n>>>>>>> "))
}

func (t *Tree) read(path string) []byte {
	root, err := os.OpenRoot(t.Dir)
	if err != nil {
		return nil
	}
	defer func() { _ = root.Close() }()
	if info, err := root.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := root.ReadFile(path)
	return text
}

// State is a tree at one moment: its head, and all of its files that git does not ignore.
type State struct {
	Head  Commit
	Files string // a tree object
}

// State reads the tree's state, leaving its index as it is.
func (t *Tree) State(ctx context.Context) (s State, err error) {
	if s.Head, err = commit(ctx, t.git, "rev-parse", "HEAD"); err != nil {
		return s, err
	}
	index := filepath.Join(t.Dir, ".git", "muster-index")
	_ = os.Remove(index + ".lock") // of a git that was killed
	own := t.git.With("GIT_INDEX_FILE=" + index)
	if _, err = own.Run(ctx, "read-tree", "--reset", string(s.Head)); err == nil {
		err = t.addAll(ctx, own)
	}
	if err == nil {
		s.Files, err = own.Run(ctx, "write-tree")
	}
	return s, err
}

const savedRef = "refs/muster/saved"

// Bundle writes a state as a git bundle, whose one ref is a commit of the files on top of
// the head. It leaves out the history of the base, and with branches it adds the tree's others.
func (t *Tree) Bundle(ctx context.Context, s State, branches bool, to io.Writer) error {
	saved, err := commit(ctx, t.git, "commit-tree", "-p", string(s.Head), "-m", "Uncommitted work", s.Files)
	if err == nil {
		_, err = t.git.Run(ctx, "update-ref", savedRef, string(saved))
	}
	if err != nil {
		return err
	}
	args := []string{"bundle", "create", "--quiet", "-", savedRef}
	if branches {
		stashes, _ := t.git.Run(ctx, "stash", "list", "--format=%H") // of which only the newest has a ref
		for i, stash := range strings.Fields(stashes) {
			if _, err := t.git.Run(ctx, "update-ref", fmt.Sprint("refs/muster/stash/", i), stash); err != nil {
				return err
			}
		}
		args = append(args, "--branches", "--glob=refs/muster/stash/*")
	}
	return t.git.Pipe(ctx, nil, to, slices.Concat(args, []string{"--not", "--remotes=origin"})...)
}

// Restore gives a new tree the state in a bundle: the same head, with the same work left
// uncommitted. A tree that is merging gets only the files, and the merge stays under way.
func (t *Tree) Restore(ctx context.Context, bundle []byte, merging bool) error {
	path := filepath.Join(t.Dir, ".git", "muster-bundle")
	if err := os.WriteFile(path, bundle, 0o600); err != nil {
		return err
	}
	defer os.RemoveAll(path)
	saved, err := t.git.Run(ctx, "bundle", "unbundle", path)
	if err != nil {
		return err
	}
	if saved, _, _ = strings.Cut(saved, " "); merging {
		return t.git.Steps(ctx, []string{"read-tree", "--reset", "-u", saved})
	}
	return t.git.Steps(ctx, []string{"reset", "--quiet", "--hard", saved}, []string{"reset", "--quiet", "--mixed", saved + "^"})
}

package driver

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"muster/internal/runner/repo"
	"muster/internal/runner/sandbox"
)

// checkout makes the tree that the run's agent works in.
func (d *driver) checkout(ctx context.Context, branch string, at, base repo.Commit) (*repo.Tree, error) {
	return d.cache.Checkout(ctx, filepath.Join(d.dir, "repo"), d.Policy, branch, at, d.Project.Base, base)
}

// confined returns the policy and the environment of an agent or a gate. A worker's
// caches are not those of whatever checks its work, or it could plant a result there.
func (d *driver) confined(dir, caches string, writable []string) (sandbox.Policy, []string, error) {
	policy, home, temporary := d.Policy, filepath.Join(dir, "home"), filepath.Join(dir, "tmp")
	caches = filepath.Join(d.DataDir, Caches, d.Project.Name, caches)
	policy.Write = slices.Concat(writable, []string{home, temporary, caches})
	env := slices.Concat(d.Environ, repo.Env, []string{
		"TMPDIR=" + temporary, "TMP=" + temporary, "TEMP=" + temporary, "XDG_CACHE_HOME=" + caches, "npm_config_cache=" + filepath.Join(caches, "npm"),
		"GOCACHE=" + filepath.Join(caches, "go-build"), "GOMODCACHE=" + filepath.Join(caches, "go-mod"), "MUSTER_PROJECT=" + d.Project.Name,
	})
	return policy, env, errors.Join(os.MkdirAll(home, 0o700), os.MkdirAll(temporary, 0o700), os.MkdirAll(caches, 0o700))
}

// RemoveAll removes a directory that an agent has written, though parts of it are read-only, as Go's module cache is.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	if root, err := os.OpenRoot(dir); err == nil {
		_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.IsDir() {
				_ = root.Chmod(path, 0o700)
			}
			return nil
		})
		_ = root.Close()
	}
	return os.RemoveAll(dir)
}

package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"muster/internal/board"
	"muster/internal/runner/repo"
	"muster/internal/runner/sandbox"
	"muster/internal/runner/secret"
)

// driver is one run.
type driver struct {
	Job
	desk  desk
	log   *secret.Writer
	cache *repo.Cache
	dir   string // holds its checkout, and its agent's home and temporary files
	pulse pulse
	spoke bool // an agent has been started

	masking sync.Mutex // held to change Masks, or to read it from another goroutine
}

// Main is the driver process.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	d := &driver{log: &secret.Writer{To: os.Stderr}}
	if json.NewDecoder(os.Stdin).Decode(&d.Job) != nil || d.Ticket == nil {
		fmt.Fprintln(os.Stderr, "muster: the driver is started by muster up")
		return 2
	}
	d.log.Hide(d.Masks)
	defer d.log.Flush()
	d.desk, d.dir = newDesk(d.Socket, d.Token), filepath.Join(d.DataDir, Trees, d.Name)
	end, err := d.run(ctx)
	if early, ok := errors.AsType[earlyEnd](err); ok {
		end = board.Ending(early)
	} else if err != nil { // which the ticket has not caused
		_, ofRemote := errors.AsType[remoteError](err)
		end = board.Ending{Outcome: board.Faulted, Detail: err.Error(), Shared: ofRemote}
	}
	end.Detail, end.Hold = tail(d.mask(end.Detail), 1000), tail(end.Hold, 2000)
	data, _ := json.Marshal(end) // it holds only text and times
	if _, err := os.Stdout.Write(d.Masks.Mask(data)); err != nil {
		return 1
	}
	return 0
}

func (d *driver) run(ctx context.Context) (end board.Ending, err error) {
	if d.cache, err = repo.Open(ctx, filepath.Join(d.DataDir, Clones), d.Project.Repo); err != nil {
		return end, err
	}
	d.Policy.Read = []string{d.cache.Objects(), d.dir}
	if tag := os.Getenv("MUSTER_RUN"); tag != "" { // which is how macOS knows a run's processes
		d.Environ = append(d.Environ, "MUSTER_RUN="+tag)
	}
	if d.Ticket.Landing == nil && d.Work == nil {
		return d.work(ctx)
	}
	defer RemoveAll(d.dir) //nolint:errcheck // the others make nothing that is worth keeping
	if d.Ticket.Audit != nil {
		return d.review(ctx)
	} else if d.Ticket.Consult != nil {
		return d.direct(ctx)
	}
	return d.land(ctx)
}

// earlyEnd ends a run from wherever it is found to be over.
type earlyEnd board.Ending

func (e earlyEnd) Error() string { return e.Detail }

func ending(outcome board.Outcome, format string, args ...any) earlyEnd {
	return earlyEnd{Outcome: outcome, Detail: fmt.Sprintf(format, args...)}
}

// hold ends a run that needs a person. The text says what is wrong, and what is needed.
func hold(format string, args ...any) earlyEnd {
	end := ending(board.Stopped, format, args...)
	end.Hold = end.Detail
	return end
}

// remoteError is a failure to use a project's remote, which every host may have alike.
type remoteError struct{ error }

func ofRemote(what string, err error) error {
	if err == nil {
		return nil
	}
	return remoteError{fmt.Errorf("cannot %s: %w", what, err)}
}

func (d *driver) say(format string, args ...any) {
	_, _ = fmt.Fprintf(d.log, "muster: "+format+"\n", args...)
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

// mask comes before any cut, which could leave the part of a secret that no longer matches.
func (d *driver) mask(text string) string { return string(d.Masks.Mask([]byte(text))) }

func (d *driver) branch() string { return d.Ticket.Branch() }

func (d *driver) pushRemote() string {
	if d.Project.PushRepo != "" {
		return d.Project.PushRepo
	}
	return d.Project.Repo
}

// fetchBase returns the base as the remote has it now, and where some other refs are there.
func (d *driver) fetchBase(ctx context.Context, others ...string) (base repo.Commit, at []repo.Commit, err error) {
	if at, err = d.cache.Fetch(ctx, d.Project.Repo, append(others, "refs/heads/"+d.Project.Base)...); err != nil {
		return "", nil, ofRemote("fetch", err)
	} else if base = at[len(others)]; base == "" {
		return "", nil, hold("%s has no branch %s; push one, or set the project's base", d.Project.Repo, d.Project.Base)
	}
	return base, at, nil
}

// tail keeps the end of a text, as text that can be stored.
func tail(text string, limit int) string {
	if len(text) > limit {
		text = "…" + text[len(text)-limit:]
	}
	return clean(text)
}

// start keeps the start of a text, and says so if there was more.
func start(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "\n- [ ] Address the rest, which was too long to keep here; it is in the log"
	}
	return clean(text)
}

func clean(text string) string {
	return strings.TrimRight(strings.ReplaceAll(strings.ToValidUTF8(text, "?"), "\x00", "?"), " \t\r\n")
}

// Package remote serves a bare repository over loopback, with the faults of a forge.
package remote

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Remote is a running server. Its switches may be set at any time.
type Remote struct {
	URL, Dir string

	Away     atomic.Bool  // it drops every connection
	Mute     atomic.Int32 // so many pushes are applied, and their answers lost
	Busy     atomic.Int32 // so many pushes are told to come back in a second
	Careless atomic.Bool  // it applies a push whatever that expects of the ref
	Delay    atomic.Int64 // added to each push
	Fetches  atomic.Int64
	Raced    atomic.Int64 // pushes that expected the same of the ref as the one before

	server *httptest.Server
	git    http.Handler
	mu     sync.Mutex
	pushes []time.Time
	last   string // what the last push expected
}

// Serve serves the bare repository in a directory, making it if need be.
func Serve(ctx context.Context, dir string) (*Remote, error) {
	if err := exec.CommandContext(ctx, "git", "init", "--quiet", "--bare", dir).Run(); err != nil {
		return nil, err
	}
	r := &Remote{Dir: dir, git: Backend(filepath.Dir(dir))}
	r.server = httptest.NewServer(r)
	r.URL = r.server.URL + "/" + filepath.Base(dir)
	return r, nil
}

// Backend lets anyone fetch from and push to the repositories in a directory.
func Backend(root string) *cgi.Handler {
	git, _ := exec.LookPath("git") // without it, every request fails
	return &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=anyone"}}
}

// Close stops the server.
func (r *Remote) Close() {
	r.server.CloseClientConnections()
	r.server.Close()
}

// Pushes returns when each push came.
func (r *Remote) Pushes() []time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.pushes)
}

var command = regexp.MustCompile(`([0-9a-f]{40}) [0-9a-f]{40} (refs/[^\x00]+)`)

func (r *Remote) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil || r.Away.Load() {
		panic(http.ErrAbortHandler)
	} else if request.URL.Query().Get("service") == "git-upload-pack" {
		r.Fetches.Add(1)
	}
	// CGI takes no body in chunks.
	request.Body, request.ContentLength, request.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	asked := command.FindSubmatch(body)
	if asked == nil || !strings.HasSuffix(request.URL.Path, "/git-receive-pack") {
		r.git.ServeHTTP(w, request)
		return
	} else if take(&r.Busy) {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	r.mu.Lock()
	if r.last == string(asked[1]) {
		r.Raced.Add(1)
	}
	r.pushes, r.last = append(r.pushes, time.Now()), string(asked[1])
	r.mu.Unlock()
	if time.Sleep(time.Duration(r.Delay.Load())); r.Careless.Load() {
		at, _ := exec.CommandContext(request.Context(), "git", "-C", r.Dir, "for-each-ref", "--format=%(objectname)", string(asked[2])).Output()
		copy(asked[1], at)
	}
	if take(&r.Mute) {
		r.git.ServeHTTP(httptest.NewRecorder(), request)
		panic(http.ErrAbortHandler)
	}
	r.git.ServeHTTP(w, request)
}

func take(left *atomic.Int32) bool {
	n := left.Load()
	return n > 0 && left.CompareAndSwap(n, n-1)
}

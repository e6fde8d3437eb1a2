// Package git keeps the ledger in one ref of a git remote, outside its branches.
//
// Each commit of the ledger is a git commit that holds one encrypted frame, pushed on condition that the ref has
// not moved. Now and then a frame lists every record and has no parent, which keeps the history bounded.
package git

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"filippo.io/age"

	"muster/internal/ledger"
	"muster/internal/ledger/gitcmd"
)

// Ref is the ledger's place on the remote.
const Ref = "refs/muster/ledger"

// Config describes one host's use of a remote.
type Config struct {
	Dir       string // for this host's copy
	Remote    string
	Edition   ledger.Edition
	Key       string // from [NewKey]
	PerMinute int    // how many pushes the whole fleet may make; 0 for any number
	Log       *slog.Logger
}

// Ledger is safe for concurrent use.
type Ledger struct {
	config  Config
	key     *age.X25519Identity
	git     gitcmd.Git
	wanted  chan struct{} // someone waits for a look
	pushing chan struct{} // held by the one commit that is on its way
	stop    context.CancelFunc
	done    sync.WaitGroup

	adopting sync.Mutex  // held to extend the history
	untidy   atomic.Bool // the copy has a history that the remote has dropped

	mu              sync.Mutex
	history         history
	pace            pace
	asked, answered int   // looks
	fault           error // why the last look failed
	fatal           error
	changed         chan struct{}
}

var _ ledger.Site = (*Ledger)(nil)

// NewKey returns a key for a fleet. Its public half is as secret as the rest, so only the fleet can write a frame.
func NewKey() (string, error) {
	key, err := age.GenerateX25519Identity() //nolint:staticcheck // a quantum attack needs the public half
	if err != nil {
		return "", err
	}
	return key.String(), nil
}

// Open loads this host's copy, and asks nothing of the remote yet.
func Open(ctx context.Context, c Config) (*Ledger, error) {
	key, err := age.ParseX25519Identity(c.Key)
	if err != nil {
		return nil, fmt.Errorf("the ledger's key: %w", err)
	}
	l := &Ledger{
		config: c, key: key, git: gitcmd.Bare(c.Dir), pace: newPace(c.PerMinute),
		wanted: make(chan struct{}, 1), pushing: make(chan struct{}, 1), changed: make(chan struct{}),
	}
	l.git.Start = startApart
	if err := l.recall(ctx); err != nil && ctx.Err() == nil {
		c.Log.Warn("this host's copy of the ledger is damaged, and will be fetched again", "cause", err)
		if err := cmp.Or(os.RemoveAll(c.Dir), l.recall(ctx)); err != nil {
			return nil, err
		}
	}
	looking, stop := context.WithCancel(context.WithoutCancel(ctx))
	l.stop = stop
	l.done.Go(func() { l.keepLooking(looking) })
	return l, nil
}

// startApart keeps ssh from asking at the daemon's terminal, and ends git's helpers with it.
func startApart(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	return cmd.Start()
}

// recall takes up the history that this host has seen, against which a rewind is told.
func (l *Ledger) recall(ctx context.Context) error {
	if err := os.MkdirAll(l.config.Dir, 0o700); err != nil {
		return err
	}
	l.git.Unlock("refs")
	_ = os.Remove(filepath.Join(l.config.Dir, "config.lock"))
	if _, err := l.git.Run(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	seen, err := l.resolve(ctx, seenRef)
	if seen == "" {
		return err
	}
	return l.adopt(ctx, seen, "", false)
}

// Close implements [ledger.Site].
func (l *Ledger) Close() {
	l.stop()
	l.done.Wait()
}

func (l *Ledger) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	close(l.changed)
	l.changed = make(chan struct{})
}

// await waits until ready, which is called under the lock, returns true.
func (l *Ledger) await(ctx context.Context, ready func() bool) error {
	for {
		l.mu.Lock()
		fatal, fault, changed := l.fatal, l.fault, l.changed
		done := fatal != nil || ready()
		l.mu.Unlock()
		if done {
			return fatal
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("no answer from %s: %w", l.config.Remote, cmp.Or(fault, ctx.Err()))
		}
	}
}

func (l *Ledger) head() link {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.history.head()
}

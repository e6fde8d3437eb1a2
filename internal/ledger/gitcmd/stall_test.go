package gitcmd

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// repository returns one that has a commit on main.
func repository(t *testing.T) Git {
	t.Helper()
	g := Bare(t.TempDir()).With("no_proxy=*")
	_, err := g.Run(t.Context(), "init", "--quiet", "--bare")
	commit, _ := g.Run(t.Context(), "commit-tree", "-m", "First", "4b825dc642cb6eb9a060e54bf8d69288fbee4904")
	if err != nil || g.Steps(t.Context(), []string{"update-ref", "refs/heads/main", commit}) != nil {
		t.Fatalf("no repository: %v", err)
	}
	return g
}

func TestASilentRemoteIsGivenUpOverEveryTransport(t *testing.T) {
	t.Parallel()
	mute, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0") // the kernel accepts, and nothing answers
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = mute.Close() })
	g := repository(t).With("GIT_SSH_VARIANT=ssh", "GIT_SSH_COMMAND=cat 4>&1 >/dev/null; :")
	g.Patience = 200 * time.Millisecond
	for _, scheme := range []string{"git", "http", "ssh"} {
		for command := range talkers {
			t.Run(command+" over "+scheme, func(t *testing.T) {
				t.Parallel()
				_, err := g.Run(t.Context(), command, "--", scheme+"://"+mute.Addr().String()+"/shop.git", "main")
				if err == nil || !strings.Contains(err.Error(), "has been silent for 200ms") {
					t.Errorf("got %v", err)
				}
			})
		}
	}
}

func TestARemoteThatIsOnlySlowIsWaitedFor(t *testing.T) {
	t.Parallel()
	g, remote := repository(t), repository(t)
	g.Patience = 3 * time.Second
	hook := "#!/bin/sh\nsleep 4; echo no pushes today; exit 1"
	if err := os.WriteFile(filepath.Join(remote.Dir, "hooks", "pre-receive"), []byte(hook), 0o700); err != nil {
		t.Fatal(err)
	}
	_, err := g.Run(t.Context(), "push", "--receive-pack=git -c receive.keepAlive=1 receive-pack", "--", remote.Dir, "main:other")
	if err == nil || !strings.HasPrefix(err.Error(), "git push: remote: no pushes today") {
		t.Errorf("got %v", err)
	}
}

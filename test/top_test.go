package test

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"muster/internal/board"
)

// terminal is a command in a real terminal of 100 by 30.
type terminal struct {
	f      *fleet
	socket string
}

func (h *host) terminal(args ...string) terminal {
	h.f.Helper()
	t := terminal{h.f, filepath.Join(h.f.dir, "tmux")}
	h.f.run("", append([]string{"tmux", "-u", "-S", t.socket, "-f", "/dev/null", "new-session", "-d", "-x", "100", "-y", "30", binary, "--data-dir", h.Dir}, args...)...)
	h.f.Cleanup(func() { _ = exec.CommandContext(context.Background(), "tmux", "-S", t.socket, "kill-server").Run() })
	return t
}

func (t terminal) screen() (string, error) {
	out, err := exec.CommandContext(t.f.Context(), "tmux", "-u", "-S", t.socket, "capture-pane", "-p").Output()
	return string(out), err
}

// press sends some keys, and waits for the screen to show a text.
func (t terminal) press(then string, keys ...string) {
	t.f.Helper()
	t.f.run("", append([]string{"tmux", "-S", t.socket, "send-keys"}, keys...)...)
	var screen string
	defer func() {
		if !strings.Contains(screen, then) {
			t.f.Logf("the screen is:\n%s", screen)
		}
	}()
	t.f.eventually("the screen to show "+then, func() bool {
		screen, _ = t.screen()
		return strings.Contains(screen, then)
	})
}

func TestTopShowsTheFleetAndDealsWithIt(t *testing.T) {
	if !isolated(t, "tmux") {
		return
	}
	f := emptyFleet(t)
	a := f.join("a")
	asked := a.add(board.Draft{})
	a.says("claim "+asked, 0)
	a.says("move "+asked+" awaiting --code E1 --reason Which\x1b[2Jone?", 0)
	a.says("top", 0, "Waiting on you: 1 of 1 host up", "NEEDS YOU", `Which\x1b[2Jone?`, "BOARD", "FLEET")

	top := a.terminal("top")
	top.press("1 needs you")
	top.press("Answer T-1:", "j", "Enter")
	top.press("nothing needs you", "the first", "Enter")
	top.press("a command", "n")
	top.press("Title:", "2")
	top.press("Command:", "Nap", "Enter")
	top.press("runs 1/2", "sleep 600", "Enter")
	top.press("1 in_progress, of those that match", "/", "nap host:a", "Enter")
	top.press("1 Retry  2 Block  3 Cancel", "j", "Enter")
	top.press("Cancel T-2", "3")
	top.press("T-2 is canceled", "Enter")
	top.press("1 Drain", "j", "Enter")
	top.press("draining", "1")
	top.press("Pause the fleet", "p")
	top.press("● Paused", "Enter")
	top.press("is not one of", "/", " status:running", "Enter")
	top.press("q quit", "Escape")
	if got := a.ticket(asked); got.Answer != "the first" || !a.status().Paused {
		t.Errorf("the fleet is not as the screen says: %+v", got)
	}
	a.Stop(syscall.SIGTERM)
	top.press("This is stale")
	a.restart()
	top.press("● Paused")
	f.run("", "tmux", "-S", top.socket, "send-keys", "q")
	f.eventually("it to end", func() bool { _, err := top.screen(); return err != nil })
}

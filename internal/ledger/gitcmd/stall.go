package gitcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"sync/atomic"
	"time"
)

// A connection can die without a word, as when a host changes its address, and over SSH or
// git:// nothing then ends the wait. So a git that talks to a remote must show signs of life.

// talkers are the commands that do, with the flag that has each report its own work.
var talkers = map[string][]string{"fetch": {"--progress"}, "push": {"--progress"}, "ls-remote": nil}

// progress matches the lines that the flag adds.
var progress = regexp.MustCompile(`(?m)^.*(: +\d+% \(|, done\.|Total \d+ \(|Delta compression).*$`)

// pulse notes that something was written to it.
type pulse struct{ beat atomic.Bool }

func (p *pulse) Write(data []byte) (int, error) {
	p.beat.Store(true)
	return len(data), nil
}

// talk runs a command, and gives it up once it has neither worked nor heard from its remote for g.Patience.
func (g Git) talk(cmd *exec.Cmd, giveUp context.CancelCauseFunc) error {
	heard, trace, err := os.Pipe()
	if err != nil {
		return err
	}
	defer heard.Close()
	defer trace.Close()
	var p pulse
	cmd.Args = slices.DeleteFunc(cmd.Args, func(arg string) bool { return arg == "--quiet" }) // which would hide a long resolving of deltas
	cmd.Args = slices.Insert(cmd.Args, len(settings)+2, talkers[cmd.Args[len(settings)+1]]...)
	cmd.Env, cmd.ExtraFiles = append(cmd.Env, "GIT_TRACE_PACKET=3", "GIT_TRACE_PACKFILE=3"), []*os.File{trace}
	cmd.Stderr = io.MultiWriter(cmd.Stderr, &p)
	go func() { _, _ = io.Copy(&p, heard) }()
	ended := make(chan error)
	go func() { ended <- g.run(cmd) }()
	const looks = 10 // counted, so that the time for which a run is frozen is not
	for silent := 0; ; {
		select {
		case err := <-ended:
			return err
		case <-time.After(g.Patience / looks):
		}
		if silent++; p.beat.Swap(false) {
			silent = 0
		} else if silent == looks {
			giveUp(fmt.Errorf("%w for %v", errSilent, g.Patience))
		}
	}
}

var errSilent = errors.New("the remote has been silent")

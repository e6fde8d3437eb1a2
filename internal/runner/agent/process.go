package agent

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

var errNoStart = errors.New("it could not be started")

// command returns a process in a group of its own, which is asked to stop when ctx ends.
func (t Turn) command(ctx context.Context, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = t.Dir, slices.Concat(env, t.Environ), t.Log, 2*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	return cmd
}

// during starts a process, confined, and waits for it once use has returned.
func (t Turn) during(cmd *exec.Cmd, use func()) error {
	if err := t.Policy.Start(cmd); err != nil {
		return fmt.Errorf("%w: %w", errNoStart, err)
	}
	use()
	defer syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) //nolint:errcheck // the keeper finds what has left the group
	if err := cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil
}

// maxLine bounds one event of a stream. A longer one, such as a whole file, is passed over.
const maxLine = 16 << 20

// stream runs a process that takes the prompt on standard input and prints an event a line. It returns the start of its standard error.
func stream[Event any](t Turn, cmd *exec.Cmd, take func(Event)) (complaint string, err error) {
	errs := &head{room: 4 << 10}
	out, in := io.Pipe()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(t.Prompt), in, io.MultiWriter(t.Log, errs)
	var reading sync.WaitGroup
	reading.Go(func() { readEvents(out, take) })
	err = t.during(cmd, func() {})
	_ = in.Close()
	reading.Wait()
	return string(errs.kept), err
}

// readEvents reads a stream to its end, and passes over the lines that are not JSON.
func readEvents[Event any](out io.Reader, take func(Event)) {
	for lines, line := bufio.NewReader(out), []byte(nil); ; {
		part, more, err := lines.ReadLine()
		if err != nil && len(line) == 0 {
			return
		} else if len(line) < maxLine {
			line = append(line, part...)
		}
		if !more {
			var event Event
			// A field of another type, in an event of a later version, spoils only that field.
			if err := json.Unmarshal(line, &event); err == nil || errors.As(err, new(*json.UnmarshalTypeError)) {
				take(event)
			}
			line = line[:0]
		}
	}
}

// head keeps the start of what is written to it.
type head struct {
	kept []byte
	room int
}

func (h *head) Write(p []byte) (int, error) {
	h.kept = append(h.kept, p[:min(len(p), h.room-len(h.kept))]...)
	return len(p), nil
}

// Package agent gives a coding agent one turn, whatever its kind, and says how that went.
package agent

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/runner/sandbox"
)

// Turn is one prompt, and all that an agent needs to answer it.
type Turn struct {
	project.Agent
	Prompt  string
	Dir     string // the checkout
	Home    string // for what the agent keeps of its conversations
	Environ []string
	Policy  sandbox.Policy
	Board   []string // the command that serves the board over MCP
	Budget  float64  // in dollars
	Session Session  // to resume, if it has an id

	Log      io.Writer
	Mask     func(string) string // for what is cut short on its way to the log
	Progress func()              // called at each sign of progress, which a retry is not
	Began    func(Session)       // called once the conversation has an id
}

// Session is a conversation, with what it has used so far. Agents report totals, not what a turn adds.
type Session struct {
	ID     string  `json:"id"`
	Input  int64   `json:"input"`
	Output int64   `json:"output"`
	Cost   float64 `json:"cost"`
}

// No conversation uses more than this. Larger figures would overflow the fleet's totals.
const (
	mostTokens  = 1e12
	mostDollars = 1e6
)

// tokens adds up counts that an agent reports. One that cannot be true counts for nothing.
func tokens(counts ...int64) (sum int64) {
	for _, n := range counts {
		if n > 0 && n <= mostTokens-sum {
			sum += n
		}
	}
	return sum
}

// dollars is the same for a cost.
func dollars(cost float64) float64 {
	if cost > 0 && cost <= mostDollars {
		return cost
	}
	return 0
}

// Trouble says what kept a turn from its end.
type Trouble string

// The troubles. Only the first is the ticket's.
const (
	Failed      Trouble = "failed"
	Limited     Trouble = "limited" // the account is at a limit
	LoggedOut   Trouble = "logged out"
	Unavailable Trouble = "unavailable" // the agent or its service
	OverBudget  Trouble = "over budget"
	forgotten   Trouble = "forgotten" // there is no such conversation
)

// Outcome is how a turn went.
type Outcome struct {
	Text    string // its last message
	Model   string // if it said which
	Session Session
	Usage   board.Usage // with no count of runs
	Costed  bool        // the cost is known
	Trouble Trouble
	Detail  string
	Until   time.Time // when a limit resets
}

// kind is one way to speak to an agent.
type kind interface {
	// talk runs the turn. It fills in the outcome as it goes, so that one cut short still has what was learnt.
	talk(ctx context.Context, t Turn, o *Outcome) error
}

var kinds = map[project.Kind]kind{project.Claude: claude{}, project.Codex: codex{}, project.ACP: acpAgent{}, project.Command: command{}}

// Secrets lists the variables that an agent needs, and those that its kind can use if they are set.
func Secrets(a project.Agent) (needed, optional []string) {
	return a.Secrets, map[project.Kind][]string{
		project.Claude: {"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}, project.Codex: {"CODEX_API_KEY", "OPENAI_API_KEY"},
	}[a.Kind]
}

// Run gives an agent its turn. A conversation that cannot be found is begun again.
func Run(ctx context.Context, t Turn) Outcome {
	o := Outcome{Session: t.Session}
	if err := kinds[t.Kind].talk(ctx, t, &o); o.Trouble == "" && err != nil {
		o.Trouble, o.Detail = Failed, err.Error()
		if errors.Is(err, errNoStart) {
			o.Trouble = Unavailable
		}
	}
	if o.Trouble == forgotten && t.Session.ID != "" {
		t.say("its conversation is lost, so it starts a new one")
		t.Session = Session{}
		return Run(ctx, t)
	}
	o.Usage = board.Usage{Input: tokens(o.Session.Input - t.Session.Input), Output: tokens(o.Session.Output - t.Session.Output), Measured: dollars(o.Session.Cost - t.Session.Cost)}
	if !o.Costed && t.Price != nil && o.Usage.Input+o.Usage.Output > 0 {
		o.Usage.Estimated, o.Costed = (float64(o.Usage.Input)*t.Price.Input+float64(o.Usage.Output)*t.Price.Output)/1e6, true
	}
	return o
}

func (t Turn) say(format string, args ...any) { _, _ = fmt.Fprintf(t.Log, format+"\n", args...) }

// tool logs a tool's call or its result, in a line.
func (t Turn) tool(mark, text string) {
	t.Progress()
	t.say("  %s %.300s", mark, strings.Join(strings.Fields(t.Mask(text)), " "))
}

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
	read := make(chan struct{})
	go func() {
		defer close(read)
		readEvents(out, take)
	}()
	err = t.during(cmd, func() {})
	_ = in.Close()
	<-read
	return errs.String(), err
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
	bytes.Buffer
	room int
}

func (h *head) Write(p []byte) (int, error) {
	_, _ = h.Buffer.Write(p[:min(len(p), h.room-h.Len())])
	return len(p), nil
}

// borrow gives an agent a directory of its own, with the user's login and settings linked in. So it can
// renew the login, but can plant nothing that the user's own sessions would later run.
func (t *Turn) borrow(name, variable, login string, settings ...string) (env string) {
	own, users := filepath.Join(t.Home, name), cmp.Or(os.Getenv(variable), sandbox.Expand("~/."+name))
	if root, err := os.OpenRoot(t.Home); err == nil {
		defer func() { _ = root.Close() }()
		_ = root.Mkdir(name, 0o700)
		for _, file := range append(settings, login) {
			if _, err := os.Stat(filepath.Join(users, file)); err == nil {
				_ = root.Symlink(filepath.Join(users, file), filepath.Join(name, file))
			}
		}
	}
	t.Policy.Hidden = slices.DeleteFunc(slices.Clone(t.Policy.Hidden), func(path string) bool { return path == "~/."+name+"/"+login })
	t.Policy.Write = append(slices.Clone(t.Policy.Write), filepath.Join(users, login))
	return variable + "=" + own
}

// command is an agent that is any program: the prompt goes in, and its output is its answer.
type command struct{}

func (command) talk(ctx context.Context, t Turn, o *Outcome) error {
	out, log := &head{room: 64 << 10}, noting{t}
	cmd := t.command(ctx, nil, "/bin/sh", "-c", t.Command)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(t.Prompt), io.MultiWriter(log, out), log
	err := t.during(cmd, func() {})
	o.Text = out.String()
	return err
}

// noting takes any output for progress.
type noting struct{ Turn }

func (n noting) Write(p []byte) (int, error) {
	n.Progress()
	return n.Log.Write(p)
}

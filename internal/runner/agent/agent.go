// Package agent gives a coding agent one turn, whatever its kind, and says how that went.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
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

// kind is all that differs between kinds of agent.
type kind struct {
	// talk runs the turn. It fills in the outcome as it goes, so that one cut short still has what was learnt.
	talk func(ctx context.Context, t Turn, o *Outcome) error

	keys         []string // variables that it can log in with
	keysSuffice  bool     // any of them is a login, though status does not count it
	status       []string // a command that exits 0 if it is logged in
	statusRemedy string
}

var kinds = map[project.Kind]kind{
	project.Claude:  claude,
	project.Codex:   codex,
	project.ACP:     {talk: talkToACP},
	project.Command: {talk: talkToCommand},
}

// Secrets lists the variables that an agent needs, and those that its kind can use if they are set.
func Secrets(a project.Agent) (needed, optional []string) { return a.Secrets, kinds[a.Kind].keys }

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

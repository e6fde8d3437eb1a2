package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/runner/agent"
	"muster/internal/runner/repo"
)

// spoken is a turn that came to its end.
type spoken struct {
	text  string
	Reply      // as things stood after it
	news  bool // comments came meanwhile
}

// declared returns the report that the agent has delivered, if it has.
func (s spoken) declared() *board.Report {
	if s.Ticket.Declares() {
		return s.Ticket.Stop.Report
	}
	return nil
}

// agent returns who does the run: the ticket's own command, or else the agent that its claim named.
func (d *driver) agent() (name string, a project.Agent, found bool) {
	if d.Ticket.Run != "" {
		return "command", project.Agent{Kind: project.Command, Command: d.Ticket.Run}, true
	}
	name = d.Ticket.LastRun().Agent
	a, found = d.Project.Agents[name]
	return name, a, found
}

// agentRan is the evidence for a report that Muster infers.
func (d *driver) agentRan() board.Anchor {
	_, a, _ := d.agent()
	return board.Anchor{Kind: "command", Cmd: cmp.Or(a.Command, string(a.Kind)), ExitCode: new(0)}
}

// turn gives the run's agent one phase. It is counted before it starts, and paid for however it ends.
func (d *driver) turn(ctx context.Context, tree *repo.Tree, brief project.Brief, progress *board.Progress) (spoken, error) {
	name, a, found := d.agent()
	if !found {
		return spoken{}, ending(board.Stopped, "its project no longer has the agent %s", name)
	}
	begin := Request{Progress: progress, Begin: d.Ticket.Run == "", Model: cmp.Or(a.Model, string(a.Kind))}
	begin.Needed, begin.Optional = agent.Secrets(a)
	retried := false
	for {
		before, err := d.desk.update(ctx, begin)
		switch {
		case err != nil:
			return spoken{}, err
		case before.Hold != "":
			return spoken{}, hold("%s", before.Hold)
		case before.Wait != "":
			return spoken{}, ending(board.Stopped, "%s", before.Wait)
		}
		t, err := d.prepare(a, name, tree, brief, before)
		if err != nil {
			return spoken{}, err
		}
		d.say("%s, by %s", brief.Phase, name)
		d.spoke = true
		o := d.watch(ctx, t)
		t.Began(o.Session)
		o.Text, o.Detail = d.mask(o.Text), d.mask(o.Detail)
		after, err := d.desk.update(context.WithoutCancel(ctx), Request{Usage: bill(o, begin.Begin), Model: o.Model, Needed: begin.Needed, Optional: begin.Optional})
		if err = errors.Join(err, ctx.Err()); err != nil {
			return spoken{}, err
		} else if o.Trouble == agent.LoggedOut && !retried && !maps.Equal(before.Secrets, after.Secrets) {
			retried = true
			d.say("its secrets have changed since it started, so it tries again")
			continue
		}
		s := spoken{text: o.Text, Reply: after, news: !slices.Equal(before.Comments, after.Comments)}
		switch question := after.Ticket.OwnQuestion(); { // if it has said how the phase ends, that stands whatever became of it then
		case after.Ticket.Declares():
			return s, nil
		case after.Ticket.Stop != nil:
			return s, ending(board.Stopped, "it has been moved")
		case question != "" && question != before.Ticket.OwnQuestion() && d.Work == nil:
			return s, hold("its agent asks: %s", question)
		}
		return s, trouble(o, name, a)
	}
}

// bill corrects what was charged as the turn began: one run, at an unknown cost.
func bill(o agent.Outcome, counted bool) board.Usage {
	u := o.Usage
	turnedAway := o.Trouble == agent.Limited || o.Trouble == agent.LoggedOut || o.Trouble == agent.Unavailable
	switch {
	case !counted:
		return board.Usage{}
	case turnedAway && u.Input+u.Output == 0: // it never had its turn
		u.Runs, u.Unknown = -1, -1
	case o.Costed:
		u.Unknown = -1
	}
	return u
}

func trouble(o agent.Outcome, name string, a project.Agent) error {
	end := ending(board.Failed, "%s: %s", name, o.Detail)
	switch o.Trouble {
	case "":
		return nil
	case agent.Limited:
		until := time.Now().Add(max(time.Minute, time.Until(o.Until))) // a reset in the past would have it tried in a spin
		end.Outcome, end.Parked = board.Stopped, &board.Parking{Account: a.Account, Until: until, Reason: tail(o.Detail, 300)}
	case agent.OverBudget: // the next turn is refused, and says why
		end.Outcome = board.Stopped
	case agent.LoggedOut:
		end = ending(board.Faulted, "%s is logged out (%s); log %s in as the daemon's user, or set its key with muster secret set", name, tail(o.Detail, 300), a.Kind)
		end.Sidelines = true
	case agent.Unavailable:
		end.Outcome = board.Faulted
	default:
	}
	return end
}

func (d *driver) prepare(a project.Agent, name string, tree *repo.Tree, brief project.Brief, now Reply) (t agent.Turn, err error) {
	self, err := os.Executable()
	if err != nil {
		return t, err
	}
	t = agent.Turn{Agent: a, Dir: tree.Dir, Home: filepath.Join(d.dir, "home"), Board: []string{self, "mcp"}, Budget: now.Budget, Log: d.log, Mask: d.mask, Progress: d.pulse.beat}
	writable, caches := slices.Clone(a.Writable), "work"
	if brief.Phase.Edits() {
		writable = append(writable, tree.Dir)
	} else if brief.Phase == project.Review {
		caches = "review"
	}
	if t.Policy, t.Environ, err = d.confined(d.dir, caches, writable); err != nil {
		return t, err
	}
	t.Environ = append(t.Environ, "MUSTER_PHASE="+string(brief.Phase))
	for _, variables := range []map[string]string{a.Env, now.Secrets} {
		for name, value := range variables {
			t.Environ = append(t.Environ, name+"="+value)
		}
	}
	d.hide(slices.Collect(maps.Values(now.Secrets)))
	t.Session, t.Began = session(t.Home, fmt.Sprintf("%x.%s.session", name, brief.Phase))
	brief.Comments, brief.Answer, brief.Plain, brief.Gate, brief.Base = now.Comments, now.Ticket.Answer, a.Kind == project.Command, d.Project.Gate, d.Project.Base
	if t.Prompt, err = d.Project.Prompt(brief); err != nil {
		return t, hold("the project's prompt for %s cannot be written: %v", brief.Phase, err)
	}
	return t, nil
}

// session returns the conversation that an agent's home remembers, and a function that remembers another.
// The agent can write there, so nothing is read or written through a link that leads out.
func session(home, file string) (s agent.Session, remember func(agent.Session)) {
	within := func(use func(*os.Root)) {
		if root, err := os.OpenRoot(home); err == nil {
			use(root)
			_ = root.Close()
		}
	}
	within(func(root *os.Root) {
		data, _ := root.ReadFile(file)
		_ = json.Unmarshal(data, &s) // one that is lost is begun again
	})
	return s, func(s agent.Session) {
		if data, _ := json.Marshal(s); s.ID != "" {
			within(func(root *os.Root) { _ = root.WriteFile(file, data, 0o600) })
		}
	}
}

// brief tells an agent of a ticket. The repository's instructions are the base's, so that a branch cannot write its reviewer's.
func (d *driver) brief(ctx context.Context, t *board.Ticket, base repo.Commit) project.Brief {
	b := project.Brief{Key: d.Ticket.Key.String(), Title: t.Title, Body: t.Body, Round: int(t.Round), Baseline: t.Accept, Findings: t.Findings}
	if t.Progress != nil {
		b.Documents = t.Progress.Documents
	}
	if runs := d.Ticket.Runs; len(runs) > 1 && runs[len(runs)-2].Outcome == board.Failed {
		b.Failure = runs[len(runs)-2].Detail
	}
	b.Instructions = clean(d.cache.Files(ctx, base, maxInstructions, "AGENTS.md", "CLAUDE.md"))
	return b
}

const maxInstructions = 64 << 10

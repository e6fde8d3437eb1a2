package board

import (
	"fmt"
	"path"
	"strings"
	"time"
)

// Limits on one ticket.
const (
	maxTitle       = 500      // characters
	maxLine        = 1024     // bytes in a directory or an idempotency key
	maxText        = 64 << 10 // bytes in the command, the body, the baseline or the environment
	maxList        = 100      // entries in any other list
	maxBaseline    = 200      // items, with room for what rejections add
	maxTimeout     = 30 * 24 * time.Hour
	defaultTimeout = 4 * time.Hour
)

// Spec is the part of a ticket that its author wrote.
type Spec struct {
	Title    string            `json:"title"`
	Body     string            `json:"body,omitempty"`
	Run      string            `json:"run,omitempty"`
	Project  string            `json:"project,omitempty"`
	Assignee Actor             `json:"assignee,omitempty"`
	Mode     Mode              `json:"mode"`
	Review   string            `json:"review,omitempty"` // the reviewer's command
	Reviewer Actor             `json:"reviewer,omitempty"`
	Accept   []string          `json:"accept,omitempty"`
	Priority Priority          `json:"priority"`
	Needs    []string          `json:"needs,omitempty"`   // sorted
	After    []Key             `json:"after,omitempty"`   // sorted
	Related  []Key             `json:"related,omitempty"` // sorted, and kept at both ends
	Parent   Key               `json:"parent,omitempty"`
	Timeout  time.Duration     `json:"timeout"`
	Dir      string            `json:"dir,omitempty"`
	Env      map[string]string `json:"env,omitempty"`

	IdempotencyKey string `json:"idempotency_key,omitempty"`
}

// Draft is a request for a ticket, as someone typed it.
type Draft struct {
	Title          string            `json:"title" doc:"One line, of up to 500 characters."`
	Run            string            `json:"run,omitempty" doc:"A command for sh -c. Exit 0 delivers the ticket. Only the operator may set it."`
	Project        string            `json:"project,omitempty" doc:"The project whose agents are to work it."`
	Review         string            `json:"review,omitempty" doc:"The reviewer's command. The first line that it prints is the verdict. Only the operator may set it."`
	Reviewer       string            `json:"reviewer,omitempty" doc:"The person or agent who is to review it, in place of a command."`
	Assign         string            `json:"assign,omitempty" doc:"The person or agent who is to claim it, as in ada, person:ada or agent:bot."`
	Mode           string            `json:"mode,omitempty" doc:"What closes it: off, auto or human. The default is auto if it has a project or a reviewer, and else off."`
	Body           string            `json:"body,omitempty"`
	Accept         []string          `json:"accept,omitempty" doc:"The acceptance baseline."`
	Priority       string            `json:"priority,omitempty" doc:"urgent, high, medium (the default) or low."`
	Needs          []string          `json:"needs,omitempty" doc:"Labels that the host must have."`
	After          []string          `json:"after,omitempty" doc:"Keys of tickets that must be done first."`
	Related        []string          `json:"related,omitempty" doc:"Keys of tickets that it is related to."`
	Parent         string            `json:"parent,omitempty" doc:"The key of its epic."`
	Epic           bool              `json:"epic,omitempty" doc:"It holds other tickets, and is never claimed."`
	Backlog        bool              `json:"backlog,omitempty" doc:"It is not released for work yet."`
	Status         string            `json:"status,omitempty" doc:"Where it starts: backlog, todo (the default), blocked or canceled."`
	Reason         string            `json:"reason,omitempty" doc:"Why it starts blocked."`
	Timeout        string            `json:"timeout,omitempty" doc:"The limit on one run, such as 90s or 2h. The default is 4h."`
	Dir            string            `json:"dir,omitempty" doc:"An absolute path to run in. The default is a fresh directory."`
	Env            map[string]string `json:"env,omitempty"`
	IdempotencyKey string            `json:"idempotency_key,omitempty" doc:"A later request with the same key returns the first one's ticket."`
}

// Ticket checks the draft. It returns a ticket with no identity yet, and all that is wrong with it.
func (d Draft) Ticket() (*Ticket, []Problem) {
	var p problems
	t := &Ticket{Kind: Task, Title: p.title(d.Title), Body: d.Body, Run: d.Run, Review: d.Review, Dir: d.Dir, IdempotencyKey: d.IdempotencyKey}
	p.command("run", d.Run)
	p.command("review", d.Review)
	p.text("body", d.Body, maxText)
	for _, item := range d.Accept {
		t.Accept = append(t.Accept, strings.TrimSpace(item))
	}
	p.baseline(t.Accept)
	t.Assignee, t.Reviewer = parseOne(&p, "assign", d.Assign, ParseAssignee), parseOne(&p, "reviewer", d.Reviewer, ParseAssignee)
	t.Project = strings.ToLower(strings.TrimSpace(d.Project))
	p.text("project", t.Project, maxLine)
	t.Mode = Off
	if t.Project != "" || t.Review != "" || t.Reviewer != "" {
		t.Mode = Auto
	}
	t.Mode = choice(&p, "mode", d.Mode, Modes, t.Mode)
	t.Priority = choice(&p, "priority", d.Priority, Priorities, "medium")
	t.Needs = parseSet(&p, "needs", d.Needs, ParseLabel)
	t.After, t.Related = parseSet(&p, "after", d.After, ParseKey), parseSet(&p, "related", d.Related, ParseKey)
	t.Parent = parseOne(&p, "parent", d.Parent, ParseKey)
	t.Timeout = p.timeout(d.Timeout)
	p.text("dir", d.Dir, maxLine)
	if d.Dir != "" && !path.IsAbs(d.Dir) {
		p.add("dir", fmt.Sprintf("%.70q is not an absolute path, so it means nothing on another host", d.Dir))
	}
	p.env(d.Env)
	if len(d.Env) > 0 {
		t.Env = d.Env
	}
	p.text("idempotency_key", d.IdempotencyKey, maxLine)
	if d.Epic {
		t.Kind = Epic
	}
	t.Status = Todo
	if d.Backlog {
		t.Status = Backlog
	}
	t.Status = choice(&p, "status", d.Status, Statuses, t.Status)
	p.text("reason", d.Reason, maxComment)
	if t.Status == Blocked {
		t.Block = &Block{Note: strings.TrimSpace(d.Reason)}
	}
	p.conflicts(d, t)
	return t, p
}

// conflicts finds fields that are wrong together.
func (p *problems) conflicts(d Draft, t *Ticket) {
	if d.Epic && d.Run != "" {
		p.add("run", "is for an epic's children; the epic itself is never worked")
	}
	if t.Project != "" && (d.Dir != "" || d.Run != "") {
		p.add("project", "works in a checkout of its own, with its agents, so it takes no run or dir")
	}
	if d.Review != "" && t.Reviewer != "" {
		p.add("reviewer", "cannot be named along with a review command")
	}
	if t.Reviewer.Names(t.Assignee) || t.Assignee.Names(t.Reviewer) {
		p.add("reviewer", "is also the assignee, and nobody reviews their own work")
	}
	if d.Backlog && t.Status != Backlog {
		p.add("status", "contradicts backlog")
	}
	if d.Reason != "" && t.Status != Blocked {
		p.add("reason", "is only for a ticket that starts blocked")
	}
}

// Draft returns the request that would file the ticket afresh, in todo.
func (t *Ticket) Draft() Draft {
	d := Draft{
		Title: t.Title, Project: t.Project, Run: t.Run, Review: t.Review, Reviewer: string(t.Reviewer), Assign: string(t.Assignee), Mode: string(t.Mode),
		Body: t.Body, Accept: t.Accept, Priority: string(t.Priority), Needs: t.Needs, After: Names(t.After), Related: Names(t.Related),
		Epic: t.Kind == Epic, Timeout: t.Timeout.String(), Dir: t.Dir, Env: t.Env, IdempotencyKey: t.IdempotencyKey,
	}
	if t.Parent != 0 {
		d.Parent = t.Parent.String()
	}
	return d
}

// SetEnv adds each NAME=VALUE to the draft's environment.
func (d *Draft) SetEnv(pairs ...string) []Problem {
	var p problems
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			p.add("env", fmt.Sprintf("%.40q is not NAME=VALUE", pair))
			continue
		} else if d.Env == nil {
			d.Env = map[string]string{}
		}
		d.Env[strings.TrimSpace(name)] = value
	}
	return p
}

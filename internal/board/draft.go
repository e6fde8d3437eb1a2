package board

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Limits on one ticket.
const (
	maxTitle       = 500      // characters
	maxLine        = 1024     // bytes in a directory or an idempotency key
	maxText        = 64 << 10 // bytes in the command, the body, the baseline or the environment
	maxList        = 100      // entries in any list
	maxTimeout     = 30 * 24 * time.Hour
	defaultTimeout = 4 * time.Hour
)

// Spec is the part of a ticket that its author wrote.
type Spec struct {
	Title    string            `json:"title"`
	Body     string            `json:"body,omitempty"`
	Run      string            `json:"run,omitempty"`
	Accept   []string          `json:"accept,omitempty"`
	Priority Priority          `json:"priority"`
	Needs    []string          `json:"needs,omitempty"` // sorted
	After    []Key             `json:"after,omitempty"` // sorted
	Timeout  time.Duration     `json:"timeout"`
	Dir      string            `json:"dir,omitempty"`
	Env      map[string]string `json:"env,omitempty"`

	IdempotencyKey string `json:"idempotency_key,omitempty"`
}

// Draft is a request for a ticket, as someone typed it.
type Draft struct {
	Title          string            `json:"title" doc:"One line, of up to 500 characters."`
	Run            string            `json:"run,omitempty" doc:"A command for sh -c. Exit 0 delivers the ticket. Only the operator may set it."`
	Body           string            `json:"body,omitempty"`
	Accept         []string          `json:"accept,omitempty" doc:"The acceptance baseline."`
	Priority       string            `json:"priority,omitempty" doc:"urgent, high, medium (the default) or low."`
	Needs          []string          `json:"needs,omitempty" doc:"Labels that the host must have."`
	After          []string          `json:"after,omitempty" doc:"Keys of tickets that must be done first."`
	Timeout        string            `json:"timeout,omitempty" doc:"The limit on one run, such as 90s or 2h. The default is 4h."`
	Dir            string            `json:"dir,omitempty" doc:"An absolute path to run in. The default is a fresh directory."`
	Env            map[string]string `json:"env,omitempty"`
	IdempotencyKey string            `json:"idempotency_key,omitempty" doc:"A later request with the same key returns the first one's ticket."`
}

var (
	labelPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._:/=+-]{0,62}$`)
	envPattern   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// ParseLabel returns a label in its stored form, which is lower case.
func ParseLabel(s string) (string, error) {
	label := strings.ToLower(strings.TrimSpace(s))
	if !labelPattern.MatchString(label) {
		return "", fmt.Errorf("%.70q is not a label; use up to 63 letters, digits and . _ : / = + -", s)
	}
	return label, nil
}

// problems gathers what is wrong with a draft, so that all of it comes back together.
type problems []Problem

func (p *problems) add(field, message string) {
	*p = append(*p, Problem{Field: field, Message: message})
}

func (p *problems) text(field, s string, limit int) {
	switch {
	case len(s) > limit:
		p.add(field, fmt.Sprintf("is %d bytes; the limit is %d", len(s), limit))
	case strings.ContainsRune(s, 0):
		p.add(field, "holds a NUL character")
	case !utf8.ValidString(s):
		p.add(field, "is not UTF-8 text")
	}
}

func (p *problems) fits(field string, n int) bool {
	if n > maxList {
		p.add(field, fmt.Sprintf("has %d entries; the limit is %d", n, maxList))
	}
	return n <= maxList
}

// parseSet parses each of a list, and returns the distinct values in order.
func parseSet[T cmp.Ordered](p *problems, field string, list []string, parse func(string) (T, error)) []T {
	if !p.fits(field, len(list)) {
		return nil
	}
	var set []T
	for _, s := range list {
		if v, err := parse(s); err != nil {
			p.add(field, err.Error())
		} else {
			set = append(set, v)
		}
	}
	slices.Sort(set)
	return slices.Compact(set)
}

// Spec checks the draft, and returns it in stored form with all that is wrong with it.
func (d Draft) Spec() (Spec, []Problem) {
	var p problems
	s := Spec{Title: p.title(d.Title), Body: d.Body, Run: d.Run, Accept: d.Accept, Dir: d.Dir, Env: d.Env, IdempotencyKey: d.IdempotencyKey}
	p.text("run", d.Run, maxText)
	p.text("body", d.Body, maxText)
	if p.fits("accept", len(d.Accept)) {
		p.text("accept", strings.Join(d.Accept, ""), maxText)
	}
	s.Priority = p.priority(d.Priority)
	s.Needs = parseSet(&p, "needs", d.Needs, ParseLabel)
	s.After = parseSet(&p, "after", d.After, ParseKey)
	s.Timeout = p.timeout(d.Timeout)
	p.text("dir", d.Dir, maxLine)
	p.env(d.Env)
	p.text("idempotency_key", d.IdempotencyKey, maxLine)
	if d.Dir != "" && !path.IsAbs(d.Dir) {
		p.add("dir", fmt.Sprintf("%.70q is not an absolute path, so it means nothing on another host", d.Dir))
	}
	if d.Run != "" && strings.TrimSpace(d.Run) == "" {
		p.add("run", "is blank")
	}
	if slices.ContainsFunc(d.Accept, func(item string) bool { return strings.TrimSpace(item) == "" }) {
		p.add("accept", "has a blank item")
	}
	return s, p
}

func (p *problems) title(s string) string {
	s = strings.TrimSpace(s)
	switch n := utf8.RuneCountInString(s); {
	case n == 0:
		p.add("title", "is required")
	case n > maxTitle:
		p.add("title", fmt.Sprintf("is %d characters; the limit is %d, and the rest can go in the body", n, maxTitle))
	case strings.ContainsFunc(s, func(r rune) bool { return r == '\n' || r == '\r' }):
		p.add("title", "must be one line; the rest can go in the body")
	default:
		p.text("title", s, maxText)
	}
	return s
}

func (p *problems) priority(s string) Priority {
	priority := Priority(cmp.Or(strings.ToLower(strings.TrimSpace(s)), "medium"))
	if !slices.Contains(Priorities, priority) {
		p.add("priority", fmt.Sprintf("%.40q is not urgent, high, medium or low", s))
	}
	return priority
}

func (p *problems) timeout(s string) time.Duration {
	compact := strings.ToLower(strings.Join(strings.FieldsFunc(s, unicode.IsSpace), ""))
	if compact == "" {
		return defaultTimeout
	}
	d, err := time.ParseDuration(compact)
	if err != nil || d <= 0 || d > maxTimeout {
		p.add("timeout", fmt.Sprintf("%.40q is not a duration with a unit, such as 90s, 15m or 2h, of at most 720h", s))
	}
	return d
}

func (p *problems) env(env map[string]string) {
	if !p.fits("env", len(env)) {
		return
	}
	var all strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !envPattern.MatchString(name) {
			p.add("env", fmt.Sprintf("%.40q is not a variable's name", name))
		} else if strings.HasPrefix(name, "MUSTER_") {
			p.add("env", name+" is in the range of names that Muster sets")
		}
		all.WriteString(name + env[name])
	}
	p.text("env", all.String(), maxText)
}

// New returns a ticket as it is born.
func New(id string, key Key, spec Spec, by Actor, now time.Time) *Ticket {
	return &Ticket{ID: id, Key: key, Kind: Task, Mode: Off, Created: now, Author: by, Spec: spec, Status: Todo, Updated: now, Round: 1}
}

// SetEnv adds one NAME=VALUE to the draft's environment.
func (d *Draft) SetEnv(pair string) error {
	name, value, ok := strings.Cut(pair, "=")
	if !ok {
		return fmt.Errorf("%.40q is not NAME=VALUE", pair)
	}
	if d.Env == nil {
		d.Env = map[string]string{}
	}
	d.Env[strings.TrimSpace(name)] = value
	return nil
}

package board

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

const maxAnchors = 500

// Report is the evidence for one delivery. Its fields are optional in JSON so
// that all of its problems can come back together.
type Report struct {
	Conclusion string   `json:"conclusion,omitempty" doc:"What was done. A review's first line is VERDICT: APPROVE or VERDICT: REJECT."`
	Acceptance []Answer `json:"acceptance,omitempty" doc:"An answer for each item of the baseline."`
	Evidence   []Anchor `json:"evidence,omitempty"`
	Leftovers  string   `json:"leftovers,omitempty" doc:"What is left. Needed if an item is partial or not met."`
}

// Answer says how far one item of the baseline is met.
type Answer struct {
	Item     int    `json:"item,omitempty" doc:"The item of the baseline, from 1."`
	Text     string `json:"text,omitempty" doc:"The item's text, for whoever fills the report in. It is not kept."`
	Status   string `json:"status,omitempty" doc:"met, partial, not_met or not_applicable."`
	Evidence []int  `json:"evidence,omitempty" doc:"Anchors, from 1. Needed for met."`
	Note     string `json:"note,omitempty" doc:"Needed for not_applicable."`
}

// How far an item is met.
const (
	met           = "met"
	partial       = "partial"
	notMet        = "not_met"
	notApplicable = "not_applicable"
)

// Anchor is one piece of evidence.
type Anchor struct {
	Kind     string   `json:"kind,omitempty" doc:"commit, path, command or coverage."`
	SHA      string   `json:"sha,omitempty" doc:"For a commit."`
	Path     string   `json:"path,omitempty" doc:"For a path. The report must also name a commit."`
	Line     int      `json:"line,omitempty"`
	Cmd      string   `json:"cmd,omitempty" doc:"For a command, with exit_code."`
	ExitCode *int     `json:"exit_code,omitempty"`
	Percent  *float64 `json:"percent,omitempty" doc:"For coverage, or else a note."`
	Note     string   `json:"note,omitempty"`
}

// The kinds of anchor.
const (
	commit   = "commit"
	filePath = "path"
	command  = "command"
	coverage = "coverage"
)

// Delivery is one round's evidence: a report, or a waiver of one. It never changes.
type Delivery struct {
	Round    Round     `json:"round"`
	By       Actor     `json:"by"`
	Host     string    `json:"host,omitempty" doc:"Where the work ran."`
	At       time.Time `json:"at"`
	Commit   string    `json:"commit,omitempty" doc:"For a project: what was delivered, or judged."`
	Inferred bool      `json:"inferred,omitempty" doc:"Muster wrote the report from what it observed."`
	Report
	Rollup []Rolled `json:"rollup,omitempty" doc:"An epic's children, as they stood."`
	Waived bool     `json:"waived,omitempty"`
	Waiver string   `json:"waiver,omitempty" doc:"Why there is no report."`
}

// regular returns the report in its stored form.
func (r Report) regular() Report {
	r.Conclusion, r.Leftovers = strings.TrimSpace(r.Conclusion), strings.TrimSpace(r.Leftovers)
	r.Acceptance, r.Evidence = slices.Clone(r.Acceptance), slices.Clone(r.Evidence)
	for i := range r.Acceptance {
		a := &r.Acceptance[i]
		a.Status, a.Text, a.Note = Word(a.Status), "", strings.TrimSpace(a.Note)
	}
	for i := range r.Evidence {
		a := &r.Evidence[i]
		a.Kind, a.SHA = Word(a.Kind), strings.ToLower(strings.TrimSpace(a.SHA))
	}
	return r
}

// meetAll answers each item of a ticket's baseline with the first anchor.
func (r *Report) meetAll(t *Ticket) {
	for i := range t.Accept {
		r.Acceptance = append(r.Acceptance, Answer{Item: i + 1, Status: met, Evidence: []int{1}})
	}
}

func (r *Report) has(kind string) bool {
	return slices.ContainsFunc(r.Evidence, func(a Anchor) bool { return a.Kind == kind })
}

// uncovered lists the items of a baseline that are neither met nor not applicable.
func (r *Report) uncovered(baseline []string) (items []int) {
	for item := 1; item <= len(baseline); item++ {
		if !slices.ContainsFunc(r.Acceptance, func(a Answer) bool { return a.Item == item && (a.Status == met || a.Status == notApplicable) }) {
			items = append(items, item)
		}
	}
	return items
}

// problems returns all that is wrong with the report. Muster's own may hold the longest command besides.
func (d *Delivery) problems(t *Ticket) []Problem {
	var p problems
	if most := max(maxBaseline, len(t.Accept)); len(d.Acceptance) > most || len(d.Evidence) > maxAnchors {
		p.add("report", fmt.Sprintf("has %d answers and %d anchors; the limits are %d and %d", len(d.Acceptance), len(d.Evidence), most, maxAnchors))
		return p
	}
	text := []string{d.Conclusion, d.Leftovers}
	if d.Conclusion == "" && !d.Inferred {
		p.add("conclusion", "is required")
	}
	answered := map[int]bool{}
	for i, a := range d.Acceptance {
		field := fmt.Sprintf("acceptance[%d]", i+1)
		if a.Item < 1 || a.Item > len(t.Accept) {
			p.add(field, fmt.Sprintf("there is no item %d; the baseline has %d", a.Item, len(t.Accept)))
		} else if answered[a.Item] {
			p.add(field, fmt.Sprintf("item %d is answered twice", a.Item))
		}
		answered[a.Item], text = true, append(text, a.Note)
		p.answer(field, a, &d.Report)
	}
	for i := range t.Accept { // a verdict is judged by the workflow, and Muster does not answer for a command
		if !answered[i+1] && t.Audit == nil && !d.Inferred {
			p.add("acceptance", fmt.Sprintf("item %d, %.60q, is not answered", i+1, t.Accept[i]))
		}
	}
	for i, a := range d.Evidence {
		if lacks := a.lacks(); lacks != "" {
			p.add(fmt.Sprintf("evidence[%d]", i+1), lacks)
		}
		text = append(text, a.SHA, a.Path, a.Cmd, a.Note)
	}
	if !d.Inferred {
		p.text("report", strings.Join(text, ""), maxText)
	}
	return p
}

func (p *problems) answer(field string, a Answer, r *Report) {
	switch a.Status {
	case met:
		if len(a.Evidence) == 0 {
			p.add(field, "met needs evidence: the number of an anchor")
		}
	case notApplicable:
		if a.Note == "" {
			p.add(field, "not_applicable needs a note")
		}
	case partial, notMet:
		if r.Leftovers == "" {
			p.add(field, a.Status+" needs the report's leftovers to say what is left")
		}
	default:
		p.add(field, fmt.Sprintf("the status %.40q is not met, partial, not_met or not_applicable", a.Status))
	}
	if p.fits(field, len(a.Evidence), maxList) {
		for _, n := range a.Evidence {
			if n < 1 || n > len(r.Evidence) {
				p.add(field, fmt.Sprintf("there is no anchor %d; the report has %d, counted from 1", n, len(r.Evidence)))
			}
		}
	}
}

func (a Anchor) String() string {
	parts := []string{a.Kind, a.SHA, a.Path, a.Cmd}
	if a.Line > 0 {
		parts[2] += fmt.Sprint(":", a.Line)
	}
	if a.ExitCode != nil {
		parts = append(parts, fmt.Sprintf("(exit %d)", *a.ExitCode))
	}
	if a.Percent != nil {
		parts = append(parts, fmt.Sprintf("%g%%", *a.Percent))
	}
	return strings.Join(slices.DeleteFunc(append(parts, a.Note), func(s string) bool { return s == "" }), " ")
}

func (a Anchor) passed() bool { return a.Kind == command && a.ExitCode != nil && *a.ExitCode == 0 }

var shaPattern = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

func (a Anchor) lacks() string {
	blank := func(s string) bool { return strings.TrimSpace(s) == "" }
	switch {
	case !slices.Contains([]string{commit, filePath, command, coverage}, a.Kind):
		return fmt.Sprintf("the kind %.40q is not commit, path, command or coverage", a.Kind)
	case a.Kind == commit && !shaPattern.MatchString(a.SHA):
		return "a commit needs its sha, of 7 to 64 hexadecimal digits"
	case a.Kind == filePath && blank(a.Path):
		return "a path anchor needs its path"
	case a.Kind == command && (blank(a.Cmd) || a.ExitCode == nil):
		return "a command needs its cmd and its exit_code"
	case a.Kind == coverage && a.Percent == nil && blank(a.Note):
		return "coverage needs a percent or a note"
	case a.Percent != nil && (*a.Percent < 0 || *a.Percent > 100):
		return "percent is from 0 to 100"
	}
	return ""
}

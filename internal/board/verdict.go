package board

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The first line of a review's report is exactly one of these.
const (
	ApproveLine = "VERDICT: APPROVE"
	RejectLine  = "VERDICT: REJECT"
)

// Audit makes a ticket the review of one delivery. It never changes.
type Audit struct {
	Of      Key     `json:"of"`
	Round   Round   `json:"round"`
	Host    string  `json:"host,omitempty"`    // where the work ran
	Workers []Actor `json:"workers,omitempty"` // who did it
	Commit  string  `json:"commit,omitempty"`  // what is judged, for a project
}

func (a *Audit) byWorker(by Actor) bool {
	return slices.ContainsFunc(a.Workers, func(worker Actor) bool { return worker.Names(by) || by.Names(worker) })
}

// review returns the review of the ticket's current round, unless that was canceled.
func (t *Ticket) review(board Tickets) *Ticket {
	if t.ReviewKey == 0 {
		return nil
	}
	r := board.Lookup(t.ReviewKey)
	if r == nil || r.Audit == nil || r.Audit.Of != t.Key || r.Audit.Round != t.Round || r.Status == Canceled {
		return nil
	}
	return r
}

// checklist is what every review must find, whatever the work's own baseline.
var checklist = []string{"The work does all that its ticket asks", "The work breaks nothing that worked before"}

func (t *Ticket) reviewBaseline() []string { return slices.Concat(t.Accept, checklist) }

// Verdict is what a review says.
type Verdict struct {
	Approves bool
	Findings string
	Flaw     Finding // why it cannot be used, if it cannot
	Why      string
}

func readVerdict(conclusion string) Verdict {
	first, rest, _ := strings.Cut(strings.TrimPrefix(conclusion, "\ufeff"), "\n")
	switch first = strings.TrimSpace(first); first {
	case ApproveLine, RejectLine:
		return Verdict{Approves: first == ApproveLine, Findings: strings.TrimSpace(rest)}
	}
	return Verdict{Flaw: VerdictUnreadable, Why: fmt.Sprintf("its first line is %.60q, not %s or %s", first, ApproveLine, RejectLine)}
}

// Verdict reads a review's report. A rejection is never checked for coverage.
func (t *Ticket) Verdict() Verdict {
	d := t.Delivery
	if d == nil {
		return Verdict{Flaw: VerdictUnreadable, Why: "it has no report"}
	}
	v := readVerdict(d.Conclusion)
	v.Findings = strings.TrimSpace(v.Findings + "\n" + d.Leftovers)
	switch items := d.uncovered(t.Accept); {
	case t.Audit.byWorker(d.By) || t.Assignee != "" && !t.Assignee.Names(d.By):
		v.Flaw, v.Why = NotByReviewer, fmt.Sprintf("its report is by %s, who is not its reviewer", d.By)
	case d.Commit != "" && t.Audit.Commit != "" && !strings.HasPrefix(d.Commit, t.Audit.Commit):
		v.Flaw, v.Why = VerdictUnsupported, fmt.Sprintf("it judged the commit %.12s, and not %.12s", d.Commit, t.Audit.Commit)
	case !v.Approves:
	case len(items) > 0:
		v.Flaw, v.Why = VerdictIncomplete, "it approves, but does not find the baseline met in item "+all(items)
	case !d.Inferred && !slices.ContainsFunc(d.Evidence, Anchor.passed):
		v.Flaw, v.Why = VerdictUnsupported, "it approves, but shows no command that the reviewer ran with exit status 0"
	}
	return v
}

var mustFixPattern = regexp.MustCompile(`(?m)^[ \t]*(?:\d{1,3}[.)][ \t]+(?:\[[ xX]?\][ \t]+)?|(?:[-*+][ \t]+)?\[[ xX]?\][ \t]+)(\S.*)$`)

// mustFix returns a baseline with the findings of a rejection added: their numbered
// and checkbox lines. Silence is the one outcome that a rejection may not have, so
// prose, or a list that is too long, adds one item that points to it.
func mustFix(baseline []string, findings, pointer string) []string {
	grown := slices.Clone(baseline)
	matches := mustFixPattern.FindAllStringSubmatch(findings, maxBaseline+1)
	for _, match := range matches {
		if item := strings.TrimSpace(match[1]); !slices.Contains(grown, item) {
			grown = append(grown, item)
		}
	}
	for _, candidate := range [][]string{grown, append(slices.Clone(baseline), pointer)} {
		var p problems
		if p.baseline(candidate); len(p) == 0 && (len(matches) > 0 || len(candidate) > len(baseline)) {
			return candidate
		}
	}
	return baseline
}

package board

import (
	"cmp"
	"fmt"
	"slices"

	"muster/internal/board/project"
	"muster/ownership"
)

// Progress is how far a project's ticket has come. It travels with the ticket, so that any host can go on.
type Progress struct {
	Round      Round                `json:"round"`
	Generation ownership.Generation `json:"generation"`      // of the last run to start an agent, before which no checkpoint counts
	Begun      bool                 `json:"begun,omitempty"` // the round's rebase is behind it
	Phase      project.Phase        `json:"phase,omitempty"` // the one to do now; "" once all are done
	Trouble    string               `json:"trouble,omitempty"`
	Loops      int                  `json:"loops,omitempty"`     // of verify and remediate, in this round
	Conflicts  int                  `json:"conflicts,omitempty"` // tries to resolve them, in this round
	Skip       []project.Phase      `json:"skip,omitempty"`
	Documents  []project.Document   `json:"documents,omitempty"` // the latest of each phase, from any round

	Commit    string   `json:"commit,omitempty"` // the last that was pushed, or for a review the one that it judged
	Base      string   `json:"base,omitempty"`   // as it was then, which shows what the commit changes even once it has landed
	Protected []string `json:"protected,omitempty"`
	Report    *Report  `json:"report,omitempty"`
	Inferred  bool     `json:"inferred,omitempty"`
}

// Branch names the branch of a project's ticket. A restore can reuse a key, so it has the id too.
func (t *Ticket) Branch() string { return fmt.Sprintf("muster/%s-%.8s", t.Key, t.ID) }

// Phase returns where a project's ticket is in its pipeline, or "".
func (t *Ticket) Phase() project.Phase {
	switch {
	case t.Project == "" || t.Status.Finished() || t.Consult != nil:
	case t.Landing != nil:
		return project.MonitorMerge
	case t.Status == InReview || t.Audit != nil:
		return project.Review
	case t.Progress != nil && t.Progress.Round == t.Round:
		return t.Progress.Phase
	}
	return ""
}

// Resume returns where a new run of the ticket goes on from. A later round starts at
// the implementation, with the documents of the first.
func (t *Ticket) Resume(pipeline project.Pipeline) Progress {
	p, work := *cmp.Or(t.Progress, &Progress{}), pipeline.Work()
	switch {
	case p.Round == 0:
		p.Phase = work[0]
	case p.Round != t.Round:
		p = Progress{Phase: project.Implement, Documents: p.Documents}
	case p.Phase == "" && (t.Attempts > 0 || p.Report == nil), // its delivery was refused
		p.Phase != "" && p.Phase != project.Remediate && !slices.Contains(work, p.Phase): // or its pipeline has changed
		p.Phase = project.Implement
	}
	if t.Released && t.AgentRuns == 0 { // a person has given it a fresh allowance
		p.Loops, p.Conflicts = 0, 0
	}
	p.Round, p.Generation = t.Round, t.Fence.Generation
	return p
}

// Pass goes on to the phase after one, and returns those that it skips.
func (p *Progress) Pass(phase project.Phase, pipeline project.Pipeline) (skipped []Passage) {
	work := pipeline.Work()
	for _, next := range work[slices.Index(work, phase)+1:] {
		if !slices.Contains(p.Skip, next) {
			p.Phase = next
			return skipped
		}
		skipped = append(skipped, Passage{Phase: next, How: Skipped, Note: "triage found it needless"})
	}
	p.Phase = ""
	return skipped
}

// Keep stores a phase's document, in place of an earlier one of that phase.
func (p *Progress) Keep(d project.Document) {
	p.Documents = append(slices.DeleteFunc(slices.Clone(p.Documents), func(old project.Document) bool { return old.Phase == d.Phase }), d)
}

// How a phase ended.
const (
	Declared = "declared" // the agent said that it had finished
	Inferred = "inferred" // it only exited
	Skipped  = "skipped"
)

// Passage is the end of one phase.
type Passage struct {
	Phase project.Phase `json:"phase"`
	How   string        `json:"how"`
	Note  string        `json:"note,omitempty"`
}

// Record stores a run's progress, and tells of the phases that it has passed. It takes
// up the agent's own delivery, which is not made until the work has been pushed.
func (e *Edit) Record(key Key, p *Progress, passed []Passage) error {
	e.pass(key, passed)
	if p == nil {
		return nil
	}
	return e.change(key, func(t *Ticket) {
		t.Progress = p
		if t.Declares() {
			t.Stop = nil
		}
	})
}

func (e *Edit) pass(key Key, passed []Passage) {
	for _, p := range passed {
		event := Event{Name: TicketPhase, Host: e.Lookup(key).LastRun().Host, Code: p.How, Message: fmt.Sprintf("%s (%s)", p.Phase, p.How)}
		if p.Note != "" {
			event.Message += ": " + p.Note
		}
		e.tell(key, event)
	}
}

// Declares reports whether a project's agent has said that it has finished.
func (t *Ticket) Declares() bool {
	return t.Project != "" && t.Landing == nil && t.Stop != nil && t.Stop.By == t.Holder && t.Stop.To.delivered()
}

// deliverProgress delivers what a project's run has recorded.
func (e *Edit) deliverProgress(t *Ticket) error {
	p := cmp.Or(t.Progress, &Progress{})
	if p.Report == nil || p.Round != t.Round {
		return Errorf(ReportRequired, "its run recorded no report")
	}
	d := e.delivery(t, p.Report.regular())
	d.Inferred, d.Commit = p.Inferred, p.Commit
	if d.Inferred && (t.Audit == nil && t.Mode == Off || t.Audit != nil && readVerdict(d.Conclusion).Approves) {
		d.meetAll(t)
	}
	if d.Commit != "" && !slices.ContainsFunc(d.Evidence, func(a Anchor) bool { return a.SHA == d.Commit }) {
		d.Evidence = append(d.Evidence, Anchor{Kind: commit, SHA: d.Commit})
	}
	if err := e.protect(t, p.Protected); err != nil {
		return err
	}
	return e.deliver(t.Key, InReview, d)
}

// protect leaves a change to protected paths for a person to close.
func (e *Edit) protect(t *Ticket, paths []string) error {
	if len(paths) == 0 || t.Mode == Human || t.Audit != nil {
		return nil
	}
	e.tell(t.Key, Event{Name: TicketEdited, Message: "only a person can close it, since it changes " + allOf(paths)})
	return e.change(t.Key, func(t *Ticket) {
		progress := *cmp.Or(t.Progress, &Progress{})
		progress.Protected = paths
		t.Progress, t.Mode = &progress, Human
	})
}

package driver

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/runner/repo"
)

const (
	maxRemedies = 3
	maxDocument = 32 << 10
)

func (w *worker) record(ctx context.Context, passed ...board.Passage) error {
	_, err := w.desk.update(ctx, Request{Progress: &w.progress, Passed: passed})
	return err
}

// walk does the phases that are left. Each is recorded once its commits are on the remote.
func (w *worker) walk(ctx context.Context) error {
	p := &w.progress
	for p.Phase != "" {
		brief := w.brief
		brief.Phase, brief.Trouble, brief.Documents = p.Phase, p.Trouble, p.Documents
		w.brief.Resumed = false
		s, err := w.turn(ctx, w.tree, brief, p)
		if err != nil {
			return err
		}
		passed, err := w.conclude(ctx, s)
		if err != nil {
			return err
		} else if err := w.record(ctx, passed...); err != nil {
			return err
		}
	}
	return nil
}

// conclude ends the present phase, and picks the next.
func (w *worker) conclude(ctx context.Context, s spoken) ([]board.Passage, error) {
	p := &w.progress
	passage, after := board.Passage{Phase: p.Phase, How: board.Inferred}, p.Phase
	if s.Ticket.Declares() {
		passage.How = board.Declared
	}
	if p.Phase.Edits() {
		if err := w.keepEdits(ctx, s); err != nil {
			return nil, err
		}
	} else {
		p.Keep(project.Document{Phase: p.Phase, Text: head(s.text, maxDocument)})
	}
	switch p.Phase {
	case project.Triage:
		p.Skip = skipped(s.text)
	case project.Remediate:
		p.Phase, p.Trouble = project.Verify, ""
		return []board.Passage{passage}, nil
	case project.Verify:
		if failed, err := w.verify(ctx, s.text); err != nil || failed {
			passage.Note = "it failed"
			return []board.Passage{passage}, err
		}
	default:
	}
	passed := append([]board.Passage{passage}, p.Pass(after, w.Project.Pipeline)...)
	if p.Phase == "" && s.news {
		p.Phase, passed[0].Note = project.Implement, "comments came meanwhile, so it goes back to its agent"
	}
	return passed, nil
}

// keepEdits publishes a phase's changes, and takes its report or infers one.
func (w *worker) keepEdits(ctx context.Context, s spoken) error {
	p, t := &w.progress, w.Ticket
	if err := w.publish(ctx, fmt.Sprintf("%s\n\nTicket: %s, round %d, %s", t.Title, t.Key, t.Round, p.Phase)); err != nil {
		return err
	}
	changed, err := w.cache.Changed(ctx, w.base, repo.Commit(p.Commit))
	if err != nil {
		return ending(board.Failed, "its branch cannot be compared with the base: %v", err)
	}
	p.Protected = w.protected(changed)
	p.Report = s.declared()
	p.Inferred = p.Report == nil
	if p.Inferred {
		if len(changed) == 0 && p.Phase == project.Implement && t.Round == 1 {
			return ending(board.Failed, "its agent ended with no change and no report")
		}
		p.Report = &board.Report{
			Conclusion: fmt.Sprintf("Files changed: %d.\n%s", len(changed), tail(s.text, 4<<10)),
			Evidence:   []board.Anchor{w.agentRan()},
		}
	}
	phases := w.Project.Pipeline
	verified := p.Phase == project.Remediate || slices.Index(phases, p.Phase) < slices.Index(phases, project.Verify)
	if w.Project.Land != project.NoLand || t.Mode != board.Off || verified {
		return nil
	}
	// No verification, review or landing will run the gate.
	wrong, err := w.check(ctx, "gate", w.Project.Gate, repo.Commit(p.Commit), w.base)
	if wrong != "" {
		return ending(board.Failed, "%s", wrong)
	}
	return err
}

func (d *driver) protected(changed []string) []string {
	changed = slices.DeleteFunc(slices.Clone(changed), func(file string) bool { return !d.Project.Protects(file) })
	return changed[:min(len(changed), 20)]
}

// verify sends work that its agent rejects, or that fails the gate, to be remedied.
func (w *worker) verify(ctx context.Context, answer string) (failed bool, err error) {
	p := &w.progress
	if rejects(answer) {
		p.Trouble = headOfVerdict(answer, maxDocument)
	} else {
		p.Trouble, err = w.check(ctx, "gate", w.Project.Gate, repo.Commit(p.Commit), w.base)
	}
	if p.Trouble == "" {
		return false, err
	}
	p.Phase = project.Remediate
	p.Loops++
	if p.Loops <= maxRemedies {
		return true, nil
	}
	if err := w.record(ctx); err != nil {
		return true, err
	}
	return true, hold("it still fails verification after %d remedies, so a person must say how to go on: %s", maxRemedies, tail(p.Trouble, 1000))
}

// skipped reads the phases that triage finds needless. It cannot skip the work, or its checks.
func skipped(document string) (skip []project.Phase) {
	for line := range strings.Lines(strings.ToLower(document)) {
		for _, phase := range []project.Phase{project.Research, project.Plan} {
			if strings.HasPrefix(strings.TrimSpace(line), "skip:") && strings.Contains(line, string(phase)) {
				skip = append(skip, phase)
			}
		}
	}
	return skip
}

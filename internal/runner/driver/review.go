package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/runner/repo"
	"muster/internal/tickets/importfile"
)

const (
	maxDiff    = 200 << 10 // in a prompt; the reviewer has the checkout for the rest
	maxVerdict = 30 << 10
)

// review judges one commit. An epic has none, so its review is of the base.
func (d *driver) review(ctx context.Context) (board.Ending, error) {
	base, _, err := d.fetchBase(ctx)
	if err != nil {
		return board.Ending{}, err
	}
	judged, err := d.cache.Find(ctx, d.pushRemote(), cmp.Or(d.Ticket.Audit.Commit, string(base)))
	if err != nil {
		return board.Ending{}, ofRemote("fetch", err)
	}
	p := board.Progress{Round: d.Ticket.Round, Commit: string(judged), Inferred: true}
	wrong, err := d.screen(ctx, judged, base)
	if err != nil {
		return board.Ending{}, err
	}
	if wrong != "" {
		p.Report = &board.Report{Conclusion: board.RejectLine + "\n1. " + wrong}
	} else if err := d.ask(ctx, &p, base); err != nil {
		return board.Ending{}, err
	}
	_, err = d.desk.update(ctx, Request{Progress: &p})
	return succeeded("judged %s", judged.Short()), err
}

// screen returns what must be fixed before a reviewer is paid to look, or "".
func (d *driver) screen(ctx context.Context, judged, base repo.Commit) (string, error) {
	if judged == "" {
		return "Push the commit " + d.Ticket.Audit.Commit + ", which is on no branch of the remote.", nil
	}
	wrong, err := d.check(ctx, "gate", d.Project.Gate, judged, base)
	if wrong != "" {
		wrong = "Make the gate pass.\n" + wrong
	}
	return wrong, err
}

// ask has the reviewer judge the commit, and puts its verdict in p.
func (d *driver) ask(ctx context.Context, p *board.Progress, base repo.Commit) error {
	judged := repo.Commit(p.Commit)
	tree, err := d.checkout(ctx, d.Work.Branch(), judged, base)
	if err != nil {
		return err
	}
	brief := d.brief(ctx, d.Work, base)
	brief.Phase, brief.Of, brief.Baseline = project.Review, d.Work.Key.String(), d.Ticket.Accept
	var cut bool
	if brief.Diff, cut, err = d.cache.Diff(ctx, base, judged, maxDiff); err != nil {
		return err
	} else if cut {
		brief.Diff += "\n[The rest is left out: run git diff origin/" + d.Project.Base + "...HEAD]"
	}
	report, _ := json.Marshal(d.Work.Delivery) // it was JSON a moment ago
	brief.Diff, brief.Report = clean(brief.Diff), string(report)
	if d.Ticket.Findings != "" {
		brief.Report += "\nYour last verdict on this could not be used: " + d.Ticket.Findings
	}
	s, err := d.turn(ctx, tree, brief, nil)
	if err != nil {
		return err
	}
	ran := board.Anchor{Kind: "command", Cmd: d.Project.Gate, ExitCode: new(0), Note: "run by Muster"}
	if d.Project.Gate == "" {
		ran.Cmd, ran.Note = "git diff "+base.Short()+"..."+judged.Short(), "run by Muster; the project has no gate"
	}
	_, reviewer, _ := d.agent()
	byCommand := reviewer.Kind == project.Command
	written, unread := importfile.ParseReport([]byte(s.text))
	switch {
	case s.declared() != nil:
		written = *s.declared()
	case byCommand:
		written = board.Report{Conclusion: Verdict(s.text), Evidence: []board.Anchor{d.agentRan()}}
	case unread != nil:
		written = board.Report{Conclusion: cmp.Or(Verdict(strings.TrimSpace(s.text)), "It said nothing.")}
	}
	written.Evidence = append(slices.Clone(written.Evidence), ran)
	p.Report, p.Inferred = &written, byCommand && s.declared() == nil
	return nil
}

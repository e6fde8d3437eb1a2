package driver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/runner/repo"
)

// maxRaces is how often one landing starts again because the base has moved under it.
const maxRaces = 5

// land puts the delivered commit on the base. It advances the fence and then looks, so
// it finds whatever an earlier run landed, and that run can land nothing afterwards.
func (d *driver) land(ctx context.Context) (board.Ending, error) {
	t, p := d.Ticket, d.Project
	fence, err := d.cache.Take(ctx, p.Repo, t.ID, t.Fence)
	if err != nil {
		return board.Ending{}, ofRemote("push to "+p.Repo, err)
	}
	commit, err := d.cache.Find(ctx, d.pushRemote(), t.Delivery.Commit)
	if err != nil {
		return board.Ending{}, ofRemote("fetch", err)
	} else if commit == "" {
		return back("The commit " + t.Delivery.Commit + " is on no branch of the remote."), nil
	}
	var (
		tried   repo.Commit
		refusal error
	)
	for range maxRaces + 1 {
		base, at, err := d.fetchBase(ctx, "refs/heads/"+d.branch())
		if err != nil {
			return board.Ending{}, err
		}
		branch := at[0]
		landed, err := d.landed(ctx, base, commit)
		if err != nil {
			return board.Ending{}, err
		}
		if landed != "" { // as the remote itself confirms
			d.say("%s is on %s, at %s", commit.Short(), p.Base, landed.Short())
			end, err := d.finish(ctx, fence, base, commit, branch)
			end.Landed = string(landed)
			return end, err
		}
		if base == tried { // so the last push lost no race, and another would fare no better
			break
		}
		if end, err := d.overtaken(ctx, commit, branch); err != nil || end.Findings != "" {
			return end, err
		}
		merged, end, err := d.candidate(ctx, base, commit)
		if merged == "" {
			return end, err
		}
		if now, err := d.desk.update(ctx, Request{Look: true}); err != nil || now.Ticket.Recalled() {
			return back(""), err
		}
		tried = base
		if p.Land == project.ByPull {
			var made []byte
			if made, refusal = d.desk.call(ctx, http.MethodPut, MergePath, nil); refusal == nil && len(made) == 0 {
				return back(""), nil
			}
		} else {
			refusal = fence.Push(ctx, repo.Update{Ref: "refs/heads/" + p.Base, From: base, To: merged})
		}
		if errors.Is(refusal, repo.ErrSuperseded) {
			break
		}
	}
	if refusal == nil {
		refusal = errors.New("the remote took the push, but does not show it")
	}
	return board.Ending{}, ofRemote("land on "+p.Base, refusal)
}

// landed returns the commit with which the base took in a commit's work, or "". A forge may have squashed it into a commit of its own.
func (d *driver) landed(ctx context.Context, base, commit repo.Commit) (repo.Commit, error) {
	if at, err := d.cache.Entry(ctx, base, commit); at != "" || err != nil || d.Project.Land != project.ByPull {
		return at, err
	}
	merged, err := d.desk.call(ctx, http.MethodGet, MergePath, nil)
	if err != nil || len(merged) == 0 {
		return "", ofRemote("ask about its pull request", err)
	} else if there, _ := d.cache.Contains(ctx, base, repo.Commit(merged)); !there {
		return "", ofRemote("confirm its merge", fmt.Errorf("the base does not show %.12s yet", merged))
	}
	return repo.Commit(merged), nil
}

// back ends a landing that has pushed nothing. With findings, the work gets another round.
func back(findings string) board.Ending {
	end := succeeded("it did not land")
	end.Findings = findings
	return end
}

// overtaken sends back a commit whose branch has been added to, since landing it would leave that work out unnoticed.
func (d *driver) overtaken(ctx context.Context, commit, branch repo.Commit) (end board.Ending, err error) {
	if branch == "" || branch == commit {
		return end, nil
	} else if ahead, err := d.cache.Contains(ctx, branch, commit); err != nil || !ahead {
		return end, err
	}
	return back(fmt.Sprintf("Its branch has moved on to %s since %s was delivered, and the new commits need a review too.", branch.Short(), commit.Short())), nil
}

// candidate returns what the base should become, which has passed the gate, or else why the ticket goes back.
func (d *driver) candidate(ctx context.Context, base, commit repo.Commit) (merged repo.Commit, end board.Ending, err error) {
	t, p := d.Ticket, d.Project
	merged, conflicts, err := d.cache.Merge(ctx, base, commit, fmt.Sprintf("Merge %s: %s", t.Key, t.Title))
	if err != nil {
		return "", end, err
	} else if len(conflicts) > 0 {
		return "", back(fmt.Sprintf("It conflicts with %s, in %s.", p.Base, tail(strings.Join(conflicts, ", "), 2000))), nil
	}
	if !t.Landing.By.Person() { // as when it was delivered from outside, or the project has changed
		changed, err := d.cache.Changed(ctx, base, merged)
		if err != nil {
			return "", end, err
		}
		if protected := d.protected(changed); len(protected) > 0 {
			end = back("It changes protected paths.")
			end.Protected = protected
			return "", end, nil
		}
	}
	wrong, err := d.check(ctx, "gate", p.Gate, merged, base)
	if err != nil || wrong != "" {
		return "", back(fmt.Sprintf("Merged with %s, it fails the gate.\n%s", p.Base, wrong)), err
	}
	return merged, end, nil
}

// finish checks the deployment, and removes a branch that holds nothing more than what has landed.
func (d *driver) finish(ctx context.Context, fence *repo.Fence, base, commit, branch repo.Commit) (board.Ending, error) {
	wrong, err := d.check(ctx, "deploy check", d.Project.DeployCheck, base, base)
	end := succeeded("landed")
	if wrong != "" {
		end.Findings = fmt.Sprintf("It has landed on %s, but:\n%s", d.Project.Base, wrong)
	} else if err == nil && branch == commit {
		if err := fence.Push(ctx, repo.Update{Ref: "refs/heads/" + d.branch(), From: branch}); err != nil {
			d.say("its branch stays: %v", err)
		}
	}
	for _, phase := range d.Project.Pipeline[len(d.Project.Pipeline.Work()):] {
		passage := board.Passage{Phase: phase, How: board.Inferred}
		if d.skips(phase) {
			passage.How = board.Skipped
		}
		if phase != project.Teardown || wrong == "" {
			end.Passed = append(end.Passed, passage)
		}
	}
	return end, err
}

// skips reports whether a phase that follows the work has nothing to do for this ticket.
func (d *driver) skips(phase project.Phase) bool {
	switch phase {
	case project.Review:
		return d.Ticket.Mode == board.Off
	case project.PR:
		return d.Project.Land != project.ByPull
	case project.MonitorDeploy:
		return d.Project.DeployCheck == ""
	default:
		return false
	}
}

package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/runner/repo"
	"muster/internal/runner/sandbox"
)

// The long job adds a line to an untracked file at each of its steps, until that has enough. It
// also writes its generation to a trace outside Muster, so that an overlap would show.
const (
	jobSteps = 14
	longJob  = `touch feature; while [ $(wc -l < feature) -lt $STEPS ]; do echo $MUSTER_HOST >> feature; echo $MUSTER_GENERATION >> "$TRACE"; sleep 0.25; done`
)

func (s *show) remote() string { return filepath.Join(s.dir, "shop.git") }

func (s *show) sh(ctx context.Context, script string) (string, error) {
	cmd := exec.CommandContext(ctx, "sh", "-ec", script)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), repo.Env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return string(out), nil
}

// longTicket returns the long job: as the work of a project's agent, or where this machine can run none, as a plain command.
func (s *show) longTicket(ctx context.Context) (board.Draft, error) {
	env := map[string]string{"TRACE": s.trace(), "STEPS": fmt.Sprint(jobSteps)}
	git, _ := exec.LookPath("git")
	if s.coding = git != "" && sandbox.Check() == nil; !s.coding {
		s.say("\nThis machine lacks git or a sandbox, so a plain command stands in for the coding agent.")
		return board.Draft{Title: "Long build", Run: longJob, Env: env}, nil
	}
	s.say("\nMaking a repository, and a project whose worker and reviewer are scripts.")
	_, err := s.sh(ctx, `touch trace; git init -q -b main shop; git -C shop commit -q --allow-empty -m start; git clone -q --bare shop shop.git`)
	if err != nil {
		return board.Draft{}, err
	}
	file, _ := json.Marshal(project.Project{ // it holds only text
		Repo: s.remote(), Gate: "test -s feature", Land: project.Merge, Worker: "coder", Reviewer: "checker",
		Agents: map[string]project.Agent{
			"coder":   {Kind: project.Command, Command: longJob, Env: env, Writable: []string{s.trace()}},
			"checker": {Kind: project.Command, Command: "grep -q . feature && echo '" + board.ApproveLine + "'"},
		},
	})
	_, err = s.hosts[0].API.ApplyProject(ctx, "shop", "", file)
	return board.Draft{Title: "Add the feature (for the project's agents)", Project: "shop"}, err
}

// checkpointed reports whether another host has some of the long job's work.
func (s *show) checkpointed(ctx context.Context) (saved bool) {
	_ = s.hosts[0].API.Logs(ctx, s.long, false, func(o wire.Output) error {
		saved = saved || strings.Contains(o.Text, "checkpoint")
		return nil
	})
	return saved
}

// checkLanded reads the base, and finds the edits of both hosts there.
func (s *show) checkLanded(ctx context.Context) error {
	if !s.coding {
		return nil
	}
	out, err := s.sh(ctx, `git -C shop.git show main:feature`)
	lines := strings.Fields(out)
	kept := slices.Index(lines, s.ResumedOn)
	if err != nil || len(lines) != jobSteps || kept < 1 || lines[0] != s.Killed {
		return fmt.Errorf("the base does not have the work of both hosts: %q, %w", lines, err)
	}
	s.say(fmt.Sprintf("  ok  the reviewed change is on main: %d lines that %s had never committed, then %d from %s", kept, s.Killed, jobSteps-kept, s.ResumedOn))
	return nil
}

package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"

	"muster/cluster"
	"muster/config"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/runner/driver"
	"muster/internal/runner/keeper"
	"muster/internal/runner/sandbox"
)

// Offer returns the labels of the kinds of agent that work on this host, and logs why any does not.
func Offer(s *config.Settings, log *slog.Logger) (labels []string) {
	if _, err := exec.LookPath("git"); err != nil {
		log.Warn("this host works no project, since git is not on its PATH")
		return nil
	} else if err := sandbox.Check(); err != nil && !s.Unconfined {
		log.Warn("this host runs no agent, since it cannot confine one; --unconfined lets it anyway", "cause", err)
		return nil
	} else if s.Unconfined {
		log.Warn("agents run unconfined here: they can read and change all that this user can")
	}
	for _, kind := range project.Kinds {
		if _, err := exec.LookPath(string(kind)); err == nil || kind == project.Command || kind == project.ACP {
			labels = append(labels, kind.Label())
		} else {
			log.Info("this host does not offer an agent that is not on its PATH", "agent", kind)
		}
	}
	return labels
}

// policy hides Muster's keys and the user's credentials.
func (o Options) policy() sandbox.Policy {
	s := o.Settings
	return sandbox.Policy{Off: s.Unconfined, Hidden: slices.Concat([]string{s.DataDir, s.TLSKey, s.LedgerKey, s.File}, s.Hide, sandbox.Credentials, o.Vault.Files())}
}

// drive turns a launch into that of the driver, which has the daemon's environment, and passes the run's on.
func (r *Runner) drive(t *board.Ticket, l keeper.Launch) (keeper.Launch, error) {
	s := r.Settings
	job := driver.Job{
		Ticket: t, Project: r.Store.Project(t.Project), DataDir: s.DataDir, Socket: r.Socket, Name: l.Name, Environ: l.Env, Policy: r.policy(), Masks: l.Masks,
		Token:           r.Node.Sign(cluster.Grant{Actor: board.RunActor(t.Key), Ticket: t.Key, Fence: t.Fence, Driver: true}),
		CheckpointEvery: s.CheckpointEvery, IdleLimit: s.IdleLimit,
	}
	if t.Subject() != 0 {
		job.Work = r.Store.Lookup(t.Subject())
	}
	if job.Project == nil || t.Subject() != 0 && job.Work == nil {
		return l, errors.New("its project, or the ticket that it is about, cannot be read")
	} else if free := FreeSpace(s.DataDir); free < s.FreeSpace {
		return l, fmt.Errorf("its disk has %d MiB free, and the floor is %d", free>>20, s.FreeSpace>>20)
	}
	self, err := os.Executable()
	if err != nil {
		return l, err
	}
	l.Input, err = json.Marshal(job)
	l.Args, l.Dir, l.Scratch, l.Listen, l.Answers = []string{self, driver.Command}, s.DataDir, false, true, true
	l.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "MUSTER_") })
	return l, err
}

// driven reads how a driver says that its run ended.
func driven(exit keeper.Exit) (end board.Ending) {
	if !exit.Success || json.Unmarshal([]byte(exit.Output), &end) != nil || end.Outcome == "" {
		return board.Ending{Outcome: board.Lost, Detail: "its driver died: " + exit.Detail}
	}
	return end
}

package test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/runner/repo"
	"muster/internal/runner/sandbox"
)

// shop is a project on a bare repository. Its agents can write to notes, outside Muster.
type shop struct {
	f             *fleet
	remote, notes string
}

const approves = `echo 'VERDICT: APPROVE'`

func (f *fleet) newShop() shop {
	f.Helper()
	if need(f.T, "git"); sandbox.Check() != nil {
		unable(f.T, "this test needs a sandbox: "+sandbox.Check().Error())
	}
	s := shop{f, filepath.Join(f.dir, "shop.git"), filepath.Join(f.dir, "notes")}
	f.must(os.Mkdir(s.notes, 0o700))
	s.sh(`git init -q --bare -b main "$REMOTE"`)
	s.push(`echo 'Be brief.' > AGENTS.md; echo one > list`)
	return s
}

// sh runs a script in a new directory, and returns what it prints.
func (s shop) sh(script string) string {
	s.f.Helper()
	cmd := exec.CommandContext(s.f.ctx(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = s.f.TempDir(), append(append(os.Environ(), repo.Env...), "REMOTE="+s.remote, "NOTES="+s.notes)
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.f.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// push changes the base, as a person would.
func (s shop) push(script string) {
	s.f.Helper()
	s.sh(`git clone -q "$REMOTE" . 2>/dev/null; ` + script + `; git add -A; git commit -qm change; git push -q origin HEAD:main`)
}

func (s shop) git(args string) string { return s.sh(`git -C "$REMOTE" ` + args) }

func (s shop) command(script string) project.Agent {
	return project.Agent{Kind: project.Command, Command: script, Writable: []string{s.notes}, Env: map[string]string{"NOTES": s.notes}}
}

// apply stores the project, with two commands for its agents, and whatever change does.
func (s shop) apply(h *host, worker, reviewer string, change func(*project.Project)) {
	s.f.Helper()
	p := project.Project{Repo: s.remote, Land: project.Merge, Worker: "coder", Reviewer: "checker", Agents: map[string]project.Agent{"coder": s.command(worker), "checker": s.command(reviewer)}}
	if change != nil {
		change(&p)
	}
	file, err := json.Marshal(p)
	s.f.must(err)
	_, err = h.API.ApplyProject(s.f.ctx(), "shop", "", file)
	s.f.must(err)
}

func (s shop) note(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.notes, name))
	return strings.TrimSpace(string(text))
}

func (s shop) awaitNote(name string) string {
	s.f.Helper()
	s.f.eventually("the note "+name, func() bool { return s.note(name) != "" })
	return s.note(name)
}

var forShop = board.Draft{Project: "shop"}

// output returns all that a ticket's runs have printed.
func (h *host) output(key string) string {
	var text strings.Builder
	_ = h.API.Logs(h.f.Context(), key, false, func(o wire.Output) error {
		text.WriteString(o.Text + o.Note + "\n")
		return nil
	})
	return text.String()
}

// ends waits for a ticket to finish or stop short, and checks which.
func (h *host) ends(key string, status board.Status) wire.Ticket {
	h.f.Helper()
	_, err := h.API.Wait(h.f.ctx(), wire.WaitRequest{Keys: []string{key}, Timeout: "80s"})
	h.f.must(err)
	t := h.ticket(key)
	if t.Status != status {
		history, _ := json.MarshalIndent(t.History, "", "")
		h.f.Fatalf("%s is %s, not %s (%s)\n%s\n%s\n%s", key, t.Status, status, t.Hint, strings.ReplaceAll(string(history), "\n\"", " "), h.output(key), h.output(t.ReviewKey))
	}
	return t
}

func (h *host) awaitsApproval(key string) {
	h.f.Helper()
	h.f.eventually(key+" to wait for a person's approval", func() bool { return strings.HasPrefix(h.ticket(key).Hint, "muster approve") })
}

func (f *fleet) contains(what, text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

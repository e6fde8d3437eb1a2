package doctor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"muster/internal/board/project"
	"muster/internal/runner/agent"
	"muster/internal/runner/driver"
	"muster/internal/runner/repo"
	"muster/internal/runner/sandbox"
)

// pathHint is for a program that the user's shell may well have.
const pathHint = "install it, and restart this host; a service keeps the PATH that muster service install was run with"

// projects tries what this host would need to work each project.
func (v visit) projects() (probes []probe) {
	all := v.Store.Projects()
	if self := v.facts.Fleet.Host(v.Node.Name); self == nil || self.Slots == 0 || len(all) == 0 {
		return nil
	} else if _, err := exec.LookPath("git"); err != nil {
		return []probe{func(context.Context) []Result {
			return []Result{result("git", Fail, pathHint, "git is not on the daemon's PATH, %s", os.Getenv("PATH"))}
		}}
	}
	probes = append(probes, v.sandbox)
	for _, p := range all {
		probes = append(probes, func(ctx context.Context) []Result { return []Result{v.push(ctx, p)} })
		for _, name := range slices.Sorted(maps.Keys(p.Agents)) {
			probes = append(probes, func(ctx context.Context) []Result {
				return []Result{v.agent(ctx, "project."+p.Name+".agent."+name, p.Agents[name])}
			})
		}
	}
	return probes
}

func (v visit) sandbox(context.Context) []Result {
	if v.Settings.Unconfined {
		return []Result{{"sandbox", Warn, "agents run unconfined here", "restart with --unconfined=false"}}
	} else if err := sandbox.Check(); err != nil {
		return []Result{{"sandbox", Fail, "this host runs no agent, since it cannot confine one: " + err.Error(), "use a kernel with Landlock, or restart with --unconfined"}}
	}
	return []Result{{"sandbox", Pass, "agents can be confined", ""}}
}

func (v visit) push(ctx context.Context, p *project.Project) Result {
	check, remote := "project."+p.Name+".push", cmp.Or(p.PushRepo, p.Repo)
	cache, err := repo.Open(ctx, filepath.Join(v.Settings.DataDir, driver.Clones), p.Repo)
	if err == nil {
		err = cache.Prove(ctx, remote)
	}
	if err != nil {
		return result(check, Fail, "let the daemon's user push there with no prompt; a service has no ssh-agent, so use a key with no passphrase, or a credential helper", "%v", err)
	} else if has, err := cache.Has(ctx, p.Repo, "refs/heads/"+p.Base); !has {
		return result(check, Fail, "check repo and base, and muster project apply "+p.Name+" FILE", "%v", cmp.Or(err, errors.New(p.Repo+" has no branch "+p.Base)))
	}
	return result(check, Pass, "", "a spare ref was pushed and deleted, and %s is there", p.Base)
}

func (v visit) agent(ctx context.Context, check string, a project.Agent) Result {
	needed, optional := agent.Secrets(a)
	variables := map[string]string{}
	maps.Copy(variables, a.Env)
	for _, name := range slices.Concat(needed, optional) {
		switch value, err := v.vault.Resolve(ctx, name); {
		case err != nil:
			return result(check, Fail, "muster secret set "+name, "%v", err)
		case value != "":
			variables[name] = value
		case slices.Contains(needed, name):
			return result(check, Fail, "muster secret set "+name, "the secret %s has no value on this host", name)
		}
	}
	if _, err := exec.LookPath(string(a.Kind)); err != nil && (a.Kind == project.Claude || a.Kind == project.Codex) {
		outcome := Fail
		if v.facts.Fleet.Pool([]string{a.Kind.Label()}).Filter(func(name string) bool { return name != v.Node.Name }).Len() > 0 {
			outcome = Warn // another host may be the one that is meant to run it
		}
		return result(check, outcome, pathHint, "%s is not on the daemon's PATH, %s", a.Kind, os.Getenv("PATH"))
	}
	said, remedy := agent.Login(ctx, a, variables)
	if remedy != "" {
		return Result{check, Fail, said, remedy}
	}
	return Result{check, Pass, said, ""}
}

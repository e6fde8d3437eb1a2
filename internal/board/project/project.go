// Package project describes a repository and how it is worked: its agents, its
// pipeline and its prompts. It does no I/O.
package project

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Project is stored in the ledger, so that every host agrees, and no branch can change its own gate.
type Project struct {
	Name        string            `json:"name,omitempty"`
	Repo        string            `json:"repo"`
	Base        string            `json:"base,omitempty"`
	PushRepo    string            `json:"push_repo,omitempty"`
	Gate        string            `json:"gate,omitempty"`
	Land        string            `json:"land"`
	DeployCheck string            `json:"deploy_check,omitempty"`
	Writable    []string          `json:"writable,omitempty" doc:"More paths that the gate and the deploy check may write."`
	Protected   []string          `json:"protected,omitempty" doc:"Paths whose change only a person can accept, besides muster.yaml and the files of CI and of agents."`
	Agents      map[string]Agent  `json:"agents"`
	Worker      string            `json:"worker,omitempty"`
	Reviewer    string            `json:"reviewer,omitempty"`
	Director    string            `json:"director,omitempty"`
	Pipeline    Pipeline          `json:"pipeline,omitempty"`
	Prompts     map[string]string `json:"prompts,omitempty" doc:"A template for each phase whose default is to be replaced."`
}

// TrackerSecrets starts the names of the secrets that connections make, which no agent may have.
const TrackerSecrets = "TRACKER_"

// The ways to land.
const (
	Merge  = "merge"
	ByPull = "pr"
	NoLand = "none"
)

// Kind says how an agent is spoken to.
type Kind string

// The kinds.
const (
	Claude  Kind = "claude"
	Codex   Kind = "codex"
	ACP     Kind = "acp"
	Command Kind = "command"
)

// Kinds lists them.
var Kinds = []Kind{Claude, Codex, ACP, Command}

// Label is what a host that can run the kind offers.
func (k Kind) Label() string { return "agent:" + string(k) }

// Agent is one way to get work done.
type Agent struct {
	Kind     Kind              `json:"kind"`
	Command  string            `json:"command,omitempty" doc:"For sh -c, with the kinds command and acp."`
	Model    string            `json:"model,omitempty"`
	Args     []string          `json:"args,omitempty" doc:"More arguments for claude or codex."`
	Env      map[string]string `json:"env,omitempty"`
	Secrets  []string          `json:"secrets,omitempty" doc:"The names of secrets, which it gets as variables."`
	Writable []string          `json:"writable,omitempty"`
	Account  string            `json:"account,omitempty" doc:"What a usage limit parks. The default is its kind."`
	Fallback string            `json:"fallback,omitempty" doc:"The agent to use while that is parked."`
	Price    *Price            `json:"price,omitempty" doc:"For an estimate, where the agent reports tokens but no cost."`
}

// Price is in dollars for a million tokens.
type Price struct {
	Input  float64 `json:"input"`
	Output float64 `json:"output"`
}

// alwaysProtected is Muster's file, and the settings of CI and of agents.
var alwaysProtected = []string{
	"muster.yaml", ".ci", ".github/workflows", ".github/actions", ".gitlab-ci.yml", ".circleci", ".buildkite", "Jenkinsfile",
	".claude", ".codex", ".mcp.json", "CLAUDE.md", "AGENTS.md",
}

// Protects reports whether a file matches one of the protected patterns, or is under a directory that does.
func (p *Project) Protects(file string) bool {
	patterns := slices.Concat(alwaysProtected, p.Protected)
	for ; file != "." && file != "/"; file = path.Dir(file) {
		for _, pattern := range patterns {
			// With no slash it matches at any depth. Case is ignored, as some file systems do.
			pattern, name := strings.ToLower(strings.Trim(pattern, "/")), strings.ToLower(file)
			if !strings.Contains(pattern, "/") {
				name = path.Base(name)
			}
			if match, _ := path.Match(pattern, name); match {
				return true
			}
		}
	}
	return false
}

// Chain lists an agent and then its fallbacks.
func (p *Project) Chain(name string) (chain []string) {
	for ; name != "" && !slices.Contains(chain, name); name = p.Agents[name].Fallback {
		chain = append(chain, name)
	}
	return chain
}

var (
	namePattern     = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)
	branchPattern   = regexp.MustCompile(`^[\pL\pN_][\pL\pN_./+-]*$`)
	variablePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// CredentialPattern matches a web URL up to the end of a credential in it. Its group is the scheme.
var CredentialPattern = regexp.MustCompile(`(?i)^(https?://)[^/]*@`)

// ValidName reports whether a text can name a project.
func ValidName(name string) bool { return namePattern.MatchString(name) }

// ValidVariable reports whether a text can name a secret, or a variable of an agent's.
func ValidVariable(name string) bool {
	return variablePattern.MatchString(name) && !strings.HasPrefix(name, "MUSTER_")
}

// Complain is told of one thing that is wrong.
type Complain func(field, message string)

func keyword[T ~string](s T) T { return T(strings.ToLower(strings.TrimSpace(string(s)))) }

// Settle fills in the defaults, and complains of all that is wrong.
func (p *Project) Settle(complain Complain) {
	if !ValidName(p.Name) {
		complain("name", fmt.Sprintf("%.70q is not up to 63 lower-case letters, digits, dots, hyphens and underscores", p.Name))
	}
	p.Repo, p.PushRepo = strings.TrimSpace(p.Repo), strings.TrimSpace(p.PushRepo)
	p.Base, p.Land = cmp.Or(strings.TrimSpace(p.Base), "main"), keyword(p.Land)
	checkRemote("repo", p.Repo, complain)
	if p.PushRepo != "" {
		checkRemote("push_repo", p.PushRepo, complain)
	}
	if !branchPattern.MatchString(p.Base) || strings.Contains(p.Base, "..") {
		complain("base", fmt.Sprintf("%.70q is not a branch's name", p.Base))
	}
	if !slices.Contains([]string{Merge, ByPull, NoLand}, p.Land) {
		complain("land", "must be merge, to push to the base; pr, to merge a pull request; or none, to leave the branch")
	}
	if p.Land == NoLand && p.DeployCheck != "" {
		complain("deploy_check", "would never run, since nothing lands")
	}
	checkPaths("writable", p.Writable, complain)
	for _, pattern := range p.Protected {
		if _, err := path.Match(pattern, ""); err != nil {
			complain("protected", fmt.Sprintf("%.70q is not a pattern", pattern))
		}
	}
	p.settleAgents(complain)
	p.settlePipeline(complain)
}

func checkRemote(field, remote string, complain Complain) {
	switch {
	case remote == "":
		complain(field, "is required")
	case strings.HasPrefix(remote, "-") || !strings.Contains(remote, ":") && !path.IsAbs(remote):
		complain(field, "is neither a git URL nor an absolute path")
	case CredentialPattern.MatchString(remote):
		complain(field, "holds a credential, which every host would store and show; use a git credential helper")
	}
}

func checkPaths(field string, paths []string, complain Complain) {
	for _, p := range paths {
		if !path.IsAbs(p) && !strings.HasPrefix(p, "~/") {
			complain(field, fmt.Sprintf("%.70q must start with / or ~/", p))
		}
	}
}

func (p *Project) settleAgents(complain Complain) {
	names := slices.Sorted(maps.Keys(p.Agents))
	known := func(field, name string) {
		if _, found := p.Agents[name]; !found && name != "" {
			complain(field, fmt.Sprintf("%.70q is not one of the agents: %s", name, strings.Join(names, ", ")))
		}
	}
	if p.Worker == "" && len(names) == 1 {
		p.Worker = names[0]
	} else if p.Worker == "" {
		complain("worker", "must name one of the agents")
	}
	known("worker", p.Worker)
	known("reviewer", p.Reviewer)
	known("director", p.Director)
	for _, name := range names {
		a, field := p.Agents[name], "agents."+name+"."
		a.Kind = keyword(a.Kind)
		a.Account = cmp.Or(keyword(a.Account), string(a.Kind))
		switch byShell := a.Kind == Command || a.Kind == ACP; {
		case !slices.Contains(Kinds, a.Kind):
			complain(field+"kind", "must be claude, codex, acp or command")
		case byShell && strings.TrimSpace(a.Command) == "":
			complain(field+"command", "is required")
		case byShell && (a.Model != "" || len(a.Args) > 0):
			complain(field+"command", "takes the place of model and args")
		case !byShell && a.Command != "":
			complain(field+"command", "is only for the kinds command and acp; use args")
		case !ValidName(a.Account):
			complain(field+"account", "is not a name")
		case a.Price != nil && (a.Price.Input < 0 || a.Price.Output < 0):
			complain(field+"price", "is below zero")
		}
		if slices.ContainsFunc(a.Secrets, func(secret string) bool { return strings.HasPrefix(secret, TrackerSecrets) }) {
			complain(field+"secrets", "must not name a tracker's")
		}
		for _, variable := range slices.Concat(a.Secrets, slices.Sorted(maps.Keys(a.Env))) {
			if !ValidVariable(variable) {
				complain(field+"env", fmt.Sprintf("%.40q is not a variable that can be set", variable))
			}
		}
		known(field+"fallback", a.Fallback)
		checkPaths(field+"writable", a.Writable, complain)
		p.Agents[name] = a
	}
}

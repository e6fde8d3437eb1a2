package board

import (
	"fmt"
	"regexp"
	"strings"
)

// Actor is who did something: "operator", or a kind and a name, as in
// "person:ada". It always comes from a credential.
type Actor string

// Operator may do anything, and is the only actor who may file a shell command.
const Operator Actor = "operator"

// HostActor is a daemon acting for the fleet.
func HostActor(name string) Actor { return Actor("host:" + name) }

// PersonActor is a named person. Names ignore letter case.
func PersonActor(name string) Actor { return Actor("person:" + strings.ToLower(name)) }

// AgentActor is an outside agent.
func AgentActor(name string) Actor { return Actor("agent:" + strings.ToLower(name)) }

// RunActor is the command of a running ticket.
func RunActor(key Key) Actor { return Actor("run:" + key.String()) }

func (a Actor) split() (kind, name string) {
	kind, name, _ = strings.Cut(string(a), ":")
	return kind, name
}

func (a Actor) is(kind string) bool { return strings.HasPrefix(string(a), kind+":") }

// Person reports whether the actor is a person, as the operator is.
func (a Actor) Person() bool { return a == Operator || a.is("person") }

func (a Actor) fleet() bool { return a.is("host") }

// Run reports whether the actor is a command that the fleet started.
func (a Actor) Run() bool { return a.is("run") }

// Names reports whether an assignee is the actor. One with no kind is the person or the agent of that name.
func (a Actor) Names(actor Actor) bool {
	kind, name := actor.split()
	return a != "" && (a == actor || string(a) == name && (kind == "person" || kind == "agent"))
}

var assigneePattern = regexp.MustCompile(`^((person|agent):)?[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// ParseAssignee reads the name of whoever is to work or review a ticket.
func ParseAssignee(s string) (Actor, error) {
	s = strings.ToLower(strings.TrimPrefix(strings.TrimSpace(s), "@"))
	if kind, name, found := strings.Cut(s, ":"); found {
		s = kind + ":" + strings.TrimSpace(name)
	}
	if !assigneePattern.MatchString(s) {
		return "", fmt.Errorf("%.70q is not a name, such as ada, person:ada or agent:bot", s)
	}
	return Actor(s), nil
}

// Right is something that an actor may be allowed to do.
type Right string

// The rights, each worded to follow "may not".
const (
	Read    Right = "read the board"
	Work    Right = "change tickets" // which ones, and how, is for the guards to say
	Decide  Right = "decide for a person"
	File    Right = "file tickets"
	Command Right = "set a shell command, its directory or its environment"
	Operate Right = "operate the fleet"
)

// May returns nil if the actor has the right.
func (a Actor) May(right Right) error {
	if a == Operator || right == Read || right == Work || right == Decide && a.Person() || right == File && (a.Person() || a.is("agent")) {
		return nil
	} else if right == Decide {
		return forbidden(a, string(right))
	}
	return Errorf(Forbidden, "%s may not %s", a, right).Try("ask the operator, who can run this on any worker")
}

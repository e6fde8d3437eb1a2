package board

import "strings"

// Actor is who did something: "operator", or a kind and a name, as in
// "person:ada". It always comes from a credential.
type Actor string

// Operator may do anything, and is the only actor who may file a shell command.
const Operator Actor = "operator"

// HostActor is a daemon acting for the fleet.
func HostActor(name string) Actor { return Actor("host:" + name) }

// PersonActor is a named person.
func PersonActor(name string) Actor { return Actor("person:" + name) }

// AgentActor is an outside agent.
func AgentActor(name string) Actor { return Actor("agent:" + name) }

// RunActor is the command of a running ticket.
func RunActor(key Key) Actor { return Actor("run:" + key.String()) }

// Right is something that an actor may be allowed to do.
type Right string

// The rights, each worded to follow "may not".
const (
	Read    Right = "read the board"
	File    Right = "file tickets"
	Steer   Right = "cancel or retry tickets"
	Command Right = "file a shell command"
	Operate Right = "operate the fleet"
)

// May returns nil if the actor has the right.
func (a Actor) May(right Right) error {
	kind, _, _ := strings.Cut(string(a), ":")
	if a == Operator || right == Read ||
		right == File && (kind == "person" || kind == "agent") ||
		right == Steer && kind == "person" {
		return nil
	}
	return Errorf(Forbidden, "%s may not %s", a, right).Try("ask the operator, who can run this on any worker")
}

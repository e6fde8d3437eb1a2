// Package driver is the process that does one run of a project's ticket: its work,
// its review or its landing.
//
// The keeper starts it like any command. So all that it does, git's pushes included, is
// frozen and killed with the run, and its standard error is the run's log. It has the
// host's credentials. The agents and gates that it starts are confined, and have none.
package driver

import (
	"time"

	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/runner/sandbox"
	"muster/internal/runner/secret"
	"muster/internal/tickets"
)

// Command is the hidden subcommand that runs [Main].
const Command = "driver"

// The directories that a host keeps for projects, within its data directory.
const (
	Clones      = "clones"
	Trees       = "trees"
	Caches      = "caches"
	Checkpoints = "checkpoints"
	Salvage     = "salvage"
)

// Parting is how long a run that has moved its own ticket may take to end by itself.
const Parting = 15 * time.Second

// Job is what a driver reads on standard input. It answers with a [board.Ending] on standard output.
type Job struct {
	Ticket  *board.Ticket
	Work    *board.Ticket // what a review or a director is about
	Project *project.Project

	DataDir string // which is also its working directory
	Socket  string // of the daemon, from there
	Name    string // of the run
	Token   string // the driver's own
	Environ []string
	Policy  sandbox.Policy
	Masks   secret.Values

	CheckpointEvery, IdleLimit time.Duration
}

// The routes on which the daemon serves a driver.
const (
	Prefix         = "/driver/v1/"
	UpdatePath     = Prefix + "update"
	MergePath      = Prefix + "merge" // GET asks whether the pull request is merged, and PUT merges it
	CheckpointPath = Prefix + "checkpoint"
)

// Request records an update, and asks for the values of some secrets.
type Request struct {
	tickets.Update
	Needed, Optional []string
	Look             bool // it wants only the ticket
}

// Reply is the run's standing after a request.
type Reply struct {
	tickets.Standing
	Comments []string // by others than the run, oldest first
	Secrets  map[string]string
}

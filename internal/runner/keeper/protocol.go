// Package keeper is the small process that starts every run, and the daemon's
// handle on it.
//
// Both hold the lease's deadline and freeze the runs when it passes, and when
// either dies the other kills them. So runs outlive their lease only if the
// daemon and the keeper fail together.
package keeper

import (
	"time"

	"muster/internal/runner/proctree"
	"muster/internal/runner/secret"
)

// Command is the hidden subcommand that runs [Main].
const Command = "keeper"

// Launch describes a run.
type Launch struct {
	Name    string
	Args    []string
	Input   []byte
	Masks   secret.Values // kept out of its log
	Dir     string
	Scratch bool // make Dir first, and remove it afterwards if it is empty
	Env     []string
	Log     string // made at the first output
	Listen  bool   // keep the start of standard output for the Exit
	Answers bool   // and leave it out of the log, since it is meant for the daemon
	Timeout time.Duration
	// Patience is the time between SIGTERM and SIGKILL.
	Patience time.Duration
}

// Ending says why a run ended.
type Ending string

// The endings.
const (
	Exited   Ending = "exited" // by itself
	TimedOut Ending = "timed out"
	Stopped  Ending = "stopped"
	BadDir   Ending = "bad directory"
	Faulted  Ending = "faulted" // through a fault of this host
)

// Exit reports a run whose processes are all dead.
type Exit struct {
	Name    string
	Ending  Ending
	Success bool
	Detail  string // such as "exit status 1"
	Output  string `json:",omitempty"`
	// OutOfMemory is set if the kernel killed a process on this host for want of memory during the run.
	OutOfMemory bool `json:",omitempty"`
}

// order is one line from the daemon. One field is set, but a launch comes with the deadline too.
type order struct {
	Host   proctree.Tag `json:",omitempty"` // the first order
	Renew  Instant      `json:",omitempty"`
	Launch *Launch      `json:",omitempty"`
	Stop   string       `json:",omitempty"` // SIGTERM first
	Kill   string       `json:",omitempty"`
}

// report is one line from the keeper: an exit, or with none the answer to a renewal.
type report struct {
	Exit *Exit `json:",omitempty"`
}

package health

import (
	"fmt"
	"slices"

	"muster/cluster"
	"muster/internal/ledger"
	"muster/ownership"
)

// Survival says how many more hosts the fleet can lose and go on working, whichever they are.
type Survival struct {
	Voters   []string `json:"voters"`
	Survives int      `json:"survives" doc:"How many more hosts the fleet can lose, whichever they are."`
	Improve  string   `json:"improve" doc:"What would raise that."`
}

// Survival works that out from the hosts that hold the ledger, or where none does, from the workers.
func (f Facts) Survival() Survival {
	s, embedded := Survival{Voters: []string{}}, f.Ledger.Kind() == ledger.Embedded
	var needed, down []string
	for _, h := range f.Fleet.Hosts {
		if h.Seat == ownership.Voter {
			s.Voters = append(s.Voters, h.Name)
		}
		if h.Seat == ownership.Voter || !embedded && slices.Contains(f.Fleet.Raw.Names(), h.Name) {
			if needed = append(needed, h.Name); !h.Booted() || h.Challenged() {
				down = append(down, h.Name)
			}
		}
	}
	if s.Survives = len(needed) - len(down) - 1; embedded {
		s.Survives -= len(needed) / 2
	}
	switch s.Survives = max(0, s.Survives); {
	case !f.Contact.InTouch || f.Contact.Refusal != nil:
		s.Survives, s.Improve = 0, "restore this host's path to "+f.Ledger.Kind().Authority()
	case len(down) > 0:
		s.Improve = "start " + down[0]
	case !embedded:
		s.Improve = "add a worker"
	case len(needed) >= cluster.Quorum:
		s.Improve = "move to a git or etcd ledger"
	case f.mayVote() >= cluster.Quorum:
		s.Improve = "wait for three workers to be up and to copy the ledger"
	case f.Fleet.Raw.Len() > 1:
		s.Improve = "move to a git ledger, or have three workers that may vote"
	default:
		s.Improve = "add two workers, or one and a git ledger"
	}
	return s
}

func (f Facts) mayVote() int {
	return f.Fleet.Raw.Filter(func(name string) bool { return f.Fleet.Host(name).CanVote }).Len()
}

func (f Facts) aboutLedger() []Notice {
	all := []Notice{}
	add := func(code, message, hint string) { all = append(all, Notice{code, message, hint}) }
	toReach, toWrite := "check this host's network and credentials for "+f.Ledger.URL, "check that this host may write to "+f.Ledger.URL+", and that it has room"
	if f.Ledger.Kind() == ledger.Embedded {
		toReach = "start the voters that are down; muster hosts lists them"
		toWrite = "check the voters' disks, and restart them one by one, which gives back the space of compacted history"
	}
	if f.Ledger.Kind() != ledger.Embedded && slices.ContainsFunc(f.Fleet.Hosts, func(h *ownership.Host) bool { return h.Name == f.Self && h.Class == ownership.Monitor }) {
		toReach = "start a worker, through which a monitor follows the ledger"
	}
	if away := "this host cannot reach the ledger, so nothing runs or changes here"; !f.Contact.InTouch && f.Contact.Cause != nil && f.Ledger.Kind() != ledger.Embedded {
		add("ledger_away", away+": "+f.Contact.Cause.Error(), toReach)
	} else if !f.Contact.InTouch {
		add("ledger_away", away, toReach)
	}
	if f.Contact.Refusal != nil {
		add("ledger_unwritable", "this host can read the ledger, but not write to it: "+f.Contact.Refusal.Error(), toWrite)
	}
	if f.Seal != nil {
		add("ledger_sealed", fmt.Sprintf("nothing changes while %s moves the ledger to %s", f.Seal.By, f.Seal.To.URL), "muster status, in a moment")
	}
	return all
}

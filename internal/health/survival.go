package health

import (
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
		s.Survives, s.Improve = 0, "restore this host's path to "+f.Ledger.Kind().Traits().Authority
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

package ownership

import (
	"slices"
	"time"
)

// LongOutage is how long a host must hear no peer before it falls back to its
// last good roster.
const LongOutage = 5 * time.Minute

// Sight is what gossip says of a host.
type Sight string

// The sights.
const (
	Unseen  Sight = ""
	Alive   Sight = "alive"
	Stalled Sight = "stalled" // its process answers, but its heartbeat has stopped
	Dead    Sight = "dead"
	Gone    Sight = "gone" // it said goodbye
)

// Liveness is one host's view of the others.
type Liveness struct {
	Self   string
	Sights map[string]Sight
	// DeafFor is how long Self has heard no other worker. It is zero while it hears one.
	DeafFor time.Duration
	// LastGood names the live workers of the last settled view that had a
	// peer in it. Leave it empty to stay on the raw roster through an outage.
	LastGood []string
}

// Rosters are the sets of workers that keys are hashed over.
type Rosters struct {
	Raw      Roster // every enrolled worker
	Dispatch Roster // positively alive, and open to new work
	Recovery Roster // not proven dead
	// Outage is set while this host hears none of the workers that should be up.
	Outage bool

	slotted Roster // those of Dispatch that have slots
	held    Roster // would be in Dispatch but for a restore hold
	hosts   map[string]*Host
}

// NewRosters works out the rosters from the ledger's records and from gossip.
func NewRosters(hosts []*Host, l Liveness) Rosters {
	r := Rosters{hosts: make(map[string]*Host, len(hosts))}
	for _, h := range hosts {
		if h.Class == Worker && h.Phase != Removed {
			r.hosts[h.Name] = h
			r.Raw.add(h.Name)
			r.Outage = r.Outage || l.DeafFor > 0 && h.Name != l.Self && h.Booted()
		}
	}
	for _, name := range r.Raw.names {
		h := r.hosts[name]
		alive := l.alive(h, r.Outage)
		if h.Phase == Up && !h.Challenged() && (alive || l.Sights[name] == Unseen) || h.Phase == Enrolled {
			r.Recovery.add(name)
		}
		switch {
		case !alive || h.Challenged() || h.Withdrawn() != "":
		case h.Held():
			r.held.add(name)
		default:
			if r.Dispatch.add(name); h.Slots > 0 {
				r.slotted.add(name)
			}
		}
	}
	return r
}

func (l Liveness) alive(h *Host, outage bool) bool {
	switch {
	case h.Name == l.Self, l.Sights[h.Name] == Alive:
		return true
	case h.Answers > 0:
		// It has proved through the ledger that it is gossip that is at fault.
		// Should it die, the next challenge takes it out.
		return true
	case !outage:
		return false
	}
	// Hearing nobody says more about this host than about the others.
	return l.DeafFor < LongOutage || len(l.LastGood) == 0 || slices.Contains(l.LastGood, h.Name)
}

// Chores returns the workers whose turn at a chore comes first.
func (r Rosters) Chores() Roster {
	if r.Dispatch.Len() > 0 {
		return r.Dispatch
	}
	return r.Recovery
}

// Turn is how long a worker must wait before it does the chore of a key, which takes
// no slot. Those outside the dispatch roster come last, so that a drained fleet still does them.
func (r Rosters) Turn(key, host string) (time.Duration, bool) {
	if turn, may := r.Dispatch.Turn(key, host); may {
		return turn, true
	}
	turn, may := r.Recovery.Filter(func(name string) bool { return !r.Dispatch.Has(name) }).Turn(key, host)
	return turn + time.Duration(r.Dispatch.Len())*Patience, may
}

// Host returns an enrolled worker's record, or nil.
func (r Rosters) Host(name string) *Host { return r.hosts[name] }

package board

// Stall says whose turn it is for a ticket that has stopped.
type Stall string

// The classes of stall.
const (
	ForPerson    Stall = "person"  // a person has a decision to make
	GivenUp      Stall = "machine" // the fleet ran out of tries, and may be let pull it again
	Unattributed Stall = "unknown" // nothing says why, so nothing is done about it
)

// Stalls lists them.
var Stalls = []Stall{ForPerson, GivenUp, Unattributed}

// Stall classes the ticket, or is "" for one that has not stopped.
func (t *Ticket) Stall(board Tickets) Stall {
	switch b := t.Block; {
	case t.onlyQueued(), !Holdup(t, board).Person:
		return ""
	case t.givenUp():
		return GivenUp
	case t.Status == Blocked && (b == nil || !b.By.Person() && (b.Reason == "" || b.Reason == "unknown")):
		return Unattributed
	}
	return ForPerson
}

func (t *Ticket) givenUp() bool {
	return t.Status == Blocked && t.Block != nil && t.Block.Hold && t.Block.Reason != ForDecision && t.exhausted() && t.Returns < MaxReturns
}

// again is the allowance of a ticket that is pulled again. What it has spent and how often it has come back still count.
func (s Spent) again() Spent {
	s.Attempts, s.Takeovers, s.Faults, s.Repulled = 0, 0, 0, true
	return s
}

// Repull gives a ticket that the fleet gave up on its tries once more. Only a person can do so a second time.
func (e *Edit) Repull(key Key) error {
	e.tell(key, Event{Name: TicketRepulled, Message: "the fleet had given up on it, and tries it once more"})
	return e.move(key, Todo, "", func(t *Ticket) { t.Spent = t.again() })
}

func (t trial) repulled() bool {
	return t.By.fleet() && t.was.givenUp() && !t.was.Repulled && t.is.Status == Todo && t.is.Spent == t.was.again()
}

package tickets

import (
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
)

// checkCycles refuses a change after which a ticket from first to last would wait for itself.
//
// The walk may read more tickets than one commit can be conditional on. So every change
// that could close a cycle rewrites the key sequence instead, which puts them in one order.
func (r Rules) checkCycles(c *ledger.Change, edited map[board.Key]*board.Ticket, first, last board.Key) error {
	if _, err := reserve(c, 0); err != nil {
		return err
	}
	all := board.NewOverlay(unbound{c, r.Replica})
	all.Changed = edited
	if refusal := board.CheckCycles(all, first, last); refusal != nil {
		return refusal
	}
	return nil
}

// unbound is every ticket as a change would leave it, staged ones too, read with no condition on the change.
type unbound struct {
	change  *ledger.Change
	replica Replica
}

func (u unbound) recent(key board.Key) *board.Ticket {
	if t, written := u.change.Written(key); written {
		return t
	}
	return u.replica.Staged(key)
}

func (u unbound) Project(name string) *project.Project { return u.replica.Project(name) }

func (u unbound) Lookup(key board.Key) *board.Ticket {
	if t := u.recent(key); t != nil {
		return t
	}
	return u.replica.Lookup(key)
}

func (u unbound) Status(key board.Key) board.Status {
	if t := u.recent(key); t != nil {
		return t.Status
	}
	return u.replica.Status(key)
}

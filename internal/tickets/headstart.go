package tickets

import (
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
)

// Dispatcher decides what this host starts. Neither method waits.
type Dispatcher interface {
	// Reserve keeps a slot for a ticket that is being filed, if this host would be the first to claim it.
	Reserve(*board.Ticket) (boot ownership.BootID, reserved bool)
	// Release ends one reservation, once the replica shows whether its claim has won.
	Release(won bool)
}

// DispatchBy has each later filing ask a dispatcher for a [HeadStart].
func (s *Service) DispatchBy(d Dispatcher) { s.dispatcher.Store(&d) }

// HeadStart claims a ticket in the commit that files it, which spares it a turn at the ledger.
// With no dispatcher it does nothing.
type HeadStart struct {
	Dispatcher Dispatcher
	claimed    bool
}

func (s *Service) newHeadStart() *HeadStart {
	if d := s.dispatcher.Load(); d != nil {
		return &HeadStart{Dispatcher: *d}
	}
	return new(HeadStart)
}

// Try adds the claim to a change that files a ticket. If it cannot, the ticket waits for a pass like any other.
func (h *HeadStart) Try(c *ledger.Change, r Rules, key board.Key) {
	t, _ := c.Written(key)
	if h.Dispatcher == nil || t == nil {
		return
	}
	if boot, reserved := h.Dispatcher.Reserve(t); reserved {
		if h.claimed = c.Part(func(c *ledger.Change) error { return r.Claim(c, key, boot) }) == nil; !h.claimed {
			h.Dispatcher.Release(false)
		}
	}
}

// End must follow each try, when its change has been committed or given up.
func (h *HeadStart) End(committed bool) {
	if h.claimed {
		h.claimed = false
		h.Dispatcher.Release(committed)
	}
}

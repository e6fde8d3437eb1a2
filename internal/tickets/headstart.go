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
	// Release ends one reservation.
	Release(won bool)
}

// DispatchBy has each later filing ask a dispatcher for a [HeadStart].
func (s *Service) DispatchBy(d Dispatcher) { s.dispatcher.Store(&d) }

// HeadStart claims a ticket in the commit that files it, which spares it a turn at the ledger.
// With no dispatcher it only files.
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

// File is [Rules.File], with the claim if it can have one. If not, the ticket waits for a pass like any other.
// It may be called again, to build the change afresh.
func (h *HeadStart) File(c *ledger.Change, r Rules, by board.Actor, born board.Ticket) (key board.Key, fresh bool, err error) {
	h.End(false)
	if key, fresh, err = r.File(c, by, born); !fresh || err != nil || h.Dispatcher == nil {
		return key, fresh, err
	}
	t, _ := c.Written(key)
	if boot, reserved := h.Dispatcher.Reserve(t); reserved {
		if h.claimed = c.Part(func(c *ledger.Change) error { return r.Claim(c, key, boot) }) == nil; !h.claimed {
			h.Dispatcher.Release(false)
		}
	}
	return key, true, nil
}

// End follows the commit, or the giving up. A claim that lands after that waits for a slot, as any late one does.
func (h *HeadStart) End(committed bool) {
	if h.claimed {
		h.claimed = false
		h.Dispatcher.Release(committed)
	}
}

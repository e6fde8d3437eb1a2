package health

import (
	"context"

	"muster/config"
	"muster/internal/board"
	"muster/internal/ledger"
)

// Repair is something that the fleet can do about a notice. Its setting is repair_ and its name.
type Repair string

// The repairs.
const (
	Restart Repair = "restart" // which the watchdog makes itself
	Drain   Repair = "drain"
	Hold    Repair = "hold"
	Repull  Repair = "repull"
)

// mend names a notice's repair, unless that is off.
func (f Facts) mend(r Repair, n Notice) Notice {
	modes := f.Settings.Repairs
	if mode := map[Repair]config.RepairMode{Restart: modes.Restart, Drain: modes.Drain, Hold: modes.Hold, Repull: modes.Repull}[r]; mode != config.Off {
		n.Repair, n.Mode = r, mode
	}
	return n
}

// repair makes the repairs that are enforced, and logs once each of those in shadow, if that chore is this worker's.
func (o *Observer) repair(ctx context.Context, checks []Check) {
	shadowed := map[Notice]bool{}
	defer func() { o.shadowed = shadowed }()
	if o.Node.View().Chores().Owner("health") != o.Node.Name {
		return
	}
	drained := false
	for _, c := range checks {
		for _, n := range c.Notices {
			log, id := o.Log.With("repair", n.Repair, "why", n.Message), Notice{Repair: n.Repair, Ticket: n.Ticket, Host: n.Host}
			switch {
			case n.Repair == "" || n.Repair == Restart, n.Repair == Drain && drained: // one at a time, so never the last
			case n.Mode == config.Shadow:
				if shadowed[id] = true; !o.shadowed[id] {
					log.Info("a repair is in shadow, and was not made")
				}
			default:
				drained = drained || n.Repair == Drain
				if err := o.make(ctx, n); err != nil {
					log.Warn("a repair failed", "cause", err)
				} else {
					log.Warn("made a repair")
				}
			}
		}
	}
}

func (o *Observer) make(ctx context.Context, n Notice) error {
	if n.Repair == Drain {
		return o.Node.Drain(ctx, board.HostActor(o.Node.Name), n.Host, true)
	}
	return o.Store.Update(ctx, func(c *ledger.Change) error {
		return o.Tickets.Edit(c, func(e *board.Edit) error {
			if e.Lookup(n.Ticket) == nil {
				return board.NotFound(n.Ticket)
			} else if n.Repair == Repull {
				return e.Repull(n.Ticket)
			}
			return e.Move(n.Ticket, board.Move{To: board.Blocked, Code: string(board.Resource), Reason: n.Message})
		})
	})
}

package cluster

import (
	"context"
	"slices"
	"time"

	"muster/config"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
)

// Tell records why a host's record has changed.
type Tell func(name board.EventName, message string)

// EditHost applies edit to a host's record. The record is written only if edit
// tells of a change, so none goes unexplained.
func EditHost(c *ledger.Change, name string, by board.Actor, edit func(*ownership.Host, Tell) error) error {
	h, err := ledger.Get(c, ledger.HostKey(name))
	if err != nil {
		return err
	} else if h == nil {
		return board.Errorf(board.NoSuchThing, "there is no host named %.70q", name).Try("muster hosts")
	}
	told := false
	err = edit(h, func(event board.EventName, message string) {
		told = true
		c.Tell(board.Event{Name: event, Time: time.Now(), Actor: by, Host: name, Message: message})
	})
	if err == nil && told {
		ledger.Put(c, ledger.HostKey(name), h)
	}
	return err
}

// editMember is EditHost for an operator, who may have mistyped the name.
func (n *Node) editMember(ctx context.Context, name string, by board.Actor, edit func(*ownership.Host, Tell) error) error {
	return n.store.Update(ctx, func(c *ledger.Change) error {
		var names []string
		for _, h := range n.store.Hosts() {
			if h.Phase != ownership.Removed {
				names = append(names, h.Name)
			}
		}
		if len(names) > 0 && !slices.Contains(names, name) {
			return board.Errorf(board.NoSuchThing, "there is no host named %.70q; the nearest is %s", name, config.Nearest(name, names)).Try("muster hosts")
		}
		return EditHost(c, name, by, edit)
	})
}

// Drain stops a worker from taking new tickets, or lets it again. Its runs go on.
func (n *Node) Drain(ctx context.Context, by board.Actor, name string, draining bool) error {
	return n.editMember(ctx, name, by, func(h *ownership.Host, tell Tell) error {
		switch {
		case h.Class != ownership.Worker:
			return board.Errorf(board.ValidationFailed, "%s is a %s, which runs nothing", name, h.Class).Try("muster hosts")
		case h.Draining == draining:
		case draining:
			tell(board.HostDraining, "takes no new tickets")
		default:
			tell(board.HostUndrained, "takes tickets again")
		}
		h.Draining = draining
		return nil
	})
}

// Remove asks for a host to be removed. That is done once its runs have stopped
// or it has expired, and its seat in the ledger has passed on.
func (n *Node) Remove(ctx context.Context, by board.Actor, name string) error {
	return n.store.Update(ctx, func(c *ledger.Change) error {
		heir := false
		for _, h := range n.store.Hosts() {
			if h.Name != name && mayVote(h) && h.Booted() {
				// Reading it keeps two hosts from each being the other's heir.
				other, err := ledger.Get(c, ledger.HostKey(h.Name))
				if heir = err == nil && mayVote(other); heir {
					break
				}
			}
		}
		return EditHost(c, name, by, func(h *ownership.Host, tell Tell) error {
			switch {
			case h.Removing || h.Phase == ownership.Removed:
			case h.Seat == ownership.Voter && !heir:
				return board.Errorf(board.Conflict, "%s holds the ledger, and no other worker is up to take it over", name).Try("muster invite")
			default:
				h.Removing = true
				tell(board.HostRemoving, "asked to hand over and leave")
			}
			return nil
		})
	})
}

// Pause stops every host from starting tickets, or lets them again. Runs go on.
func (n *Node) Pause(ctx context.Context, by board.Actor, paused bool) error {
	event := board.Event{Name: board.FleetResumed, Actor: by, Message: "tickets start again"}
	if paused {
		event.Name, event.Message = board.FleetPaused, "no new ticket starts"
	} else if n.store.Fleet().Drill {
		return board.Errorf(board.Forbidden, "this fleet is a drill, whose runs would push to the real repositories and lock the real fleet out").Try("muster restore FILE, with no --drill, to work from that backup")
	}
	return n.editFleet(ctx, event, func(f *ledger.Fleet) { f.Paused = paused })
}

// SetCaps changes those of the caps on spending that are given.
func (n *Node) SetCaps(ctx context.Context, by board.Actor, caps board.Caps) error {
	return n.editFleet(ctx, board.Event{Name: board.CapsSet, Actor: by, Message: "the caps on spending have changed"}, func(f *ledger.Fleet) { f.Caps = caps.Over(f.Caps) })
}

// RevokeTokens ends every API token made so far, but for those of runs.
func (n *Node) RevokeTokens(ctx context.Context, by board.Actor) error {
	event := board.Event{Name: board.TokensRevoked, Actor: by, Message: "every earlier API token is void"}
	return n.editFleet(ctx, event, func(f *ledger.Fleet) { f.TokenSerial++ })
}

func (n *Node) editFleet(ctx context.Context, event board.Event, edit func(*ledger.Fleet)) error {
	return n.store.Update(ctx, func(c *ledger.Change) error {
		fleet, err := ledger.Get(c, ledger.FleetKey)
		if err != nil || fleet == nil {
			return err
		}
		before := *fleet
		if edit(fleet); *fleet != before {
			event.Time = time.Now()
			ledger.Put(c, ledger.FleetKey, fleet)
			c.Tell(event)
		}
		return nil
	})
}

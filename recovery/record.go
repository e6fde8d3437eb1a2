package recovery

import (
	"fmt"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
)

// start writes a new boot into this host's record. A host whose last boot did
// not end on purpose is back from the dead, and holds itself out of dispatch.
func (l *Lease) start(h *ownership.Host, tell cluster.Tell) {
	if h.Boot == l.boot || h.MayRunBeyond(l.Home) {
		return // an earlier try has landed after all, or a twin's has
	}
	flapped := (h.Booted() || h.Phase == ownership.Expired) && h.Boot != l.Store.CleanStop()
	s := l.Settings
	h.Begin(l.boot)
	h.Offer = ownership.Offer{Version: config.Version(), Speaks: ledger.Speaks, Slots: s.Slots, Labels: s.Labels, Agents: l.Agents, CanVote: s.Voter, Grace: s.Grace}
	h.Retention = ownership.Retention{For: s.ArchiveFor, Space: s.ArchiveSpace}
	h.Addr, h.Home = l.Node.Address(), l.Home
	tell(board.HostStarted, fmt.Sprintf("is up at %s, slots: %d", h.Addr, h.Slots))
	if flapped && s.RestoreHold > 0 {
		hold := h.Flap(s.RestoreHold, time.Now())
		tell(board.HostHeld, fmt.Sprintf("is back from the dead, and is held for %v", hold))
	}
}

// update brings the record of the present boot up to date.
func (l *Lease) update(h *ownership.Host, tell cluster.Tell) {
	if !h.In(l.boot) {
		return
	}
	if h.Challenged() {
		h.Answers = h.Challenges
		l.Log.Warn("answered a challenge; if these go on, check that gossip can reach this host", "address", l.Node.Address())
		tell(board.HostAnswered, "is alive, and keeps its work")
	}
	if address := l.Node.Address(); h.Addr != address {
		h.Addr = address
		tell(board.HostMoved, "is at "+address+" now")
	}
	if h.Held() && time.Now().After(h.HeldUntil) {
		h.HeldUntil = time.Time{}
		tell(board.HostRestored, "has served its hold")
	}
	if fault := l.Fault(); (fault == "") != (h.Sidelined == "") {
		if h.Sidelined = fault; fault == "" {
			tell(board.HostRestored, "is no longer sidelined")
		} else {
			l.Log.Error("this host is sidelined", "cause", fault)
			tell(board.HostSidelined, fault)
		}
	}
}

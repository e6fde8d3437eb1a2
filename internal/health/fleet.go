package health

import (
	"cmp"
	"maps"
	"slices"

	"muster/cluster"
	"muster/internal/ledger"
	"muster/ownership"
)

// The invariants of the fleet, which every host judges alike.

func on(host string, n Notice) Notice {
	n.Host = host
	return n
}

func (f Facts) monitor() bool {
	return slices.ContainsFunc(f.Fleet.Hosts, func(h *ownership.Host) bool { return h.Name == f.Self && h.Class == ownership.Monitor })
}

func (f Facts) hosts() (all []Notice) {
	for _, name := range f.Fleet.Raw.Names() {
		h, upOrRemove := f.Fleet.Host(name), "muster up on it, or muster hosts remove "+name
		switch sight := f.Fleet.Sights[name]; {
		case h.Phase == ownership.Expired:
			all = append(all, on(name, notice("host_expired", upOrRemove, "%s was lost", name)))
		case h.Phase == ownership.Enrolled && slices.Contains(f.Unstarted, name):
			all = append(all, on(name, notice("host_stranded", upOrRemove, "%s has joined, but has never started", name)))
		case h.Booted() && h.Sidelined != "":
			all = append(all, on(name, notice("host_sidelined", "mend that on "+name+"; it tries again by itself", "%s is sidelined: %s", name, h.Sidelined)))
		case h.Booted() && h.Answers > 0 && !h.Challenged() && name != f.Self && sight != ownership.Alive:
			all = append(all, on(name, notice("gossip_fault", "open "+h.Addr+" for both UDP and TCP", "%s answers through the ledger, but gossip does not reach it", name)))
		}
	}
	return all
}

// unproductive is how many tickets in a row a worker must fail, which others then finish.
const unproductive = 5

func (f Facts) productivity() (all []Notice) {
	for _, name := range f.Fleet.Raw.Names() {
		if h := f.Fleet.Host(name); f.Misses[name] >= unproductive && !h.Draining {
			n := on(name, notice("host_unproductive", "muster events --host "+name+" --name ticket.failed; mend it, or muster drain "+name,
				"%s has failed %d tickets in a row that other hosts then finished", name, f.Misses[name]))
			if f.Fleet.Dispatch.Len() > 1 {
				n = f.mend(Drain, n)
			}
			all = append(all, n)
		}
	}
	return all
}

func (f Facts) failover() []Notice {
	switch eligible := f.mayVote(); {
	case f.Ledger.Kind() != ledger.Embedded:
	case f.Fleet.Raw.Len() > 1 && eligible < cluster.Quorum:
		return []Notice{notice("no_failover", "muster ledger move git+URL, or muster invite", "failover needs three voters or a git ledger; as it is, losing the host that holds the ledger stops the fleet")}
	case eligible >= cluster.Quorum && len(f.Survival().Voters) < cluster.Quorum:
		return []Notice{notice("voters_pending", "muster status, in a moment", "there is no failover until three workers are up and have copied the ledger")}
	}
	return nil
}

func (f Facts) versions() (all []Notice) {
	for _, h := range f.Fleet.Hosts {
		if version := f.Versions[h.Name]; version != "" && version != f.Versions[f.Self] && h.Phase != ownership.Removed {
			all = append(all, on(h.Name, notice("mixed_versions", "upgrade the older, one host at a time; they work together meanwhile", "%s runs %s, and this host %s", h.Name, version, f.Versions[f.Self])))
		}
	}
	return all
}

func (f Facts) budget() []Notice {
	const wary = 0.8
	switch p := f.Purse; {
	case p.Today.Runs == 0:
	case p.Closed() != "":
		return []Notice{notice("day_cap", "muster spend", "%s, so no agent starts", p.Closed())}
	case p.Today.Cost() >= wary*p.Caps.Day:
		return []Notice{notice("budget_low", "muster spend --day DOLLARS, or let it stop there", "the fleet has spent $%.2f of today's $%g", p.Today.Cost(), p.Caps.Day)}
	case float64(p.Today.Unknown) >= wary*float64(p.Caps.DayRuns):
		return []Notice{notice("budget_low", "muster spend --day-runs N, or let it stop there", "the fleet has made %d of today's %d runs of unknown cost", p.Today.Unknown, p.Caps.DayRuns)}
	}
	return nil
}

func (f Facts) trackers() (all []Notice) {
	for _, name := range slices.Sorted(maps.Keys(f.Pollers)) {
		if trouble := f.Pollers[name].Trouble; trouble != "" {
			all = append(all, notice("tracker_failing", "if its token has changed or lacks a right, run its muster connect again", "the tracker of %s cannot be used: %s", name, trouble))
		}
	}
	for _, name := range f.Unconnected {
		all = append(all, notice("no_forge", "muster connect github --project "+name, "the project %s lands by pull request, and is not connected to GitHub", name))
	}
	return all
}

func (f Facts) alerts() []Notice {
	for _, key := range slices.Sorted(maps.Keys(f.Alerts)) {
		if a := f.Alerts[key]; !a.Sent && a.Tries > 1 {
			return []Notice{notice("alerts_unsent", "muster doctor --send-alert, on each host that sends them",
				"alerts could not be sent, and are being tried again: %s", cmp.Or(a.Failure, "their sender stopped"))}
		}
	}
	return nil
}

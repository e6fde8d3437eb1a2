package doctor

import (
	"context"
	"errors"
	"runtime"
	"syscall"
	"time"

	"muster/ownership"
)

// Leases need no shared clock. Back-offs, invitations, tokens and the order of history do, roughly.
const (
	skewWarning = 2 * time.Second
	skewFailure = 5 * time.Minute
)

func (v visit) peers() (probes []probe) {
	for _, p := range v.Node.Peers() {
		h := v.Store.Host(p.Name)
		switch sight := v.facts.Fleet.Sights[p.Name]; {
		case h == nil:
		case h.Phase == ownership.Stopped && sight != ownership.Alive, h.Class != ownership.Worker && sight == ownership.Gone:
			probes = append(probes, func(context.Context) []Result {
				return []Result{result("peer."+h.Name, Warn, "muster up on it, or muster hosts remove "+h.Name, "%s was stopped, so it is not tried", h.Name)}
			})
		default:
			probes = append(probes, func(ctx context.Context) []Result { return v.peer(ctx, h, p.Addr) })
		}
	}
	return probes
}

func (v visit) peer(ctx context.Context, h *ownership.Host, address string) []Result {
	name := "peer." + h.Name
	tcp := result(name+".tcp", Pass, "", "its ports answer at %s", address)
	err := v.Node.ProbeTCP(ctx, h, address)
	if err != nil {
		tcp = result(tcp.Check, Fail, reachHint(runtime.GOOS, err, h.Name, address), "%v", err)
	}
	trip, lost := v.Node.ProbeUDP(ctx, h, address)
	udp := result(name+".udp", Pass, "", "gossip answers in %v", round(trip))
	if lost != nil {
		if udp = result(udp.Check, Fail, "open "+address+" for UDP both ways, and check with muster keys that both have the same gossip key", "%v", lost); err != nil {
			udp.Hint = tcp.Hint
		}
	}
	if err != nil || h.Class != ownership.Worker {
		return []Result{tcp, udp}
	}
	about, ahead, trip, err := v.Node.AskAbout(ctx, h.Name)
	if err != nil {
		return []Result{result(tcp.Check, Fail, "muster doctor, on "+h.Name, "%v", err), udp}
	}
	all := []Result{tcp, udp, clock(name+".clock", ahead, trip)}
	if own := v.Settings.Mode; about.Mode != own && about.Mode != "" && own != "" {
		all = append(all, result(name+".mode", Fail, "give every host the same deployment.mode", "it declares %.40s, and this host %s", about.Mode, own))
	}
	return all
}

func clock(check string, ahead, trip time.Duration) Result {
	skew, side, outcome := max(0, ahead.Abs()-trip/2), "ahead of", Warn
	if ahead < 0 {
		side = "behind"
	}
	switch {
	case skew < skewWarning:
		return result(check, Pass, "", "its clock is within %v of this host's", round(ahead.Abs()+trip/2))
	case skew >= skewFailure:
		outcome = Fail
	}
	return result(check, outcome, "turn on time sync on both, as with timedatectl set-ntp true", "its clock is %v %s this host's", round(skew), side)
}

func reachHint(system string, err error, name, address string) string {
	switch {
	case errors.Is(err, syscall.EHOSTUNREACH) && system == "darwin":
		return "allow muster under Privacy & Security, Local Network, which launchd's agents need; or else check the route"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "muster up on " + name + ", or check its --listen and --advertise"
	}
	return "check that " + name + " is up, and open " + address + " and the next three ports for TCP"
}

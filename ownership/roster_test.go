package ownership

import (
	"slices"
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func workers(names ...string) (hosts []*Host) {
	for _, name := range names {
		hosts = append(hosts, &Host{Name: name, Class: Worker, Phase: Up, Slots: 1})
	}
	return hosts
}

func TestRostersByStateOfOneHost(t *testing.T) {
	for _, c := range []struct {
		name   string
		sight  Sight
		change func(*Host)
		want   string
	}{
		{"alive", Alive, func(*Host) {}, "raw dispatch recovery"},
		{"never seen", Unseen, func(*Host) {}, "raw recovery"},
		{"never started", Unseen, func(h *Host) { h.Phase = Enrolled }, "raw recovery"},
		{"dead", Dead, func(*Host) {}, "raw"},
		{"stalled", Stalled, func(*Host) {}, "raw"},
		{"challenged", Alive, func(h *Host) { h.Challenges = 1 }, "raw"},
		{"dead by gossip, but has answered", Dead, func(h *Host) { h.Challenges, h.Answers = 1, 1 }, "raw dispatch recovery"},
		{"expired", Alive, func(h *Host) { h.Phase = Expired }, "raw"},
		{"stopped", Alive, func(h *Host) { h.Phase = Stopped }, "raw"},
		{"held", Alive, func(h *Host) { h.HeldUntil = noon }, "raw recovery"},
		{"draining", Alive, func(h *Host) { h.Draining = true }, "raw recovery"},
		{"sidelined", Alive, func(h *Host) { h.Sidelined = "full disk" }, "raw recovery"},
		{"removed", Alive, func(h *Host) { h.Phase = Removed }, ""},
		{"a monitor", Alive, func(h *Host) { h.Class = Monitor }, ""},
		{"a developer host", Alive, func(h *Host) { h.Class = Developer }, ""},
	} {
		hosts := workers("self", "x")
		c.change(hosts[1])
		r := NewRosters(hosts, Liveness{Self: "self", Sights: map[string]Sight{"x": c.sight}})
		var in []string
		for i, roster := range []Roster{r.Raw, r.Dispatch, r.Recovery} {
			if roster.Has("x") {
				in = append(in, []string{"raw", "dispatch", "recovery"}[i])
			}
		}
		if got := strings.Join(in, " "); got != c.want {
			t.Errorf("%s: in %q, want %q", c.name, got, c.want)
		}
	}
}

func TestHostThatHearsNobodyDoesNotOwnEverything(t *testing.T) {
	hosts := workers("a", "b", "c", "expired")
	hosts[3].Phase = Expired
	for _, c := range []struct {
		deafFor        time.Duration
		lastGood, want []string
	}{
		{time.Minute, []string{"a", "b"}, []string{"a", "b", "c"}},
		{LongOutage, []string{"a", "b", "expired"}, []string{"a", "b"}},
		{time.Hour, nil, []string{"a", "b", "c"}},
	} {
		r := NewRosters(hosts, Liveness{Self: "a", Sights: map[string]Sight{"b": Dead}, DeafFor: c.deafFor, LastGood: c.lastGood})
		if got := r.Dispatch.Names(); !r.Outage || !slices.Equal(got, c.want) {
			t.Errorf("deaf for %v, having last heard %v: %v, want %v", c.deafFor, c.lastGood, got, c.want)
		}
	}
	if NewRosters(workers("a"), Liveness{Self: "a", DeafFor: time.Hour}).Outage {
		t.Error("a fleet of one has an outage")
	}
}

func TestPlacementSaysWhyEachHostIsPassedOver(t *testing.T) {
	hosts := workers("full", "held", "plain", "failed", "draining", "dead", "fit", "slotless")
	sights := map[string]Sight{}
	for _, h := range hosts {
		sights[h.Name], h.Labels = Alive, []string{"gpu"}
	}
	hosts[1].HeldUntil, hosts[1].Labels = noon, []string{"gpu", "rare"}
	hosts[7].Slots, hosts[7].Labels = 0, hosts[1].Labels
	hosts[2].Labels, hosts[4].Draining, sights["dead"] = nil, true, Dead
	r := NewRosters(hosts, Liveness{Self: "held", Sights: sights})
	free := func(host string) int { return map[bool]int{false: 1}[host == "full"] }

	owner, ranking := r.Explain(Demand{Key: "T-1", Labels: []string{"gpu"}, Avoid: []string{"failed"}}, free)
	want := map[string]string{
		"full": "no free slot", "held": "held", "plain": "lacks the label gpu",
		"failed": "it failed here before", "draining": "draining", "dead": "suspect", "slotless": "has no slots",
	}
	for _, c := range ranking {
		if owner != "fit" || c.Skipped != want[c.Host] {
			t.Errorf("owner %s; %s is skipped for %q, want %q", owner, c.Host, c.Skipped, want[c.Host])
		}
	}
	if owner, _ := r.Explain(Demand{Key: "T-1", Labels: []string{"rare"}}, free); owner != "held" {
		t.Errorf("what only a held host can take goes to %q", owner)
	}
	onlyHeldIsFree := func(host string) int { return map[bool]int{true: 1}[host == "held"] }
	if owner, _ := r.Explain(Demand{Key: "T-1"}, onlyHeldIsFree); owner != "" {
		t.Errorf("%s takes a ticket that a busy host could", owner)
	}
}

func TestHoldDoublesWithinAnHourUpToACap(t *testing.T) {
	var h Host
	for i, want := range []float64{30, 60, 120, 240, 480, 600, 600} {
		if got := h.Flap(30*time.Second, noon.Add(time.Duration(i)*time.Minute)); got.Seconds() != want {
			t.Errorf("flap %d is held for %v", i+1, got)
		}
	}
	if got := h.Flap(30*time.Second, noon.Add(2*time.Hour)); got != 30*time.Second || len(h.Flaps) != 1 {
		t.Errorf("after a quiet hour the hold is %v", got)
	}
}

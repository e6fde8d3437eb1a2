package sim

import (
	"fmt"
	"slices"
	"time"

	"muster/internal/ledger"
	"muster/ownership"
)

// machine is where a daemon runs. Each of its faults lasts until a true time.
type machine struct {
	name    string
	label   string // in the trace, where a copy has a prime
	home    ownership.Home
	skew    time.Duration
	rate    float64 // of its clock
	daemon  *daemon // nil while none runs
	results []*run  // on its disk, until the ledger has judged them

	paused, asleep, deaf, mute, lossy, slow, shunned, broken time.Duration
}

func (w *world) newMachine(name, label string) *machine {
	m := &machine{name: name, label: label, skew: w.upTo(4*time.Second) - 2*time.Second, rate: 1 - w.Drift + 2*w.Drift*w.dice.Float64()}
	w.machines = append(w.machines, m)
	w.powerOn(m)
	return m
}

func (w *world) powerOn(m *machine) {
	m.home = ownership.Home(fmt.Sprint(w.dice.Uint32()))
	w.start(m)
}

func (w *world) join() {
	name := fmt.Sprint("h", len(w.machines)+1)
	w.operate(func(c *ledger.Change) {
		ledger.Put(c, ledger.HostKey(name), &ownership.Host{Name: name, Class: ownership.Worker, Phase: ownership.Enrolled})
	})
	w.newMachine(name, name)
}

// fault is something that befalls a machine, until a time.
type fault struct {
	name   string
	strike func(w *world, m *machine, until time.Duration)
}

// outages take a whole machine away.
var outages = []fault{
	{"its daemon crashes", func(w *world, m *machine, until time.Duration) { w.crash(m, until, w.start) }},
	{"it loses power", func(w *world, m *machine, until time.Duration) { w.crash(m, until, w.powerOn) }},
	{"it sleeps", func(_ *world, m *machine, until time.Duration) { extend(until, &m.paused, &m.asleep) }},
}

var faults = append([]fault{
	{"it flaps", func(w *world, m *machine, until time.Duration) {
		for at := w.now; at < until; at += 2 * time.Second {
			w.after(at-w.now, func() { w.crash(m, w.now+w.upTo(time.Second), w.start) })
		}
	}},
	{"its daemon is paused", func(_ *world, m *machine, until time.Duration) { extend(until, &m.paused) }},
	{"it is cut off", func(_ *world, m *machine, until time.Duration) { extend(until, &m.deaf, &m.mute) }},
	{"it hears nothing", func(_ *world, m *machine, until time.Duration) { extend(until, &m.deaf) }},
	{"it is not heard", func(_ *world, m *machine, until time.Duration) { extend(until, &m.mute) }},
	{"it loses a third of its messages", func(_ *world, m *machine, until time.Duration) { extend(until, &m.lossy) }},
	{"its messages are late", func(_ *world, m *machine, until time.Duration) { extend(until, &m.slow) }},
	{"its gossip is cut", func(_ *world, m *machine, until time.Duration) { extend(until, &m.shunned) }},
	{"it cannot launch", func(_ *world, m *machine, until time.Duration) { extend(until, &m.broken) }},
	{"the ledger is away", func(w *world, _ *machine, until time.Duration) { extend(until, &w.awayTill) }},
	{"a host joins", func(w *world, _ *machine, _ time.Duration) { w.join() }},
	{"it is copied", func(w *world, m *machine, _ time.Duration) {
		w.newMachine(m.name, m.label+"'").results = slices.Clone(m.results)
	}},
	{"it is removed", (*world).remove},
}, outages...)

// extend has some faults last until a time, if they would end sooner.
func extend(until time.Duration, ends ...*time.Duration) {
	for _, end := range ends {
		*end = max(*end, until)
	}
}

// strike has a fault befall the named host, or else any.
func (w *world) strike(name string) {
	f, m, lasts := w.kinds[w.dice.IntN(len(w.kinds))], w.machines[w.dice.IntN(len(w.machines))], w.upTo(3*grace)
	if i := slices.IndexFunc(w.machines, func(m *machine) bool { return m.name == name }); i >= 0 {
		m = w.machines[i]
	}
	w.say(m.label, fmt.Sprintf("FAULT %s, until %.3f", f.name, (w.now+lasts).Seconds()))
	w.calmFrom = max(w.calmFrom, w.now+lasts+4*grace)
	f.strike(w, m, w.now+lasts)
}

func (w *world) crash(m *machine, until time.Duration, revive func(*machine)) {
	if m.daemon == nil {
		return
	}
	m.daemon.exit("killed")
	w.after(until-w.now, func() { revive(m) })
}

// remove leaves the fleet at least one host.
func (w *world) remove(m *machine, _ time.Duration) {
	stays := func(h *ownership.Host) bool { return h.Name != m.name && !h.Removing && h.Phase != ownership.Removed }
	if h := *w.ledger.head.host(m.name); h.Phase != ownership.Removed && slices.ContainsFunc(w.ledger.head.hosts, stays) {
		h.Removing = true
		w.operate(func(c *ledger.Change) { ledger.Put(c, ledger.HostKey(m.name), &h) })
	}
}

// travel returns how long a message to or from a machine takes, unless it is lost.
func (w *world) travel(m *machine, cut time.Duration) (takes time.Duration, arrives bool) {
	if takes = time.Millisecond + w.upTo(8*time.Millisecond); w.now < m.slow && w.oneIn(2) {
		takes += w.upTo(2 * grace)
	}
	return takes, w.now >= cut && w.now >= w.awayTill && (w.now >= m.lossy || !w.oneIn(3))
}

// gossips reports whether a machine's probes are answered, and it answers those of others.
func (w *world) gossips(m *machine) bool {
	return m.daemon != nil && w.now >= max(m.paused, m.deaf, m.mute, m.shunned) && (w.now >= m.lossy || w.oneIn(2))
}

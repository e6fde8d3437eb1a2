package api

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"muster/config"
	"muster/internal/board"
	"muster/internal/health"
	"muster/internal/tickets"
	"muster/ownership"
)

// Metrics counts what a host does, and reads its state at each scrape.
type Metrics struct {
	handler              http.Handler
	claims, checks, runs *prometheus.CounterVec
	takeovers            prometheus.Counter
}

// NewMetrics returns a host's metrics, with every count present at zero.
func NewMetrics(o *health.Observer) *Metrics {
	registry := prometheus.NewRegistry() // not the default one, which etcd fills
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), gauges{o})
	return &Metrics{
		handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}),
		claims: counter(registry, "muster_claims_total", "Claims that this host has tried.",
			"result", tickets.Won, tickets.Lost, tickets.Failed),
		checks: counter(registry, "muster_fence_checks_total", "Verdicts on the fences of this host's runs.",
			"verdict", ownership.Held, ownership.Superseded, ownership.ForeignOwner, ownership.Unverifiable),
		runs: counter(registry, "muster_runs_total", "Runs that have ended on this host.",
			"outcome", board.Succeeded, board.Failed, board.Stopped, board.Faulted, board.Lost),
		takeovers: promauto.With(registry).NewCounter(prometheus.CounterOpts{
			Name: "muster_takeovers_total", Help: "Tickets that this host has freed from a lost one.",
		}),
	}
}

func counter[T ~string](registry *prometheus.Registry, name, help, label string, values ...T) *prometheus.CounterVec {
	c := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	for _, value := range values {
		c.WithLabelValues(string(value))
	}
	return c
}

// Claimed counts a claim.
func (m *Metrics) Claimed(r tickets.ClaimResult) { m.claims.WithLabelValues(string(r)).Inc() }

// Checked counts a verdict.
func (m *Metrics) Checked(v ownership.Verdict) { m.checks.WithLabelValues(string(v)).Inc() }

// Ended counts a run.
func (m *Metrics) Ended(r board.Result) { m.runs.WithLabelValues(string(r.Outcome)).Inc() }

// TookOver counts a takeover.
func (m *Metrics) TookOver() { m.takeovers.Inc() }

// gauges reads a host's state.
type gauges struct{ *health.Observer }

func (gauges) Describe(chan<- *prometheus.Desc) {} // which leaves it to Collect

func (g gauges) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
	}
	flag := func(set bool) float64 { return map[bool]float64{true: 1}[set] }
	f := g.Facts()
	for name, roster := range rostersOf(f.Fleet) {
		labels := prometheus.Labels{"roster": name}
		gauge("muster_roster_hosts", "Workers in each roster, as this host sees it.", float64(roster.Len()), labels)
		gauge("muster_owned_tickets", "Open tickets for which this host ranks first in each roster.", float64(g.Node.Owned(roster)), labels)
	}
	counts := g.Store.Counts()
	for _, status := range board.Statuses {
		gauge("muster_tickets", "Tickets in the fleet.", float64(counts[status]), prometheus.Labels{"status": string(status)})
	}
	slots, sidelined, held := 0, false, false
	if self := f.Fleet.Host(f.Self); self != nil {
		slots, sidelined, held = self.Slots, self.Sidelined != "", self.Held()
	}
	survival := f.Survival()
	gauge("muster_slots", "Slots on this host.", float64(slots), nil)
	gauge("muster_running_tickets", "Tickets whose fence this host holds.", float64(len(g.Store.Running(f.Self))), nil)
	gauge("muster_held", "1 while this host serves a restore hold.", flag(held), nil)
	gauge("muster_sidelined", "1 while a fault keeps this host from work.", flag(sidelined), nil)
	gauge("muster_paused", "1 while the fleet is paused.", flag(f.Paused), nil)
	gauge("muster_gossip_outage", "1 while this host hears none of the other workers.", flag(f.Fleet.Outage), nil)
	gauge("muster_ledger_in_touch", "1 while this host can reach the ledger.", flag(f.Contact.InTouch), nil)
	gauge("muster_ledger_revision", "The last commit in this host's replica.", float64(g.Store.Revision()), nil)
	gauge("muster_ledger_voters", "Voters in the ledger.", float64(len(survival.Voters)), nil)
	gauge("muster_spare_hosts", "How many more hosts the fleet can lose.", float64(survival.Survives), nil)
	for basis, dollars := range map[string]float64{"measured": f.Purse.Today.Measured, "estimated": f.Purse.Today.Estimated} {
		gauge("muster_spend_today_dollars", "What the fleet's agents have spent today, by UTC.", dollars, prometheus.Labels{"basis": basis})
	}
	gauge("muster_spend_cap_dollars", "The fleet's cap for a day.", f.Purse.Caps.Day, nil)
	for name, poller := range f.Pollers {
		gauge("muster_tracker_failing", "1 while a connection's tracker cannot be used.", flag(poller.Trouble != ""), prometheus.Labels{"connection": name})
	}
	for _, u := range f.Usage {
		requests := prometheus.NewDesc("muster_tracker_requests_total", "Requests since this host began to poll a connection.", nil, prometheus.Labels{"connection": u.Connection})
		out <- prometheus.MustNewConstMetric(requests, prometheus.CounterValue, float64(u.Requests))
		for _, q := range u.Quotas {
			labels := prometheus.Labels{"connection": u.Connection, "quota": q.Name}
			gauge("muster_tracker_quota_limit", "The size of a quota of a connection that this host polls.", float64(q.Limit), labels)
			gauge("muster_tracker_quota_remaining", "What is left of a quota of a connection that this host polls.", float64(q.Remaining), labels)
		}
	}
	for _, c := range f.Checks() {
		labels := prometheus.Labels{"check": c.Name}
		gauge("muster_check_failing", "1 while an invariant fails.", flag(c.State == health.Fail), labels)
		gauge("muster_check_unobserved", "1 while this host cannot judge an invariant.", flag(c.State == health.Unobserved), labels)
	}
	for _, class := range board.Stalls {
		gauge("muster_stalled_tickets", "Tickets that have stopped, by whose turn it is.", float64(f.Stalls[class]), prometheus.Labels{"class": string(class)})
	}
	archived := presentArchive(g.Store.Volumes())
	gauge("muster_archived_tickets", "Tickets in the archive.", float64(archived.Tickets), nil)
	gauge("muster_archive_bytes", "The size of the archive.", float64(archived.Bytes), nil)
	gauge("muster_disk_free_bytes", "Room on the disk of this host's data directory.", float64(f.FreeSpace), nil)
	gauge("muster_certificate_expiry_timestamp_seconds", "When this host's certificate ends, unless it is renewed.", float64(f.Expires.Unix()), nil)
	gauge("muster_host_info", "1, with what this host is.", 1, prometheus.Labels{"host": f.Self, "class": string(g.Node.Class), "fleet": g.Node.Fleet(), "version": config.Version()})
	gauge("muster_parked_accounts", "Accounts that are at a usage limit.", float64(len(f.Purse.Parked)), nil)
	gauge("muster_alerts", "Alerts that stand in the fleet.", float64(len(f.Alerts)), nil)
	gauge("muster_standoffs", "Results here that have waited 45 minutes for a fence check.", float64(len(f.Standoffs())), nil)
	gauge("muster_quarantined_records", "Records of the ledger that this host cannot read.", float64(len(f.Quarantined)), nil)
}

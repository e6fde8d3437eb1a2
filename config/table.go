package config

import (
	"log/slog"
	"path/filepath"
	"strings"
	"time"
)

// Setting describes one key. Its flag has hyphens for underscores and dots, and its
// variable is MUSTER_ and the key in capitals.
type Setting struct {
	Key     string
	Default string
	Help    string

	flag   string // where it is not named after the key
	toggle bool
	path   bool
	secret bool // its value is left out of errors
	list   bool
	set    func(s *Settings, values []string) error
}

// All lists the settings.
var All = []Setting{
	{Key: "name", Help: "this host's name in the fleet, fixed at its first start (default: the machine's name)",
		set: one(func(s *Settings) *string { return &s.Name }, optional(HostName))},
	{Key: "class", Help: "worker, monitor or developer, fixed at the first start (default: worker, or as invited)",
		set: one(func(s *Settings) *string { return &s.Class }, optional(oneOf("worker", "monitor", "developer")))},
	{Key: "deployment.mode", Help: "what the fleet is meant to be, for muster doctor to hold it to: single-host, cluster, or cloud for a git or etcd ledger (default: inferred)",
		set: one(func(s *Settings) *string { return &s.Mode }, optional(oneOf(SingleHost, Cluster, Cloud)))},
	{Key: "listen", Default: "127.0.0.1:7400", Help: "where other hosts reach this one; it uses this port and the next three",
		set: one(func(s *Settings) *string { return &s.Listen }, address(1, 65535-3))},
	{Key: "advertise", Help: "the address or DNS name that other hosts should use (default: worked out from listen)",
		set: one(func(s *Settings) *string { return &s.Advertise }, optional(bareHost))},
	{Key: "peers", flag: "peer", list: true, Help: "the listen address of another host, for when every one that this host knew has moved",
		set: many(func(s *Settings) *[]string { return &s.Peers }, address(1, 65535))},
	{Key: "http", Default: "127.0.0.1:7480", Help: "where the HTTP API, /metrics and /healthz are served",
		set: one(func(s *Settings) *string { return &s.HTTP }, address(0, 65535))},
	{Key: "metrics", Help: "a second listener with only /metrics and /healthz, for a remote Prometheus",
		set: one(func(s *Settings) *string { return &s.Metrics }, optional(address(0, 65535)))},
	{Key: "tls_cert", path: true, Help: "the certificate file for the HTTP API; required off loopback",
		set: one(func(s *Settings) *string { return &s.TLSCert }, optional(filepath.Abs))},
	{Key: "tls_key", path: true, Help: "the key file for tls_cert",
		set: one(func(s *Settings) *string { return &s.TLSKey }, optional(filepath.Abs))},
	{Key: "slots", Help: "how many tickets run here at once; 0 for a host that only votes (default: half the cores, from 1 to 8)",
		set: one(func(s *Settings) *int { return &s.Slots }, slots)},
	{Key: "labels", flag: "label", list: true, Help: "a label that tickets can ask for with --needs",
		set: many(func(s *Settings) *[]string { return &s.Labels }, label)},
	{Key: "voter", Default: "true", toggle: true, Help: "whether this worker may hold a copy of the ledger and vote",
		set: one(func(s *Settings) *bool { return &s.Voter }, boolean)},
	{Key: "pass_env", list: true, Help: "a variable of the daemon's that runs also get",
		set: many(func(s *Settings) *[]string { return &s.PassEnv }, variable)},
	{Key: "unconfined", Default: "false", toggle: true, Help: "run agents and gates with no sandbox, as a host that has none must",
		set: one(func(s *Settings) *bool { return &s.Unconfined }, boolean)},
	{Key: "hide", list: true, Help: "a path that agents may not read, besides Muster's own and git's credentials",
		set: many(func(s *Settings) *[]string { return &s.Hide }, matching(`^~?/`, "must start with / or ~/"))},
	{Key: "checkpoint_every", Default: "10s", Help: "how often an agent's uncommitted work and conversation go to another host",
		set: one(func(s *Settings) *time.Duration { return &s.CheckpointEvery }, duration(100*time.Millisecond, time.Hour))},
	{Key: "idle_limit", Default: "20m", Help: "how long an agent may go with no output and no edit",
		set: one(func(s *Settings) *time.Duration { return &s.IdleLimit }, duration(time.Second, 24*time.Hour))},
	{Key: "keep_trees", Default: "24h", Help: "how long the checkout of an interrupted run stays, before it is salvaged and removed",
		set: one(func(s *Settings) *time.Duration { return &s.KeepTrees }, duration(0, 365*24*time.Hour))},
	{Key: "tree_space", Default: "20GiB", Help: "how much room those checkouts may take",
		set: one(func(s *Settings) *int64 { return &s.TreeSpace }, size)},
	{Key: "free_space", Default: "1GiB", Help: "with less free than this, they are removed early, and no project's run starts",
		set: one(func(s *Settings) *int64 { return &s.FreeSpace }, size)},
	{Key: "archive_after", Default: "14d", Help: "how long a finished ticket stays in the ledger, before it goes to the archive",
		set: one(func(s *Settings) *time.Duration { return &s.ArchiveAfter }, duration(time.Second, century))},
	{Key: "keep_finished", Default: "100000", Help: "how many finished tickets the ledger keeps; past that the oldest go to the archive sooner",
		set: one(func(s *Settings) *int { return &s.KeepFinished }, whole(0, 1_000_000))},
	{Key: "archive_for", Default: "365d", Help: "how long after its last change an archived ticket is deleted, with its logs and files",
		set: one(func(s *Settings) *time.Duration { return &s.ArchiveFor }, duration(time.Second, century))},
	{Key: "archive_space", Default: "2GiB", Help: "how much room the archive may take; past that its oldest tickets are deleted sooner",
		set: one(func(s *Settings) *int64 { return &s.ArchiveSpace }, size)},
	{Key: "log_space", Default: "10GiB", Help: "how much room this host's logs of finished tickets may take; past that the oldest are deleted",
		set: one(func(s *Settings) *int64 { return &s.LogSpace }, size)},
	{Key: "grace", Help: "how long this host has to answer a challenge before its work is taken over (default: 6s, or 40s on a git ledger)",
		set: one(func(s *Settings) *time.Duration { return &s.Grace }, optional(duration(2*time.Second, time.Hour)))},
	{Key: "restore_hold", Default: "30s", Help: "how long a host back from the dead takes no work; doubles with each flap in an hour",
		set: one(func(s *Settings) *time.Duration { return &s.RestoreHold }, duration(0, 10*time.Minute))},
	{Key: "retry_backoff", Default: "2s", Help: "the wait after a ticket's first failure on this host; doubles with each attempt",
		set: one(func(s *Settings) *time.Duration { return &s.RetryBackoff }, duration(0, 24*time.Hour))},
	{Key: "stop_timeout", Default: "5s", Help: "how long a run has between SIGTERM and SIGKILL",
		set: one(func(s *Settings) *time.Duration { return &s.StopTimeout }, duration(0, time.Minute))},
	{Key: "probe_interval", Default: "500ms", Help: "how often gossip probes a peer",
		set: one(func(s *Settings) *time.Duration { return &s.ProbeInterval }, duration(50*time.Millisecond, time.Minute))},
	{Key: "probe_timeout", Default: "300ms", Help: "how long a probe waits before it asks other peers to try",
		set: one(func(s *Settings) *time.Duration { return &s.ProbeTimeout }, duration(10*time.Millisecond, time.Minute))},
	{Key: "cert_lifetime", Default: "90d", Help: "how long the host certificates that this worker makes are good for; each is renewed after a third of that",
		set: one(func(s *Settings) *time.Duration { return &s.CertLifetime }, duration(3*time.Second, century/10))},
	{Key: "ledger", secret: true, Help: "where a new fleet keeps its ledger: embedded, git+URL or etcd://HOST:PORT/PREFIX; later, this host's own way there (default: embedded, or as invited)",
		set: one(func(s *Settings) *string { return &s.Ledger }, optional(LedgerURL))},
	{Key: "ledger_pushes", Default: "6", Help: "how many times a minute the fleet may push to a git ledger; 0 for a remote of your own that has no limit",
		set: one(func(s *Settings) *int { return &s.LedgerPushes }, rate)},
	{Key: "ledger_ca", path: true, Help: "the CA file of an etcd ledger (default: the system's)",
		set: one(func(s *Settings) *string { return &s.LedgerCA }, optional(filepath.Abs))},
	{Key: "ledger_cert", path: true, Help: "this host's certificate file for an etcd ledger",
		set: one(func(s *Settings) *string { return &s.LedgerCert }, optional(filepath.Abs))},
	{Key: "ledger_key", path: true, Help: "the key file for ledger_cert",
		set: one(func(s *Settings) *string { return &s.LedgerKey }, optional(filepath.Abs))},
	{Key: "ledger_history", Default: "5m", Help: "how long the embedded ledger keeps old versions; a host away for longer reloads it whole",
		set: one(func(s *Settings) *time.Duration { return &s.LedgerHistory }, duration(time.Second, 24*time.Hour))},
	{Key: "outage_fallback", Default: "last-good", Help: "the roster after five minutes of hearing no peer: last-good or full-roster",
		set: one(func(s *Settings) *string { return &s.OutageFallback }, oneOf("last-good", FullRoster))},
	{Key: "alert_webhook", secret: true, Help: "a URL to post the fleet's alerts to, such as a Slack webhook",
		set: one(func(s *Settings) *string { return &s.AlertWebhook }, optional(webURL))},
	{Key: "alert_command", Help: "a command for sh -c that gets the fleet's alerts, as JSON on standard input",
		set: one(func(s *Settings) *string { return &s.AlertCommand }, func(s string) (string, error) { return s, nil })},
	wait("blocked", "2h,24h", "a blocked ticket", func(w *Waits) *Limits { return &w.Blocked }),
	wait("confirmation", "4h,24h", "a request for confirmation", func(w *Waits) *Limits { return &w.Confirmation }),
	wait("defect", "24h,48h", "a defect with no ticket", func(w *Waits) *Limits { return &w.Defect }),
	wait("acceptance", "24h,48h", "work in review with no open review", func(w *Waits) *Limits { return &w.Acceptance }),
	wait("heartbeat", "30m,6h", "a claim with no heartbeat", func(w *Waits) *Limits { return &w.Heartbeat }),
	wait("question", "1h,24h", "an unanswered question", func(w *Waits) *Limits { return &w.Question }),
	wait("review", "1h,6h", "a review with no verdict", func(w *Waits) *Limits { return &w.Review }),
	limit("stuck", "2m", "a part of the daemon may make no progress before the watchdog acts", func(l *HealthLimits) *time.Duration { return &l.Stuck }),
	limit("dispatch", "2m", "a ticket may wait beside a free slot, or be held with no run", func(l *HealthLimits) *time.Duration { return &l.Dispatch }),
	limit("phase", "2h", "one phase of a project's ticket may take", func(l *HealthLimits) *time.Duration { return &l.Phase }),
	limit("triage", "15m", "a triage or a director may take to answer", func(l *HealthLimits) *time.Duration { return &l.Triage }),
	limit("pull", "24h", "a pull request may wait", func(l *HealthLimits) *time.Duration { return &l.Pull }),
	limit("repull", "1h", "a ticket that the fleet gave up on waits before it may be pulled again", func(l *HealthLimits) *time.Duration { return &l.Repull }),
	{Key: "limit_events", Default: "100", Help: "how many events of one ticket within ten minutes make it a runaway",
		set: one(func(s *Settings) *int { return &s.Limits.Events }, whole(2, 10_000))},
	repair("restart", Enforce, "restarts a daemon that is stuck, once in an episode", func(r *Repairs) *RepairMode { return &r.Restart }),
	repair("drain", Shadow, "drains a worker that keeps failing tickets which others then finish", func(r *Repairs) *RepairMode { return &r.Drain }),
	repair("hold", Shadow, "blocks a ticket that is a runaway", func(r *Repairs) *RepairMode { return &r.Hold }),
	repair("repull", Shadow, "gives a ticket that the fleet gave up on its tries once more", func(r *Repairs) *RepairMode { return &r.Repull }),
	{Key: "otlp", secret: true, Help: "the URL of an OpenTelemetry collector, such as http://127.0.0.1:4318, to which this host sends the fleet's events as logs",
		set: one(func(s *Settings) *string { return &s.OTLP }, optional(webURL))},
	{Key: "otlp_headers", secret: true, Help: "headers for that collector, as NAME=VALUE,NAME=VALUE",
		set: one(func(s *Settings) *string { return &s.OTLPHeaders }, optional(matching(`^[\w-]+=[^,\x00-\x1f]*(, *[\w-]+=[^,\x00-\x1f]*)*$`, "is not NAME=VALUE,NAME=VALUE")))},
	{Key: "log_file", path: true, Help: "a file for the daemon's log, which keeps the last 40 MB (default: standard error)",
		set: one(func(s *Settings) *string { return &s.LogFile }, optional(logFile))},
	{Key: "log_level", Default: "info", Help: "debug, info, warn or error",
		set: one(func(s *Settings) *slog.Level { return &s.LogLevel }, level)},
	{Key: "log_format", Default: "text", Help: "text or json",
		set: one(func(s *Settings) *string { return &s.LogFormat }, oneOf("text", "json"))},
}

func wait(name, fallback, what string, field func(*Waits) *Limits) Setting {
	return Setting{Key: "wait_" + name, Default: fallback, Help: "when " + what + " is overdue, and when it is escalated",
		set: func(s *Settings, values []string) error {
			return one(func(s *Settings) *Limits { return field(&s.Waits) }, limits)(s, []string{strings.Join(values, ",")})
		}}
}

func limit(name, fallback, what string, field func(*HealthLimits) *time.Duration) Setting {
	return Setting{Key: "limit_" + name, Default: fallback, Help: "how long " + what,
		set: one(func(s *Settings) *time.Duration { return field(&s.Limits) }, duration(time.Second, century))}
}

func repair(name string, fallback RepairMode, what string, field func(*Repairs) *RepairMode) Setting {
	return Setting{Key: "repair_" + name, Default: string(fallback), Help: "off, shadow or enforce, for the repair that " + what,
		set: one(func(s *Settings) *RepairMode { return field(&s.Repairs) }, func(text string) (RepairMode, error) {
			mode, err := oneOf(string(Off), string(Shadow), string(Enforce))(text)
			return RepairMode(mode), err
		})}
}

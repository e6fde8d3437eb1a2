// Package config turns flags, variables and the host's file into typed,
// validated settings.
package config

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"time"
)

// Settings is everything that can be said about one host.
type Settings struct {
	DataDir string
	File    string // the host's, if one was named

	Name  string // "" leaves it to the stored identity, or else the machine's name
	Class string // "" leaves it to the stored identity, or else the invitation

	Mode string // "" leaves it to be inferred

	Listen    string
	Advertise string
	Peers     []string
	HTTP      string
	Metrics   string
	TLSCert   string
	TLSKey    string

	Slots   int
	Labels  []string
	Voter   bool
	PassEnv []string

	Unconfined                            bool
	Hide                                  []string
	CheckpointEvery, IdleLimit, KeepTrees time.Duration
	TreeSpace, FreeSpace                  int64 // bytes

	ArchiveAfter, ArchiveFor time.Duration
	KeepFinished             int
	ArchiveSpace, LogSpace   int64 // bytes

	Grace                           time.Duration // 0 leaves it to the ledger
	RestoreHold                     time.Duration
	RetryBackoff                    time.Duration
	StopTimeout                     time.Duration
	CertLifetime                    time.Duration
	ProbeInterval                   time.Duration
	ProbeTimeout                    time.Duration
	Ledger                          string // "" leaves it to the stored identity, or else the invitation
	LedgerCA, LedgerCert, LedgerKey string
	LedgerPushes                    int
	LedgerHistory                   time.Duration
	OutageFallback                  string

	AlertWebhook string
	AlertCommand string
	Waits        Waits

	Limits  HealthLimits
	Repairs Repairs

	OTLP        string
	OTLPHeaders string

	LogFile   string
	LogLevel  slog.Level
	LogFormat string

	remember map[string][]string
}

// Waits says how long each kind of wait may last.
type Waits struct{ Blocked, Confirmation, Defect, Acceptance, Heartbeat, Question, Review Limits }

// Limits are when a wait is overdue, and when it is escalated.
type Limits struct{ Overdue, Escalated time.Duration }

// HealthLimits say when each invariant fails.
type HealthLimits struct {
	Stuck, Dispatch, Phase, Triage, Pull, Repull time.Duration
	Events                                       int
}

// Repairs has the mode of each repair.
type Repairs struct{ Restart, Drain, Hold, Repull RepairMode }

// RepairMode says whether a repair is made.
type RepairMode string

// The modes. In shadow a repair is reported, and not made.
const (
	Off     RepairMode = "off"
	Shadow  RepairMode = "shadow"
	Enforce RepairMode = "enforce"
)

// The deployment modes.
const (
	SingleHost = "single-host"
	Cluster    = "cluster"
	Cloud      = "cloud"
)

// FullRoster is the outage fallback that never narrows to the last good roster.
const FullRoster = "full-roster"

// DataDir returns the absolute data directory: the given one, or the one in
// MUSTER_DATA_DIR, or the platform's usual place.
func DataDir(given string) (string, error) {
	for _, dir := range []string{given, os.Getenv("MUSTER_DATA_DIR")} {
		if dir != "" {
			return filepath.Abs(dir)
		}
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "muster"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", &Error{Message: "there is no default data directory: " + err.Error(), Hint: "pass --data-dir DIR"}
	}
	if runtime.GOOS == "darwin" {
		return filepath.Join(home, "Library", "Application Support", "muster"), nil
	}
	return filepath.Join(home, ".local", "state", "muster"), nil
}

// Error is a setting that cannot be used, and what to do about it.
type Error struct{ Message, Hint string }

func (e *Error) Error() string { return e.Message }

// check finds settings that are wrong together.
func (s *Settings) check() error {
	switch {
	case (s.TLSCert == "") != (s.TLSKey == ""):
		return &Error{"tls_cert and tls_key go together", "give both, or neither"}
	case (s.LedgerCert == "") != (s.LedgerKey == ""):
		return &Error{"ledger_cert and ledger_key go together", "give both, or neither"}
	case s.TLSCert == "" && !Loopback(s.HTTP):
		return &Error{fmt.Sprintf("http: %s is off loopback, where the API needs TLS", s.HTTP),
			"add --tls-cert FILE --tls-key FILE, or use --metrics HOST:PORT if it is only for Prometheus"}
	case s.AlertWebhook != "" && s.AlertCommand != "":
		return &Error{"alert_webhook and alert_command are both set", "keep one; a command can also call a webhook"}
	case s.ProbeTimeout >= s.ProbeInterval:
		return &Error{fmt.Sprintf("probe_timeout: %v is not shorter than probe_interval, %v", s.ProbeTimeout, s.ProbeInterval),
			"lower probe_timeout or raise probe_interval"}
	}
	return nil
}

// Package doctor tries the real paths that a host depends on, from inside its daemon, where the
// PATH, the logins and the network are the service's. It adds the invariants of package health.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"muster/config"
	"muster/internal/board"
	"muster/internal/health"
	"muster/internal/health/alerts"
	"muster/internal/ledger"
	"muster/internal/runner/secret"
	"muster/ownership"
)

// The results.
const (
	Pass = "pass"
	Warn = "warn"
	Fail = "fail"
)

// Result is the outcome of one check. One that does not pass has a hint.
type Result struct {
	Check   string `json:"check"`
	Result  string `json:"result" enum:"pass,warn,fail"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

func result(check, outcome, hint, format string, args ...any) Result {
	return Result{check, outcome, fmt.Sprintf(format, args...), hint}
}

// limit bounds a whole visit. It outlasts a turn at a git ledger.
const limit = 45 * time.Second

// visit is one run of the doctor.
type visit struct {
	*health.Observer
	facts health.Facts
	vault *secret.Vault
}

// Examine runs every check at once. It sends an alert only if it is asked to, since that disturbs someone.
func Examine(ctx context.Context, o *health.Observer, vault *secret.Vault, sendAlert bool) []Result {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	v := visit{o, o.Look(), vault}
	probes := slices.Concat([]probe{v.mode, v.write}, v.peers(), v.projects())
	if sendAlert {
		probes = append(probes, v.alert)
	}
	results := make([][]Result, len(probes))
	var probing sync.WaitGroup
	for i, p := range probes {
		probing.Go(func() { results[i] = p(ctx) })
	}
	probing.Wait()
	all, secrets := slices.Concat(append(results, invariants(v.facts))...), vault.Known(ctx)
	for i := range all {
		all[i].Message = string(secrets.Mask([]byte(all[i].Message)))
	}
	return all
}

type probe func(context.Context) []Result

func invariants(f health.Facts) (all []Result) {
	for _, c := range f.Checks() {
		switch c.State {
		case health.Pass:
			all = append(all, Result{c.Name, Pass, strings.ToLower(c.Holds[:1]) + c.Holds[1:], ""})
		case health.Unobserved:
			unseen := Result{c.Name, Warn, "it cannot be observed without the ledger", "mend the ledger check first"}
			if c.Name == "watchdog" {
				unseen.Message, unseen.Hint = "nothing watches this daemon", "restart with --repair-restart enforce, or shadow"
			}
			all = append(all, unseen)
		case health.Fail:
			for _, n := range c.Notices {
				outcome := Warn
				if c.Urgent && n.Code != "unplaced" {
					outcome = Fail
				}
				all = append(all, Result{c.Name, outcome, n.Message, n.Hint})
			}
		}
	}
	return all
}

// Infer returns the deployment mode that a fleet is in.
func Infer(kind ledger.Kind, workers int) string {
	switch {
	case kind != ledger.Embedded:
		return config.Cloud
	case workers > 1:
		return config.Cluster
	}
	return config.SingleHost
}

func (v visit) mode(context.Context) []Result {
	const check = "deployment.mode"
	kind, workers := v.facts.Ledger.Kind(), v.facts.Fleet.Raw.Len()
	declared, inferred := v.Settings.Mode, Infer(kind, workers)
	why := fmt.Sprintf("its ledger is %s, and its workers number %d", kind, workers)
	switch declared {
	case "":
		return []Result{result(check, Pass, "", "%s (inferred): %s", inferred, why)}
	case inferred:
		return []Result{result(check, Pass, "", "%s (declared): %s", inferred, why)}
	}
	remedy := "muster invite, and join another worker"
	switch {
	case declared == config.Cloud:
		remedy = "muster ledger move git+URL"
	case inferred == config.Cloud:
		remedy = "muster ledger move embedded"
	case declared == config.SingleHost:
		remedy = "muster hosts remove NAME, for each other worker"
	}
	return []Result{result(check, Fail, remedy+"; or set deployment.mode to "+inferred, "it is declared as %s, but the fleet is %s: %s", declared, inferred, why)}
}

func (v visit) write(ctx context.Context) []Result {
	const check = "ledger.write"
	if v.Node.Class == ownership.Monitor {
		return []Result{{check, Pass, "a monitor writes nothing", ""}}
	}
	began := time.Now()
	err := v.Store.Update(ctx, func(c *ledger.Change) error {
		ledger.Put(c, ledger.ProbeKey(v.Node.Name), &ledger.Probe{At: began})
		return nil
	})
	if err == nil {
		return []Result{result(check, Pass, "", "a commit took %v", round(time.Since(began)))}
	}
	hint := ""
	if notices := v.Facts().Checks()[0].Notices; len(notices) > 0 { // the ledger's, which knows more by now
		hint = notices[0].Hint
	}
	return []Result{{check, Fail, err.Error(), cmp.Or(hint, board.AsError(err).Hint)}}
}

func (v visit) alert(ctx context.Context) []Result {
	const check = "alerts.send"
	if !alerts.HasOutlet(v.Settings) {
		return []Result{{check, Fail, "this host has nowhere to send alerts", "set alert_webhook or alert_command on it, and restart it"}}
	} else if err := alerts.Test(ctx, v.Settings, v.Node.Fleet(), v.Node.Name); err != nil {
		hint := "check that its server is up; a changed alert_webhook needs a restart"
		if v.Settings.AlertWebhook == "" {
			hint = "see what it printed in the daemon's log; a changed alert_command needs a restart"
		}
		return []Result{{check, Fail, err.Error(), hint}}
	} else if v.Node.Class == ownership.Monitor {
		return []Result{{check, Pass, "a test alert was sent; a monitor sends only alerts about itself", ""}}
	}
	return []Result{{check, Pass, "a test alert was sent", ""}}
}

func round(d time.Duration) time.Duration {
	if d.Abs() > time.Second {
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(100 * time.Microsecond)
}

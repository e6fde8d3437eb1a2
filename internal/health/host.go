package health

import (
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"muster/config"
	"muster/internal/ledger"
	"muster/store"
)

// The invariants of one host. They need no ledger and no fence, since either may be what is wrong.

func (f Facts) ledger() (all []Notice) {
	toReach, toWrite := "check this host's network and credentials for "+f.Ledger.URL, "check that this host may write to "+f.Ledger.URL+", and that it has room"
	away := "this host cannot reach the ledger, so nothing runs or changes here"
	switch {
	case f.Ledger.Kind() == ledger.Embedded:
		toReach = "start the voters that are down; muster hosts lists them. If most are gone for good, muster recover"
		toWrite = "check the voters' disks, and restart them one by one, which gives back the space of compacted history"
	case f.monitor():
		toReach = "start a worker, through which a monitor follows the ledger"
	}
	if f.Contact.Cause != nil && f.Ledger.Kind() != ledger.Embedded {
		away += ": " + f.Contact.Cause.Error()
	}
	if !f.Contact.InTouch {
		all = append(all, notice("ledger_away", toReach, "%s", away))
	}
	if f.Contact.Refusal != nil {
		all = append(all, notice("ledger_unwritable", toWrite, "this host can read the ledger, but not write to it: %v", f.Contact.Refusal))
	}
	if f.Seal != nil {
		all = append(all, notice("ledger_sealed", "muster status, in a moment", "nothing changes while %s moves the ledger to %s", f.Seal.By, f.Seal.To.URL))
	}
	return all
}

func (f Facts) watchdog() []Notice {
	if f.Stuck == "" {
		return nil
	}
	return []Notice{f.mend(Restart, notice("stuck", "see stuck.txt in the data directory for where, check this host's disk and log, and restart it", "%s", f.Stuck))}
}

// Standoffs lists the runs whose fences have gone unchecked for long enough to need a person.
func (f Facts) Standoffs() []store.Run {
	return slices.DeleteFunc(slices.Clone(f.Runs), func(r store.Run) bool { return !r.Standoff.Raised(f.Now) })
}

func (f Facts) standoff() (all []Notice) {
	for _, run := range f.Standoffs() {
		all = append(all, about(run.Ticket, notice("standoff", "restore this host's path to the ledger; the result is safe on its disk",
			"the result of %s has waited for a fence check since %s", run.Ticket, run.Standoff.Since.Format(time.DateTime))))
	}
	return all
}

func (f Facts) replica() (all []Notice) {
	if !f.Contact.InTouch {
		stale := notice("replica_stale", "restore this host's path to the ledger", "the ledger has never confirmed this host's replica")
		if stale.cause = "ledger_away"; !f.Contact.Last.IsZero() {
			stale.Message = "the ledger last confirmed this host's replica " + f.ago(f.Contact.Last) + " ago"
		}
		all = append(all, stale)
	}
	if f.StoreFault != nil {
		all = append(all, notice("store_fault", "free some space; the host recovers by itself", "%v", f.StoreFault))
	}
	for _, key := range slices.Sorted(maps.Keys(f.Quarantined)) {
		all = append(all, notice("quarantined", "check that every host runs the same version", "the ledger's record %s is being ignored: %v", key, f.Quarantined[key]))
	}
	if f.MissingVolumes > 0 {
		all = append(all, notice("archive_incomplete", "start a worker that has them, or put archive/ back from a backup", "volumes of the archive that this host has no copy of: %d", f.MissingVolumes))
	}
	return all
}

func (f Facts) disk() []Notice {
	if f.FreeSpace >= 2*f.Settings.FreeSpace {
		return nil
	}
	return []Notice{notice("disk_low", "free some space, as with muster archive prune, or lower log_space and tree_space",
		"the disk of %s has %s free; below %s no project's run starts", f.Self, humanize.IBytes(uint64(f.FreeSpace)), humanize.IBytes(uint64(f.Settings.FreeSpace)))}
}

func (f Facts) certificate() []Notice {
	if left := f.Expires.Sub(f.Now); left >= f.Expires.Sub(f.Renews)/2 {
		return nil
	}
	return []Notice{notice("certificate_old", "check that a worker is up, and that this host reaches its peer port; it renews itself then, even once it has expired",
		"this host's certificate has not been renewed, and is good until %s", f.Expires.Format(time.DateTime))}
}

func (f Facts) apiCertificate() []Notice {
	const hint = "replace the files of tls_cert and tls_key, which needs no restart"
	switch c := f.APICert; {
	case f.CertTrouble != nil:
		return []Notice{notice("api_certificate_unusable", hint, "this host's API keeps its last certificate, and could not start again: %v", f.CertTrouble)}
	case c == nil:
	case c.NotAfter.Before(f.Now):
		return []Notice{notice("api_certificate_old", hint, "the certificate of this host's API expired at %s", c.NotAfter.Format(time.DateTime))}
	case c.NotAfter.Sub(f.Now) < c.NotAfter.Sub(c.NotBefore)/10:
		return []Notice{notice("api_certificate_old", hint, "the certificate of this host's API expires at %s", c.NotAfter.Format(time.DateTime))}
	}
	return nil
}

func (f Facts) export() []Notice {
	if f.ExportTrouble == nil {
		return nil
	}
	return []Notice{notice("export_failing", "check the collector, and this host's otlp and otlp_headers", "events cannot be exported: %v", f.ExportTrouble)}
}

func (f Facts) quota() (all []Notice) {
	for _, p := range f.Purse.Parked {
		all = append(all, notice("account_parked", "muster spend", "the account %s is parked for %v: %s", p.Account, p.Until.Sub(f.Now).Round(time.Minute), p.Reason))
	}
	for _, u := range f.Usage {
		for _, q := range u.Quotas {
			if q.Remaining < q.Limit/10 && q.Reset.After(f.Now) {
				all = append(all, notice("quota_low", "give the connection a token that nothing else uses, or a longer --every",
					"the %s quota of %s has %d of %d left", q.Name, u.Connection, q.Remaining, q.Limit))
			}
		}
	}
	return all
}

func (f Facts) archive() []Notice {
	if f.ArchiveTrouble == nil {
		return nil
	}
	return []Notice{notice("archive_failing", "start or remove the workers that are down, and check this host's disk", "finished tickets stay in the ledger: %v", f.ArchiveTrouble)}
}

func (f Facts) ago(t time.Time) string { return config.Span(f.Now.Sub(t).Round(time.Second)) }

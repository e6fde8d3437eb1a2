package runner

import (
	"context"
	"path/filepath"
	"time"

	"muster/internal/ledger"
	"muster/internal/runner/driver"
	"muster/internal/runner/repo"
)

// WarmClones fetches each project's base ahead of need, until ctx ends, so that a run finds little left to fetch.
func WarmClones(ctx context.Context, o Options) error {
	const every = 10 * time.Minute
	for fetched, edition := (time.Time{}), 0; ctx.Err() == nil; {
		changed := o.Store.HostsChanged()
		if time.Since(fetched) >= every || edition != o.Store.Edition() {
			fetched, edition = time.Now(), o.Store.Edition()
			fetchBases(ctx, o)
		}
		ledger.Wait(ctx, changed, time.Minute)
	}
	return ctx.Err()
}

func fetchBases(ctx context.Context, o Options) {
	for _, p := range o.Store.Projects() {
		if self := o.Store.Host(o.Node.Name); self == nil || len(self.Agents) == 0 || self.Slots == 0 {
			return
		}
		limited, cancel := context.WithTimeout(ctx, 30*time.Minute)
		cache, err := repo.Open(limited, filepath.Join(o.Settings.DataDir, driver.Clones), p.Repo)
		if err == nil {
			_, err = cache.Fetch(limited, p.Repo, "refs/heads/"+p.Base)
		}
		if err == nil {
			err = cache.Tidy(limited)
		}
		if cancel(); err != nil && ctx.Err() == nil {
			o.Log.Warn("cannot fetch a project's repository", "project", p.Name, "cause", err)
		}
	}
}

package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"muster/config"
	"muster/internal/runner/driver"
	"muster/store/storetest"
)

// The files are sparse, so they take no room on the disk.
func TestTheLimitsOnTheSpaceOfLogsAndTrees(t *testing.T) {
	const logSpace, treeSpace, fit = 10 << 30, 20 << 30, 10
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	leave := func(path string, size int64, at time.Time) {
		must(os.MkdirAll(filepath.Dir(path), 0o700))
		must(os.WriteFile(path, nil, 0o600))
		must(os.Truncate(path, size))
		must(os.Chtimes(path, at, at))
		must(os.Chtimes(filepath.Dir(path), at, at))
	}
	for _, n := range []int{fit, fit + 1, 10 * fit} {
		j := new(Janitor)
		j.Store = storetest.New().Replica(t)
		j.Settings = &config.Settings{DataDir: t.TempDir(), LogSpace: logSpace, TreeSpace: treeSpace, KeepTrees: 24 * time.Hour}
		name := func(i int) string { return fmt.Sprintf("T-%d.1", i+1) }
		for i := range n {
			at := time.Now().Add(time.Duration(i-n) * time.Minute)
			leave(j.path(LogsDir, name(i)), logSpace/fit, at)
			leave(j.path(driver.Trees, name(i), "built"), treeSpace/fit-64<<10, at) // its directory counts too
		}
		j.capLogs()
		must(j.sweepTrees(t.Context()))
		for _, dir := range []string{LogsDir, driver.Trees} {
			for i := range n {
				if _, err := os.Stat(j.path(dir, name(i))); (err == nil) != (i >= n-fit) {
					t.Errorf("of %d in %s, only the latest %d should stay, but %s gives %v", n, dir, fit, name(i), err)
				}
			}
		}
	}
}

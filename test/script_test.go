package test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"muster/internal/daemon/child"
)

// TestScripts checks what users type and read. Each script gets a host of its
// own, named a, with one slot and the label linux.
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		a := child.New(binary, "a", filepath.Join(env.WorkDir, "data"))
		path := filepath.Dir(binary) + string(os.PathListSeparator) + os.Getenv("PATH")
		env.Setenv("PATH", path)
		env.Setenv("MUSTER_DATA_DIR", a.Dir)
		a.Env = []string{"PATH=" + path, "HOME=" + env.WorkDir, "LC_TIME=C", "SECRET=hunter2", "SHARED=yes"}
		env.Defer(func() { a.Stop(syscall.SIGTERM) })
		return a.Enrol(t.Context(), nil, "--slots", "1", "--label", "linux", "--retry-backoff", "10ms", "--stop-timeout", "1s", "--pass-env", "SHARED")
	}})
}

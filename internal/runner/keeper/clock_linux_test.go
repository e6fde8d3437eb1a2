package keeper

import (
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"
)

// A time namespace puts the clocks where a sleep would: the boot clock is ahead, and the monotonic one is not.
func TestASleepEndsTheLease(t *testing.T) {
	const variable = "TEST_DEADLINE"
	if deadline, err := strconv.ParseInt(os.Getenv(variable), 10, 64); err == nil {
		if leased, _ := (&warden{deadline: Instant(deadline)}).leased(); leased {
			t.Error("an hour's lease holds after two hours asleep")
		}
		return
	}
	if out, err := exec.CommandContext(t.Context(), "unshare", "--time", "true").CombinedOutput(); err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("this test needs time namespaces: %v: %s", err, out)
	} else if err != nil {
		t.Skipf("this test needs time namespaces: %v: %s", err, out)
	}
	woken := exec.CommandContext(t.Context(), "unshare", "--time", "--fork", "--boottime", "7200", os.Args[0], "-test.run", "^"+t.Name()+"$")
	woken.Env = append(os.Environ(), variable+"="+strconv.FormatInt(int64(Now()+Instant(time.Hour)), 10))
	if out, err := woken.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

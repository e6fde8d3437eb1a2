package doctor

import (
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestTheHintForAPeerThatCannotBeReached(t *testing.T) {
	for _, c := range []struct {
		system string
		cause  syscall.Errno
		want   string
	}{
		{"darwin", syscall.EHOSTUNREACH, "Local Network"},
		{"linux", syscall.EHOSTUNREACH, "check that b is up"},
		{"darwin", syscall.ECONNREFUSED, "muster up on b"},
		{"darwin", syscall.ETIMEDOUT, "open b:7400"},
	} {
		err := &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", c.cause)}
		if hint := reachHint(c.system, err, "b", "b:7400"); !strings.Contains(hint, c.want) {
			t.Errorf("on %s, %v: %s", c.system, c.cause, hint)
		}
	}
}

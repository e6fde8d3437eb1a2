package tracker

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTheLimitOnAnHoursWrites(t *testing.T) {
	for _, a := range []Adapter{{WritesPerHour: 450, Gap: time.Second}, {WritesPerHour: 1200, Gap: 100 * time.Millisecond}} {
		synctest.Test(t, func(t *testing.T) {
			l, made := &line{adapter: a}, []time.Time{}
			for asked := 0; len(made) < 10*a.WritesPerHour; asked++ {
				if leisure := l.mayWrite(1. / 3); asked < a.WritesPerHour && leisure != (asked < a.WritesPerHour/3) {
					t.Fatalf("after %d writes, those that can wait may go: %v", asked, leisure)
				}
				if err := l.space(t.Context()); err == nil {
					made = append(made, time.Now())
				} else if asked < a.WritesPerHour {
					t.Fatalf("write %d is refused: %v", asked+1, err)
				} else {
					time.Sleep(time.Minute)
				}
			}
			for i := 1; i < len(made); i++ {
				if made[i].Sub(made[i-1]) < a.Gap || i >= a.WritesPerHour && made[i].Sub(made[i-a.WritesPerHour]) < time.Hour {
					t.Fatalf("write %d came too soon, at %v", i+1, made[i].Sub(made[0]))
				}
			}
			if took := time.Since(made[0]); took > 10*time.Hour {
				t.Errorf("ten hours' writes took %v", took)
			}
		})
	}
}

func TestReadsStopAtTheReserveOfAnyQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for left, reads := range map[int]bool{501: true, 500: false, 0: false} {
			reset := time.Now().Add(time.Second)
			l := &line{adapter: Adapter{WritesPerHour: 1}, read: time.Now(), quotas: map[string]Quota{"a": {"a", 5000, 5000, reset}, "b": {"b", 5000, left, reset}}}
			if l.above(reserve) != reads || l.space(t.Context()) != nil {
				t.Errorf("with %d of 5000 left, it should write, and reading should be %v", left, reads)
			}
			if time.Sleep(time.Second); !l.above(reserve) {
				t.Errorf("with %d left, it does not read again after the reset", left)
			}
		}
	})
}

package git

import (
	"testing"
	"time"
)

func TestAnUnlimitedPaceStillLeavesRoomForAnUrgentChange(t *testing.T) {
	for _, own := range []bool{true, false} {
		now, p := time.Unix(1000, 0), newPace(0)
		p.pushed(200 * time.Millisecond)
		p.count(now, own, now)
		if early := p.early(now, false); early == nil || early.Wait != 600*time.Millisecond {
			t.Errorf("own %t: an ordinary change got %v", own, early)
		}
		if p.early(now, true) != nil || p.early(now.Add(600*time.Millisecond), false) != nil {
			t.Errorf("own %t: a change waits that should not", own)
		}
	}
}

func TestOneSlowPushDoesNotCostAHostEveryTurn(t *testing.T) {
	p, began := newPace(600), time.Now()
	p.pushed(2 * time.Second)
	for now := began; ; now = now.Add(time.Second) { // at which another host pushes
		p.count(now, false, now)
		if waited := now.Sub(began); p.early(now.Add(time.Second/2), false) == nil {
			if waited < starved {
				t.Errorf("it left no gap after only %v", waited)
			}
			return
		} else if waited > time.Minute {
			t.Fatal("it has had no turn in a minute")
		}
	}
}

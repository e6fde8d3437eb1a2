package sim

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var (
	seeds   = flag.Uint64("seeds", 1000, "how many seeds to run")
	first   = flag.Uint64("first", 1, "the first of them")
	trace   = flag.Bool("trace", false, "print what happens")
	promise = flag.String("promise", "", "the one promise to judge, such as P2")
	hosts   = flag.Int("hosts", 30, "the size of the large fleet, which has 100 tickets for each host")
)

func TestEverySeedKeepsThePromises(t *testing.T) {
	var sum Counts
	for seed := *first; seed < *first+*seeds; seed++ {
		s := Small(seed)
		if *trace {
			s.Trace = os.Stdout
		}
		o := Run(s)
		if err := o.Check(); err != nil && strings.Contains(err.Error(), *promise) {
			t.Fatalf("%v\nreplay it: go test ./test/sim -run EverySeed -v -trace -seeds 1 -first %d", err, seed)
		}
		sum.Won, sum.Lost, sum.Takeovers = sum.Won+o.Won, sum.Lost+o.Lost, sum.Takeovers+o.Takeovers
		sum.Landings, sum.Interrupted = sum.Landings+o.Landings, sum.Interrupted+o.Interrupted
	}
	t.Logf("%d seeds: %d claims won, %d lost, %d takeovers, %d landings, %d cut short", *seeds, sum.Won, sum.Lost, sum.Takeovers, sum.Landings, sum.Interrupted)
	if least := int(*seeds / 20); sum.Lost < least || sum.Takeovers < least || sum.Interrupted < least {
		t.Error("too few takeovers, contested claims or interrupted landings")
	}
}

func TestSeedsThatFoundFaults(t *testing.T) {
	for seed, fault := range map[uint64]string{
		56204: "a dead boot's late answer made its successor take itself for a copy",
	} {
		o := Run(Small(seed))
		if err := o.Check(); err != nil {
			t.Errorf("%s: %v", fault, err)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	play := func(seed uint64) string {
		var text strings.Builder
		s := Small(seed)
		s.Trace = &text
		o := Run(s)
		return fmt.Sprint(text.String(), o.Ticks, o.Commits, o.Syncs)
	}
	for seed := range uint64(50) {
		if once := play(seed); once != play(seed) || once == play(seed+1) {
			t.Fatalf("seed %d does not decide its run", seed)
		}
	}
}

func TestALargeFleetKeepsThePromises(t *testing.T) {
	o := Run(Large(*first, *hosts))
	if err := o.Check(); err != nil {
		t.Error(err)
	}
	each := func(n int) float64 { return float64(n) / float64(100**hosts) }
	t.Logf("%d hosts, %d tickets moved; for each ticket: %.2f claims won, %.3f lost, %.1f commits sent, %.2f refused, %.1f syncs, %.0f bytes written",
		*hosts, o.Moved, each(o.Won), each(o.Lost), each(o.Commits), each(o.Refused), each(o.Syncs), each(o.Written))
}

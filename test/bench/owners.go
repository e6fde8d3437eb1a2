package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/dgryski/go-rendezvous"

	"muster/internal/daemon/child"
	"muster/ownership"
)

// owners times the look-up of a key's owner, beside go-rendezvous with the same hash.
func owners(_ context.Context, f *fleet) error {
	f.kill()
	keys := make([]string, 1024)
	for i := range keys {
		keys[i] = fmt.Sprint("T-", 7919*i)
	}
	// They take turns, since the machine's speed drifts by more than they differ.
	race := func(contenders ...func(string) string) (results []string) {
		const turns, passes = 101, 10
		times := make([]sample, len(contenders))
		for turn := range turns * len(contenders) {
			i, began := turn%len(contenders), time.Now()
			for n := range passes * len(keys) {
				contenders[i](keys[n%len(keys)])
			}
			times[i] = append(times[i], time.Since(began))
		}
		for i, owner := range contenders {
			slices.Sort(times[i])
			results = append(results, fmt.Sprintf("%.1f ns, %.0f allocations", float64(times[i].at(50))/float64(passes*len(keys)), testing.AllocsPerRun(100, func() { owner(keys[0]) })))
		}
		return results
	}
	for _, size := range []int{3, 10, 100, 1000} {
		var hosts []*ownership.Host
		for _, name := range names(size) {
			hosts = append(hosts, &ownership.Host{Name: name, Class: ownership.Worker})
		}
		own, other := ownership.NewRosters(hosts, ownership.Liveness{}).Raw, rendezvous.New(names(size), xxhash.Sum64String)
		r := race(func(key string) string { return own.Place(ownership.Demand{Key: key}) }, other.Lookup)
		row(fmt.Sprintf("An owner among %d hosts", size), r[0]+"; go-rendezvous "+r[1])
	}
	return nil
}

func names(hosts int) (all []string) {
	for i := range hosts {
		all = append(all, fmt.Sprint("h", i))
	}
	return all
}

// balance shows how evenly equal tickets are shared. Two lengths tell an uneven share,
// whose cost grows with them, from the fixed cost of going from one ticket to the next.
func balance(ctx context.Context, f *fleet) error {
	const hosts, tickets, trials = 16, 64, 3
	if err := f.start(ctx, names(hosts), "--slots", "1"); err != nil {
		return err
	}
	for _, seconds := range []int{2, 10} {
		file := "title,run\n" + strings.Repeat(fmt.Sprintf("equal,%s; exec sleep %d\n", f.announce(), seconds), tickets)
		most := 0
		times, err := repeat(trials, func(int) error {
			_, err := f.http[0].Import(ctx, strings.NewReader(file))
			ran := map[*child.Daemon]int{}
			for i := 0; i < tickets && err == nil; i++ {
				var h *child.Daemon
				h, err = f.started()
				ran[h]++
				most = max(most, ran[h])
			}
			if err != nil {
				return err
			}
			return f.drain(ctx)
		})
		if err != nil {
			return err
		}
		ideal := tickets / hosts * seconds
		over := func(d time.Duration) float64 { return 100 * (d.Seconds()/float64(ideal) - 1) }
		row(fmt.Sprintf("64 tickets of %d s on 16 one-slot hosts, over the ideal of %d s", seconds, ideal),
			fmt.Sprintf("p50 %.1f%%, worst %.1f%%; no host ran more than %d", over(times.at(50)), over(times.at(100)), most))
	}
	return nil
}

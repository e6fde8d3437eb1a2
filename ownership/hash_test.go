package ownership

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") }

// Hosts of different versions must agree, so these values never change.
func TestScoreVectors(t *testing.T) {
	for _, v := range []struct {
		key, host string
		want      uint64
	}{
		{"T-1", "a", 0x466a86413e98a18d},
		{"T-1", "b", 0x64df1db340ea8c4c},
		{"T-4096", "mini-2", 0xf314679ddae11336},
		{"tracker/shop", "büro", 0xc71b0c7476d48394},
	} {
		if got := Score(v.key, v.host); got != v.want {
			t.Errorf("Score(%q, %q) = %#016x, want %#016x", v.key, v.host, got, v.want)
		}
	}
}

// names are alike, as real ones are.
var names = rapid.SliceOfNDistinct(rapid.StringMatching(`(mini|host)-[0-9]{1,2}`), 2, 24, rapid.ID)

func rosterOf(names ...string) (r Roster) {
	for _, name := range names {
		r.add(name)
	}
	return r
}

func key(i int) string { return fmt.Sprint("T-", i) }

func TestKeysAreSharedEvenly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const keys = 20_000
		r, owned := rosterOf(names.Draw(t, "hosts")...), map[string]float64{}
		for i := range keys {
			owned[r.Owner(key(i))]++
		}
		mean := keys / float64(r.Len())
		for _, name := range r.Names() {
			if math.Abs(owned[name]-mean) > 5*math.Sqrt(mean) {
				t.Fatalf("%s owns %v keys, more than five deviations from %.0f", name, owned[name], mean)
			}
		}
	})
}

// Read backwards, this is also the claim for a host that joins.
func TestOnlyTheKeysOfALostHostMove(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := rosterOf(names.Draw(t, "hosts")...)
		lost := rapid.SampledFrom(all.Names()).Draw(t, "lost")
		rest := all.Filter(func(name string) bool { return name != lost })
		for i := range 300 {
			want := all.Owner(key(i))
			if want == lost {
				want = all.Rank(key(i))[1]
			}
			if got := rest.Owner(key(i)); got != want {
				t.Fatalf("%s went to %s, want %s", key(i), got, want)
			}
		}
	})
}

func TestOwnerRankAndTurnAgreeInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts, k := names.Draw(t, "hosts"), rapid.String().Draw(t, "key")
		rank, shuffled := rosterOf(hosts...).Rank(k), rosterOf(rapid.Permutation(hosts).Draw(t, "order")...)
		if shuffled.Owner(k) != rank[0] || !slices.Equal(shuffled.Rank(k), rank) {
			t.Fatal("the order of the roster mattered")
		}
		for i, host := range rank {
			if turn, ok := shuffled.Turn(k, host); !ok || int(turn/Patience) != i {
				t.Fatalf("%s ranks %d but waits %v", host, i, turn)
			}
		}
	})
}

func TestAvoidedHostsComeLastInTheirOwnOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, d := rosterOf(names.Draw(t, "hosts")...), Demand{Key: rapid.String().Draw(t, "key")}
		var order []string
		for _, host := range r.Rank(d.Key) {
			if rapid.Bool().Draw(t, "avoided") {
				d.Avoid = append(d.Avoid, host)
			} else {
				order = append(order, host)
			}
		}
		for i, host := range append(order, d.Avoid...) {
			if turn := r.TurnAt(d, host); int(turn/Patience) != i || (r.Place(d) == host) != (i == 0) {
				t.Fatalf("%s comes at %d but waits %v, and the owner is %s", host, i, turn, r.Place(d))
			}
		}
	})
}

func BenchmarkOwner(b *testing.B) {
	for _, size := range []int{3, 1000} {
		var r Roster
		for i := range size {
			r.add(fmt.Sprint("host-", i))
		}
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				r.Owner("T-12345")
			}
		})
	}
}

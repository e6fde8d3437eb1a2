// Package ownership decides who should try: the rendezvous hash, the rosters
// that it ranges over, the hold on a host that flaps, and the fences that say
// who won. It does no I/O and reads no clock.
package ownership

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Patience is how long an owner has to act before the next in rank may.
const Patience = 2 * time.Second

// Score is a host's claim on a key; the highest score owns the key. Every host
// must compute the same value, so this function is a wire format.
func Score(key, host string) uint64 {
	return mix(xxhash.Sum64String(key), xxhash.Sum64String(host))
}

func mix(key, host uint64) uint64 {
	hi, lo := bits.Mul64(key^host, 0x9e3779b97f4a7c15)
	return hi ^ lo
}

// Roster is a set of hosts that keys are shared among. The zero value is empty.
type Roster struct {
	names  []string
	hashes []uint64
}

func (r *Roster) add(name string) {
	r.names = append(r.names, name)
	r.hashes = append(r.hashes, xxhash.Sum64String(name))
}

// Len is the number of hosts.
func (r Roster) Len() int { return len(r.names) }

// Names lists the hosts. The caller must not change the slice.
func (r Roster) Names() []string { return r.names }

// Has reports whether the host is in the roster.
func (r Roster) Has(name string) bool { return slices.Contains(r.hashes, xxhash.Sum64String(name)) }

// Filter returns the hosts that keep accepts.
func (r Roster) Filter(keep func(name string) bool) Roster {
	kept := Roster{make([]string, 0, r.Len()), make([]uint64, 0, r.Len())}
	for i, name := range r.names {
		if keep(name) {
			kept.names = append(kept.names, name)
			kept.hashes = append(kept.hashes, r.hashes[i])
		}
	}
	return kept
}

// Remove takes a host out of a roster that nothing shares, such as one from [Roster.Filter].
func (r *Roster) Remove(name string) {
	if i, last := slices.Index(r.hashes, xxhash.Sum64String(name)), r.Len()-1; i >= 0 {
		r.names[i], r.hashes[i] = r.names[last], r.hashes[last]
		r.names, r.hashes = r.names[:last], r.hashes[:last]
	}
}

// Owner returns the host with the highest score for key, or "" if there is none.
func (r Roster) Owner(key string) string {
	if len(r.hashes) == 0 {
		return ""
	}
	return r.names[highest(xxhash.Sum64String(key), r.hashes)]
}

// highest returns the index of the host with the best score. Inlined, its loop runs short of registers and takes half as long again.
//
//go:noinline
func highest(key uint64, hosts []uint64) (best int) {
	var top uint64
	for i, host := range hosts {
		if s := mix(key, host); s > top {
			best, top = i, s
		}
	}
	return best
}

// Rank lists the hosts from the highest score for key to the lowest.
func (r Roster) Rank(key string) []string {
	ranked := slices.Clone(r.names)
	slices.SortFunc(ranked, func(a, b string) int { return cmp.Compare(Score(key, b), Score(key, a)) })
	return ranked
}

// Turn is how long host must wait for those ranked above it before it may act
// on key. It reports false if the host is not in the roster.
func (r Roster) Turn(key, host string) (time.Duration, bool) {
	k, own := xxhash.Sum64String(key), Score(key, host)
	var wait time.Duration
	for _, h := range r.hashes {
		if mix(k, h) > own {
			wait += Patience
		}
	}
	return wait, r.Has(host)
}

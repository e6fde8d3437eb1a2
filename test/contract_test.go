package test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/ledger/etcd"
	"muster/internal/ledger/git"
)

func TestContractOfTheEmbeddedLedger(t *testing.T) {
	t.Parallel()
	contract(t, func(f *fleet, e ledger.Edition) func() ledger.Site {
		c := etcd.Config{Dir: f.TempDir(), Self: 1, History: time.Hour, Log: slog.New(slog.DiscardHandler), Fatal: func(err error) { panic(err) }}
		site, err := etcd.Alone(c, etcd.Tenant{Prefix: "m/", Fleet: "fleet", Edition: e})
		f.must(err)
		f.Cleanup(site.Close)
		return func() ledger.Site { return site }
	})
}

func TestContractOfTheGitLedger(t *testing.T) {
	t.Parallel()
	contract(t, func(f *fleet, e ledger.Edition) func() ledger.Site {
		r := f.newRemote()
		open, opened := f.gitSites(git.Config{Remote: r.URL, Edition: e}), 0
		return func() ledger.Site {
			if opened++; opened > 1 { // once it has been set up
				r.Mute.Add(2)
			}
			return open()
		}
	})
}

func TestContractOfAnOutsideEtcd(t *testing.T) {
	if !isolated(t, "etcd", "openssl") {
		return
	}
	contract(t, func(f *fleet, e ledger.Edition) func() ledger.Site {
		o := f.newEtcd()
		neighbour := o.site("/fleet-next-door/", "other", 0) // whose commits move etcd's revision too
		f.must(neighbour.Load(f.ctx(), ledger.Batch{Whole: true}))
		var noise sync.WaitGroup
		f.Cleanup(noise.Wait)
		noise.Go(func() {
			for ; f.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
				_, _ = neighbour.Commit(f.Context(), bump(nil, 0))
			}
		})
		return func() ledger.Site { return o.site("/fleet/", "fleet", e) }
	})
}

func counter(i int) ledger.Key[ledger.Sequence] {
	return ledger.Key[ledger.Sequence](fmt.Sprint("counter/", i))
}

// bump adds one to some counters, as they are in a set of records. With nil it reads nothing.
func bump(records map[string]ledger.Entry, counters ...int) *ledger.Change {
	c := ledger.NewChange(ledger.Embedded, func(key string) (ledger.Entry, error) {
		return ledger.Entry{Key: key, Value: records[key].Value, Version: records[key].Version}, nil
	})
	for _, i := range counters {
		next := ledger.Sequence{Last: 1}
		if records != nil {
			if old, _ := ledger.Get(c, counter(i)); old != nil {
				next.Last += old.Last
			}
		}
		ledger.Put(c, counter(i), &next)
	}
	return c
}

// follower is a replica of the simplest kind.
type follower struct {
	ledger.Site
	f        *fleet
	mu       sync.Mutex
	records  map[string]ledger.Entry
	revision ledger.Revision
}

func (f *fleet) follow(site ledger.Site) *follower {
	r := &follower{Site: site, f: f, records: map[string]ledger.Entry{}, revision: -1}
	var following sync.WaitGroup
	f.Cleanup(following.Wait)
	following.Go(func() {
		_ = site.Follow(f.Context(), ledger.Position{}, func(b ledger.Batch) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			if b.Revision <= r.revision {
				f.Errorf("revision %d came after %d", b.Revision, r.revision)
			} else if r.revision = b.Revision; b.Whole {
				clear(r.records)
			}
			for _, e := range b.Entries {
				if r.records[e.Key] = e; e.Value == nil {
					delete(r.records, e.Key)
				}
			}
			return nil
		})
	})
	return r
}

// at returns the records once the follower has reached a revision.
func (r *follower) at(revision ledger.Revision) (records map[string]ledger.Entry) {
	r.f.eventually("the follower", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		records = maps.Clone(r.records)
		return r.revision >= revision
	})
	return records
}

func (r *follower) current() map[string]ledger.Entry {
	revision, err := r.Sync(r.f.ctx())
	r.f.must(err)
	return r.at(revision)
}

// contract holds a backend to the ledger's interface, both new and as the target of a move.
func contract(t *testing.T, backend func(*fleet, ledger.Edition) (open func() ledger.Site)) {
	t.Helper()
	for _, edition := range []ledger.Edition{0, 2} {
		t.Run(fmt.Sprint("edition ", edition), func(t *testing.T) {
			f := emptyFleet(t)
			open, whole := backend(f, edition), ledger.Batch{Whole: true, Revision: edition.Base()}
			for i := range 700 * int(edition) {
				whole.Entries = append(whole.Entries, ledger.Entry{Key: string(counter(i)), Value: ledger.Encode(&ledger.Sequence{Last: 5}), Version: ledger.Revision(7 + i)})
			}
			first := open()
			held, err := first.Holds(f.ctx())
			f.must(errors.Join(err, first.Prove(f.ctx()), first.Load(f.ctx(), whole)))
			if now, _ := first.Holds(f.ctx()); held != ledger.Vacant || now != edition || !errors.Is(first.Load(f.ctx(), whole), ledger.ErrSuperseded) {
				t.Fatalf("it held %d and then %d, or was loaded twice", held, now)
			}
			hosts := []*follower{f.follow(first), f.follow(open()), f.follow(open())}
			loaded := hosts[1].current()
			for _, e := range whole.Entries {
				if !reflect.DeepEqual(loaded[e.Key], e) {
					t.Fatalf("%v was loaded as %v", e, loaded[e.Key])
				}
			}
			f.racesAreLinearizable(hosts)
			f.largeChangesAreAtomic(hosts[0], hosts[1])
			if late := f.follow(open()).current(); !reflect.DeepEqual(late, hosts[0].current()) || !reflect.DeepEqual(late, hosts[2].current()) {
				t.Error("the followers differ")
			}
			head, _ := first.Sync(f.ctx())
			if err := open().Follow(f.ctx(), ledger.Position{Revision: head - 1, Op: ledger.NewOp()}, func(ledger.Batch) error { return nil }); !strings.Contains(fmt.Sprint(err), "rewound") {
				t.Errorf("following from a commit that it does not have gave %v", err)
			}
		})
	}
}

// registers is the model: the versions of three counters, and the ledger's revision.
type registers struct {
	versions [3]ledger.Revision
	revision ledger.Revision
}

// call is a sync if it writes nothing.
type call struct {
	saw    registers
	writes []int
}

type result struct {
	revision ledger.Revision
	stale    bool
}

func (r registers) step(c call, got result) (legal bool, next registers) {
	moved := false
	for _, i := range c.writes {
		moved = moved || r.versions[i] != c.saw.versions[i]
	}
	if next = r; c.writes == nil || got.stale {
		return got.stale == moved && (moved || got.revision == r.revision), r
	}
	for _, i := range c.writes {
		next.versions[i], next.revision = got.revision, got.revision
	}
	return !moved && got.revision > r.revision, next
}

func registersOf(records map[string]ledger.Entry) (r registers) {
	for i := range r.versions {
		r.versions[i] = records[string(counter(i))].Version
	}
	return r
}

func (f *fleet) racesAreLinearizable(hosts []*follower) {
	start := registersOf(hosts[0].current())
	start.revision, _ = hosts[0].Sync(f.ctx())
	var (
		mu         sync.Mutex
		history    []porcupine.Operation
		won, stale int
		racers     sync.WaitGroup
	)
	ctx, began := f.ctx(), time.Now()
	for id := range 6 {
		racers.Go(func() {
			h, dice, seen := hosts[id%3], rand.New(rand.NewPCG(1, uint64(id))), start.revision
			for range 12 {
				records := h.at(seen)
				c, called := call{registersOf(records), [][]int{nil, {0}, {1}, {0, 1}, {1, 2}}[dice.IntN(5)]}, time.Since(began)
				got, err := c.make(ctx, h, records)
				if seen = got.revision; err != nil {
					f.Error(err)
					return
				}
				mu.Lock()
				history = append(history, porcupine.Operation{ClientId: id, Input: c, Call: int64(called), Output: got, Return: int64(time.Since(began))})
				if got.stale {
					stale++
				} else if c.writes != nil {
					won++
				}
				mu.Unlock()
			}
		})
	}
	racers.Wait()
	model := porcupine.Model{Init: func() any { return start }, Step: func(r, c, got any) (bool, any) { return r.(registers).step(c.(call), got.(result)) }}
	if !porcupine.CheckOperations(model, history) || won < 3 || stale < 3 {
		f.Fatalf("with %d commits applied and %d refused, the history is too quiet or is not linearizable: %+v", won, stale, history)
	}
	// The check must be able to fail: a refused commit that had been applied has no place.
	for i, op := range history {
		if got := op.Output.(result); got.stale {
			if history[i].Output = (result{revision: got.revision}); porcupine.CheckOperations(model, history) {
				f.Error("two winners of one race passed the check")
			}
			break
		}
	}
}

func (c call) make(ctx context.Context, l ledger.Ledger, records map[string]ledger.Entry) (got result, err error) {
	if c.writes == nil {
		got.revision, err = l.Sync(ctx)
	} else if got.revision, err = commit(ctx, l, bump(records, c.writes...)); errors.Is(err, ledger.ErrStale) {
		got.stale, err = true, nil
	}
	return got, err
}

// largeChangesAreAtomic commits a change as large as an epic's family, twice, and one that a single moved record spoils.
func (f *fleet) largeChangesAreAtomic(a, b *follower) {
	var family []int
	for i := range board.MaxChildren + 10 {
		family = append(family, 10+i)
	}
	before := a.current()
	removal := bump(before, 5)
	ledger.Delete(removal, counter(0))
	_, err := commit(f.ctx(), b, removal)
	f.must(err)
	if _, err := commit(f.ctx(), a, bump(before, append(family, 0)...)); !errors.Is(err, ledger.ErrStale) || a.current()[string(counter(10))].Version != before[string(counter(10))].Version {
		f.Fatalf("a change that read a deleted record gave %v, or was applied in part", err)
	}
	large := bump(before, family...)
	revision, err := commit(f.ctx(), a, large)
	again, errAgain := commit(f.ctx(), b, large)
	if after := b.current(); err != nil || errAgain != nil || again != revision || after[string(counter(1019))].Version != revision || after[large.Op()].Version != revision {
		f.Fatalf("it gave %d, %v, and sent again %d, %v", revision, err, again, errAgain)
	}
}

// commit waits for a change's turn, as the store does.
func commit(ctx context.Context, l ledger.Ledger, c *ledger.Change) (ledger.Revision, error) {
	for {
		revision, err := l.Commit(ctx, c)
		if early, waits := errors.AsType[*ledger.Early](err); !waits || !ledger.Sleep(ctx, early.Wait) {
			return revision, err
		}
	}
}

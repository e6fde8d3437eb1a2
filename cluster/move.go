package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"muster/config"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/ledger/etcd"
	"muster/ownership"
)

// copyLimit bounds how long a fleet can be sealed.
const copyLimit = 15 * time.Minute

// Move takes the fleet to another ledger. It seals the old one, copies it, and then commits to the old one that this
// is done. Before that commit any failure leaves the fleet where it was. After it, each host follows.
func (a *Authority) Move(ctx context.Context, by board.Actor, url string) (ledger.Place, error) {
	n := a.node
	if !a.moving.TryLock() {
		return n.Ledger, board.Errorf(board.Conflict, "the ledger is being moved already").Try("muster status")
	}
	defer a.moving.Unlock()
	n.store.CatchUp(ctx)
	to := ledger.Place{URL: url, Edition: n.store.Fleet().Moves + 1}
	switch {
	case n.Class != ownership.Worker, to.Kind() == ledger.Embedded && !n.settings.Voter:
		return to, board.Errorf(board.Forbidden, "%s is not a worker that could hold that ledger", n.Name).Try("run this on a worker, and for embedded on one that may vote")
	case url == n.Ledger.URL:
		return to, errThere(url)
	}
	site, err := a.prepare(ctx, to)
	if err != nil {
		return to, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), copyLimit)
	defer cancel()
	seal := ledger.Seal{To: to, By: n.Name}
	if err = a.seal(ctx, by, seal); err == nil {
		err = a.copy(ctx, by, site, to)
	}
	site.Close()
	if err != nil {
		_ = a.lift(ctx, seal) // or else FollowFleet does
		return to, err
	}
	return to, n.store.Update(ctx, func(c *ledger.Change) error {
		if standing, err := ledger.Get(c, ledger.SealKey); standing == nil || standing.To != to {
			return cmp.Or(err, error(board.Errorf(board.Conflict, "the others lost sight of %s and gave the move up, so the fleet stays where it was", n.Name).Try("run it again")))
		}
		ledger.Put(c, ledger.SealKey, &ledger.Seal{To: to, By: n.Name, Done: true})
		return nil
	})
}

func errThere(url string) error {
	return board.Errorf(board.Conflict, "the fleet's ledger is %s already", url).Try("muster status")
}

// prepare opens a place, having made sure that it can hold the ledger and that every live worker can reach it.
func (a *Authority) prepare(ctx context.Context, to ledger.Place) (ledger.Site, error) {
	n := a.node
	if to.Kind() == ledger.Embedded {
		c := n.memberConfig(to.Edition, a.fatal)
		if err := os.RemoveAll(c.Dir); err != nil {
			return nil, err
		}
		return etcd.Alone(c, n.tenant(to.Edition))
	}
	if held, err := a.survey(ctx, to); err != nil {
		return nil, unusable(to, err)
	} else if held == n.Ledger.Edition {
		return nil, errThere(to.URL)
	}
	asks, v := errgroup.Group{}, n.View()
	for _, h := range v.Hosts {
		if h.Name != n.Name && h.Booted() && v.Sights[h.Name] == ownership.Alive {
			asks.Go(func() error {
				call := fmt.Sprintf("GET ledger/reach?url=%s&edition=%d", url.QueryEscape(to.URL), to.Edition)
				if _, err := n.Ask(ctx, 2*to.Kind().Traits().Reach, h.Name, call, nil); err != nil {
					return board.Errorf(board.HostFault, "%s cannot hold the ledger, as far as %s can tell: %v", to.URL, h.Name, err).Try("check that " + h.Name + " is up, and can reach it")
				}
				return nil
			})
		}
	}
	if err := asks.Wait(); err != nil {
		return nil, err
	}
	site, err := n.site(ctx, to)
	if err != nil {
		return nil, unusable(to, err)
	}
	ctx, cancel := context.WithTimeout(ctx, proofLimit)
	defer cancel()
	if err := site.Prove(ctx); err != nil {
		site.Close()
		return nil, unusable(to, err)
	}
	return site, nil
}

// survey returns the edition that a later one's place holds, as this host finds it.
func (a *Authority) survey(ctx context.Context, p ledger.Place) (ledger.Edition, error) {
	if _, err := config.LedgerURL(p.URL); err != nil || p.Kind() == ledger.Embedded || p.Edition <= a.node.Ledger.Edition {
		return 0, errors.New("that is no place for the fleet to move to")
	}
	site, err := a.node.site(ctx, p)
	if err != nil {
		return 0, err
	}
	defer site.Close()
	return reach(ctx, site, p)
}

func (a *Authority) seal(ctx context.Context, by board.Actor, seal ledger.Seal) error {
	return a.node.store.Update(ctx, func(c *ledger.Change) error {
		fleet, err := ledger.Get(c, ledger.FleetKey)
		if err != nil {
			return err
		} else if c.Sealed() || fleet.Moves+1 != seal.To.Edition {
			return board.Errorf(board.Conflict, "another host is moving the ledger").Try("muster status")
		}
		fleet.Moves++
		ledger.Put(c, ledger.FleetKey, fleet)
		ledger.Put(c, ledger.SealKey, &seal)
		c.Tell(board.Event{Name: board.LedgerSealed, Time: time.Now(), Actor: by, Host: seal.By, Message: "nothing changes until the ledger has been copied to " + seal.To.URL})
		return nil
	})
}

// lift opens the old ledger again, unless the move is done.
func (a *Authority) lift(ctx context.Context, seal ledger.Seal) error {
	return a.node.store.Update(ctx, func(c *ledger.Change) error {
		standing, err := ledger.Get(c, ledger.SealKey)
		if standing != nil && *standing == seal {
			ledger.Delete(c, ledger.SealKey)
			c.Tell(board.Event{Name: board.LedgerUnsealed, Time: time.Now(), Actor: board.HostActor(a.node.Name), Message: "the move to " + seal.To.URL + " was given up"})
		}
		return err
	})
}

func (a *Authority) copy(ctx context.Context, by board.Actor, site ledger.Site, to ledger.Place) error {
	whole, err := ledger.Read(ctx, a.Ledger, a.node.store.Revision())
	if err == nil {
		err = site.Load(ctx, arrival(whole, to, a.node.Name, by))
	}
	if err != nil {
		return board.Errorf(board.HostFault, "the ledger could not be copied to %s, so the fleet stays where it was: %v", to.URL, err).Try("mend that, and run it again")
	}
	return nil
}

// arrival makes a sealed ledger into the start of the next. Its mover is the only voter, if it has any.
func arrival(whole ledger.Batch, to ledger.Place, mover string, by board.Actor) ledger.Batch {
	whole.Revision = to.Edition.Base()
	whole.Entries = slices.DeleteFunc(whole.Entries, func(e ledger.Entry) bool { return e.Key == string(ledger.SealKey) })
	for i, e := range whole.Entries {
		kind, name := ledger.Split(e.Key)
		if kind != ledger.HostKind {
			continue
		}
		if h, _ := ledger.Decode[ownership.Host](e.Value); h != nil {
			h.Seat = ownership.NoSeat
			if name == mover && to.Kind() == ledger.Embedded {
				h.Seat = ownership.Voter
			}
			whole.Entries[i].Value, whole.Entries[i].Version = ledger.Encode(h), whole.Revision
		}
	}
	moved := board.Event{Name: board.LedgerMoved, Time: time.Now(), Actor: by, Host: mover, Message: "the ledger is at " + to.URL + " now"}
	whole.Entries = append(whole.Entries, ledger.Entry{Key: ledger.NewOp(), Value: ledger.Encode(&ledger.Log{Events: []board.Event{moved}}), Version: whole.Revision})
	return whole
}

package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/runner/secret"
	"muster/ownership"
	"muster/store"
)

// Options say where and how a fleet starts again. Nothing else may be using the directory.
type Options struct {
	DataDir string
	Paused  bool
	Force   bool // to replace a fleet that is working
	// Drill leaves the old fleet alone. The new one stays paused, and is connected to no tracker.
	Drill bool
	Fatal func(error) // as for [cluster.OpenCouncil]
}

// Restored says what a fleet has started again from.
type Restored struct {
	Fleet    string          `json:"fleet"`
	Former   string          `json:"former_fleet"`
	Epoch    ownership.Epoch `json:"epoch"`
	Host     string          `json:"host"`
	Revision ledger.Revision `json:"revision"`
	AsOf     time.Time       `json:"as_of"`
	Tickets  int             `json:"tickets"`
	Others   []string        `json:"hosts_to_rejoin"`
	Unsealed []string        `json:"secrets_to_set"`     // those whose values could not be opened
	Stops    bool            `json:"stops_former_fleet"` // at its first start
}

// Restore makes an empty directory the first host of a backup's fleet.
func Restore(ctx context.Context, name string, o Options) (Restored, error) {
	for _, held := range []string{cluster.IdentityFile, store.File} {
		if _, err := os.Stat(filepath.Join(o.DataDir, held)); err == nil {
			return Restored{}, board.Errorf(board.Conflict, "%s holds a host already, and a restore needs an empty directory", o.DataDir).Try("muster restore FILE --data-dir NEW")
		}
	}
	f, err := Open(name)
	if err != nil {
		return Restored{}, err
	}
	defer f.Close()
	whole, err := f.records()
	if err != nil {
		return Restored{}, unreadable(name, err)
	}
	return succeed(ctx, f.source, whole, o, func(*cluster.Identity) error { return f.unpack(o.DataDir) })
}

// Recover makes a stopped host the first of its fleet's next epoch, from whichever of its replica and its copy of the ledger is newer.
func Recover(ctx context.Context, o Options) (Restored, error) {
	id, err := cluster.LoadIdentity(o.DataDir)
	switch {
	case err != nil:
		return Restored{}, err
	case !id.Enrolled() || id.Founding:
		return Restored{}, board.Errorf(board.NoSuchThing, "there is no host in %s that has run", o.DataDir).Try("name a survivor's --data-dir, or muster restore FILE")
	case id.ReplacedBy != "" && !o.Force:
		return Restored{}, board.AsError(cluster.Replaced(id.ReplacedBy)).Try("muster up --join TOKEN; or to start yet another fleet from this host's data, muster recover --force")
	}
	from := source{Fleet: id.Fleet(), Host: id.Name, CA: id.CA, CAKey: id.CAKey, Formers: id.Formers}
	replica, err := readReplica(o.DataDir, &from.AsOf)
	voted, unusable := id.Salvage(ctx, o.Fatal)
	if voted.Revision >= replica.Revision {
		replica = voted
	}
	if err = cmp.Or(unusable, err); replica.Revision == 0 || unusable != nil {
		return Restored{}, board.Errorf(board.HostFault, "the ledger cannot be read from %s: %v", o.DataDir, cmp.Or(err, os.ErrNotExist)).
			Try("recover from another host; or move the ledger directory away, and this uses muster.db alone")
	}
	done, err := succeed(ctx, from, replica, o, func(successor *cluster.Identity) error {
		successor.LedgerSetting = id.LedgerSetting
		return cluster.KeepAside(o.DataDir, false)
	})
	if err == nil {
		_ = os.Remove(filepath.Join(o.DataDir, store.File)) // one that stays is brought into line at the next start
	}
	return done, err
}

func readReplica(dataDir string, asOf *time.Time) (whole ledger.Batch, err error) {
	s, err := store.Open(store.Options{Path: filepath.Join(dataDir, store.File), Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return whole, err
	}
	defer func() { _ = s.Close() }()
	*asOf, whole.Whole = s.Contact().Last, true
	whole.Revision, err = s.Dump(func(e ledger.Entry) error {
		e.Value = slices.Clone(e.Value)
		whole.Entries = append(whole.Entries, e)
		return nil
	})
	if err != nil {
		return ledger.Batch{}, err
	}
	return whole, nil
}

// succeed starts the next epoch. Storing its identity is its one commit: until then the directory is as good as it was.
func succeed(ctx context.Context, from source, whole ledger.Batch, o Options, prepare func(*cluster.Identity) error) (Restored, error) {
	var fleet *ledger.Fleet
	if i := slices.IndexFunc(whole.Entries, func(e ledger.Entry) bool { return e.Key == string(ledger.FleetKey) }); i >= 0 {
		fleet, _ = ledger.Decode[ledger.Fleet](whole.Entries[i].Value)
	}
	if fleet == nil || fleet.Protocol > ledger.Speaks.Newest || fleet.Protocol < ledger.Speaks.Oldest {
		return Restored{}, board.Errorf(board.Incompatible, "this version of Muster cannot read the fleet's records").Try("use the version that the fleet ran")
	}
	// By the clock, so that a later restore of an earlier backup is still the later epoch.
	fleet.Epoch = max(fleet.Epoch+1, ownership.Epoch(time.Now().Unix()))
	fleet.Moves++
	fleet.Gossip = ledger.Rotation{}
	fleet.Paused, fleet.Drill = fleet.Paused || o.Paused || o.Drill, o.Drill
	id, err := cluster.NewSuccessor(o.DataDir)
	if err != nil {
		return Restored{}, err
	}
	t := &transfer{
		Fleet: id.Fleet(), Former: from.Fleet, Epoch: fleet.Epoch, Host: from.Host, Revision: whole.Revision, AsOf: from.AsOf,
		Others: []string{}, Unsealed: []string{}, Stops: from.CAKey != nil && !o.Drill,
		fleet: fleet, from: &secret.Vault{Key: from.CAKey}, to: &secret.Vault{Key: id.CAKey}, workers: map[string]string{},
	}
	if o.Drill {
		id.Formers = []cluster.Former{{}} // which marks a restored host, and has nobody to stop
	} else {
		fleet.Follows = strings.TrimSpace(fleet.Follows + " " + from.Fleet)
		id.Formers = slices.Concat(from.Formers, []cluster.Former{{CA: from.CA, CAKey: from.CAKey, Epoch: fleet.Epoch, Since: time.Now(), Untold: t.workers}})
	}
	whole = t.carry(whole)
	if up := id.Formers[len(id.Formers)-1].Working(ctx); up != "" && !o.Force {
		return Restored{}, board.Errorf(board.Conflict, "the fleet has not lost its ledger: %s has it, and perhaps more than this would", up).
			Try("stop that fleet first, or add --force to have it stopped; muster restore --drill only tries a backup")
	}
	if err := errors.Join(prepare(id), config.RememberRetention(o.DataDir, t.retention.For, t.retention.Space)); err != nil {
		return Restored{}, err
	} else if err := id.Seed(ctx, whole, o.Fatal); err != nil {
		return Restored{}, err
	}
	return t.Restored, id.Call(from.Host, 0) // its first start makes a certificate as its settings say
}

// transfer takes records from one epoch to the next.
type transfer struct {
	Restored
	fleet     *ledger.Fleet
	retention ownership.Retention // the most that any worker kept
	from, to  *secret.Vault
	workers   map[string]string // names, by address
}

func (t *transfer) carry(whole ledger.Batch) ledger.Batch {
	next := ledger.Batch{Whole: true, Revision: t.fleet.Moves.Base()}
	for _, e := range whole.Entries {
		if value := t.rewrite(e); slices.Equal(value, e.Value) {
			next.Entries = append(next.Entries, e)
		} else if value != nil {
			next.Entries = append(next.Entries, ledger.Entry{Key: e.Key, Value: value, Version: next.Revision})
		}
	}
	event := board.Event{
		Name: board.FleetRestored, Time: time.Now(), Actor: board.Operator,
		Message: fmt.Sprintf("epoch %d begins, from what %s had of fleet %s at revision %d", t.Epoch, t.Host, t.Former, t.Revision),
	}
	next.Entries = append(next.Entries, ledger.Entry{Key: ledger.NewOp(), Value: ledger.Encode(&ledger.Log{Events: []board.Event{event}}), Version: next.Revision})
	return next
}

// rewrite returns a record's value in the new epoch, or nil if it has no place there. Every host is
// removed, which voids its API tokens, and lets recovery free the tickets that it was running.
func (t *transfer) rewrite(e ledger.Entry) []byte {
	switch kind, _ := ledger.Split(e.Key); kind {
	case ledger.TicketKind:
		t.Tickets++
	case ledger.FleetKind:
		return ledger.Encode(t.fleet)
	case ledger.SealKind, ledger.InvitationKind, ledger.PollerKind, ledger.AlertKind:
		return nil
	case ledger.ConnectionKind:
		if t.fleet.Drill {
			return nil
		}
	case ledger.HostKind:
		if h, _ := ledger.Decode[ownership.Host](e.Value); h != nil && h.Phase != ownership.Removed {
			if h.Class == ownership.Worker {
				t.workers[h.Addr], t.retention = h.Name, t.retention.Or(h.Retention)
			}
			if h.Name != t.Host {
				t.Others = append(t.Others, h.Name)
			}
			h.Phase, h.Seat, h.Removing = ownership.Removed, ownership.NoSeat, false
			return ledger.Encode(h)
		}
	case ledger.SecretKind:
		if s, _ := ledger.Decode[ledger.Secret](e.Value); s != nil && s.Sealed != nil {
			value, err := t.from.Open(s)
			if err == nil {
				s.Sealed, err = t.to.Seal(s.Name, string(value))
			}
			if err != nil {
				t.Unsealed = append(t.Unsealed, s.Name)
				return nil
			}
			return ledger.Encode(s)
		}
	}
	return e.Value
}

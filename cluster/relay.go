package cluster

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"muster/internal/ledger"
	"muster/ownership"
	"muster/store"
)

// Serve adds a worker's answers to the hosts that ask it about the ledger.
func (a *Authority) Serve(mux *http.ServeMux) {
	n := a.node
	n.Answer(mux, "GET ledger/place", ownership.Monitor, func(*http.Request) ([]byte, error) { return json.Marshal(n.Ledger) })
	n.Answer(mux, "GET ledger/reach", ownership.Worker, func(r *http.Request) ([]byte, error) {
		edition, _ := strconv.Atoi(r.FormValue("edition"))
		_, err := a.survey(r.Context(), ledger.Place{URL: r.FormValue("url"), Edition: ledger.Edition(edition)})
		return nil, err
	})
	n.stream(mux, "GET ledger/sync", ownership.Monitor, func(w http.ResponseWriter, r *http.Request) error {
		if err := n.store.Sync(r.Context()); err != nil {
			return err
		}
		return gob.NewEncoder(w).Encode(n.store.Revision())
	})
	n.stream(mux, "GET ledger/follow", ownership.Monitor, func(w http.ResponseWriter, r *http.Request) error {
		after, _ := strconv.ParseInt(r.FormValue("after"), 10, 64)
		out, flush := gob.NewEncoder(w), http.NewResponseController(w).Flush
		if flush() == nil {
			_ = a.Follow(r.Context(), ledger.Position{Revision: ledger.Revision(after), Op: r.FormValue("op")}, func(b ledger.Batch) error {
				if err := n.admitAs(r, ownership.Monitor); err != nil { // so that removal ends the stream
					return err
				}
				return errors.Join(out.Encode(b), flush())
			})
		}
		return nil // the follower asks again, and hears why
	})
}

// relay is how a monitor follows a ledger that is outside the daemons: through one worker at a
// time. It is given neither that ledger's key nor its credentials, so it cannot write.
type relay struct {
	node *Node

	mu      sync.Mutex
	turn    int
	current *uplink
}

// uplink is the use of one worker. Its context ends when that is given up.
type uplink struct {
	worker ownership.HostID
	alive  context.Context
	end    context.CancelFunc
}

func (r *relay) uplink() *uplink {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current != nil && r.current.alive.Err() == nil {
		return r.current
	}
	workers := slices.DeleteFunc(r.node.Peers(), func(p store.Peer) bool {
		h := r.node.store.Host(p.Name)
		return h != nil && h.Class != ownership.Worker
	})
	r.turn++
	r.current = &uplink{}
	r.current.alive, r.current.end = context.WithCancel(context.Background())
	if len(workers) > 0 {
		r.current.worker = workers[r.turn%len(workers)].ID
	}
	return r.current
}

// ask goes from worker to worker until one has answered, or ctx ends.
func (r *relay) ask(ctx context.Context, path func() string, read func(*gob.Decoder) error) error {
	for {
		u := r.uplink()
		linked, cancel := context.WithCancel(ctx)
		unlink := context.AfterFunc(u.alive, cancel)
		answer, err := open(linked, r.node.caller, u.worker.String(), "GET ledger/"+path(), nil)
		if err == nil {
			err = read(gob.NewDecoder(answer))
			_ = answer.Close()
		}
		unlink()
		cancel()
		if err == nil || errors.Is(err, ledger.ErrDenied) || errors.Is(ctx.Err(), context.Canceled) {
			return err
		}
		u.end()
		if !ledger.Sleep(ctx, 250*time.Millisecond) {
			return fmt.Errorf("no worker answers for it: %w", err)
		}
	}
}

func (r *relay) Sync(ctx context.Context) (revision ledger.Revision, err error) {
	err = r.ask(ctx, func() string { return "sync" }, func(in *gob.Decoder) error { return in.Decode(&revision) })
	return revision, err
}

func (r *relay) Follow(ctx context.Context, after ledger.Position, apply func(ledger.Batch) error) error {
	var failure error
	err := r.ask(ctx, func() string { return fmt.Sprintf("follow?after=%d&op=%s", after.Revision, after.Op) }, func(in *gob.Decoder) error {
		for failure == nil {
			var b ledger.Batch
			if err := in.Decode(&b); err != nil {
				return err
			}
			after, failure = b.End(), apply(b)
		}
		return nil
	})
	return errors.Join(failure, err)
}

func (*relay) Commit(context.Context, *ledger.Change) (ledger.Revision, error) {
	return 0, fmt.Errorf("%w: a monitor only observes", ledger.ErrUntaken)
}

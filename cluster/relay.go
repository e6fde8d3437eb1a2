package cluster

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"muster/internal/ledger"
	"muster/ownership"
	"muster/store"
)

const ledgerPath = "/peer/v1/ledger/"

// Serve adds a worker's routes for the hosts that ask it about the ledger.
func (a *Authority) Serve(mux *http.ServeMux) {
	route := func(pattern string, needs ownership.Class, answer func(*http.Request, *gob.Encoder, func() error) error) {
		method, name, _ := strings.Cut(pattern, " ")
		mux.HandleFunc(method+" "+ledgerPath+name, func(w http.ResponseWriter, r *http.Request) {
			// A stream checks again with each flush, so that removal ends it.
			admit := func() error {
				class, err := a.node.Admit(*r.TLS)
				if err == nil && !class.Covers(needs) {
					err = fmt.Errorf("a %s host may not ask that", class)
				}
				return err
			}
			err := admit()
			if err == nil {
				err = answer(r, gob.NewEncoder(w), func() error { return errors.Join(http.NewResponseController(w).Flush(), admit()) })
			}
			if errors.Is(err, ledger.ErrDenied) {
				http.Error(w, err.Error(), http.StatusForbidden)
			} else if err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
			}
		})
	}
	route("GET place", ownership.Monitor, func(_ *http.Request, out *gob.Encoder, _ func() error) error { return out.Encode(a.node.Ledger) })
	route("GET reach", ownership.Worker, func(r *http.Request, out *gob.Encoder, _ func() error) error {
		edition, _ := strconv.Atoi(r.FormValue("edition"))
		held, err := a.survey(r.Context(), ledger.Place{URL: r.FormValue("url"), Edition: ledger.Edition(edition)})
		if err != nil {
			return err
		}
		return out.Encode(held)
	})
	route("GET sync", ownership.Monitor, func(r *http.Request, out *gob.Encoder, _ func() error) error {
		if err := a.node.store.Sync(r.Context()); err != nil {
			return err
		}
		return out.Encode(a.node.store.Revision())
	})
	route("GET follow", ownership.Monitor, func(r *http.Request, out *gob.Encoder, flush func() error) error {
		after, _ := strconv.ParseInt(r.FormValue("after"), 10, 64)
		if flush() == nil {
			_ = a.Follow(r.Context(), ledger.Position{Revision: ledger.Revision(after), Op: r.FormValue("op")}, func(b ledger.Batch) error {
				if err := flush(); err != nil {
					return err
				}
				return errors.Join(out.Encode(b), flush())
			})
		}
		return nil // the follower asks again, and hears why
	})
}

// askPeer hands a worker's answer to read.
func askPeer(ctx context.Context, peers *http.Client, id ownership.HostID, path string, read func(*gob.Decoder) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint("https://", id, ledgerPath, path), nil)
	if err != nil {
		return err
	}
	response, err := peers.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusForbidden {
		return ledger.ErrDenied
	} else if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 2000))
		return errors.New(strings.TrimSpace(string(text)))
	}
	return read(gob.NewDecoder(response.Body))
}

// relay is how a monitor follows a ledger that is outside the daemons: through one worker at a
// time. It is given neither that ledger's key nor its credentials, so it cannot write.
type relay struct {
	node  *Node
	peers *http.Client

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
	r.current, r.turn = &uplink{}, r.turn+1
	if r.current.alive, r.current.end = context.WithCancel(context.Background()); len(workers) > 0 {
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
		err := askPeer(linked, r.peers, u.worker, path(), read)
		unlink()
		if cancel(); err == nil || errors.Is(err, ledger.ErrDenied) || errors.Is(ctx.Err(), context.Canceled) {
			return err
		}
		u.end()
		if sleep(ctx, 250*time.Millisecond); ctx.Err() != nil {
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

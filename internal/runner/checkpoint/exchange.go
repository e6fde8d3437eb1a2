package checkpoint

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"muster/cluster"
	"muster/internal/board"
	"muster/ownership"
	"muster/store"
)

const (
	askLimit  = 2 * time.Second
	sendLimit = time.Minute
)

// Exchange moves checkpoints between workers.
type Exchange struct {
	Shelf
	Node  *cluster.Node
	Store *store.Store
}

// keep stores a checkpoint only while its run holds the fence. So one that a superseded host brings back is never resumed.
func (x *Exchange) keep(ctx context.Context, data []byte) (Mark, error) {
	m, err := Decode(bytes.NewReader(data), nil)
	if err == nil {
		err = x.Store.Sync(ctx)
	}
	if err != nil {
		return m, err
	}
	t := x.Store.OpenTicket(m.Ticket)
	if t == nil || t.ID != m.ID || m.Fence.Judge(t.Fence) != ownership.Held {
		return m, board.Errorf(board.FenceSuperseded, "its run no longer holds %s", m.Ticket)
	}
	return m, x.Put(t, m, data)
}

// Save keeps a checkpoint here, and on the next host in rank that will take it. It returns that host, or "" if there is no other.
func (x *Exchange) Save(ctx context.Context, data []byte) (string, error) {
	m, err := x.keep(ctx, data)
	if err != nil {
		return "", err
	}
	for _, host := range x.Node.Others(m.Ticket.String()) {
		if _, err = x.mark(ctx, host, m.ID); err == nil { // first, since a dead host would hold a send for long
			_, err = x.Node.Ask(ctx, sendLimit, host, "PUT checkpoints/"+m.ID, data)
		}
		if err == nil {
			return host, nil
		}
	}
	return "", err
}

// Newest asks every live worker, and returns the newest checkpoint that one of them will give, or nil.
func (x *Exchange) Newest(ctx context.Context, t *board.Ticket) ([]byte, error) {
	hosts := x.Node.Others(t.Key.String())
	marks, own := map[string]Mark{}, x.Mark(t.ID)
	var (
		asking sync.WaitGroup
		mu     sync.Mutex
	)
	for _, host := range hosts {
		asking.Go(func() {
			if m, err := x.mark(ctx, host, t.ID); err == nil {
				mu.Lock()
				defer mu.Unlock()
				marks[host] = m
			}
		})
	}
	asking.Wait()
	slices.SortFunc(hosts, func(a, b string) int { return marks[b].Compare(marks[a]) })
	for _, host := range hosts {
		if marks[host].Compare(own) > 0 {
			if data, err := x.Node.Ask(ctx, sendLimit, host, "GET checkpoints/"+t.ID, nil); err == nil {
				return data, nil
			}
		}
	}
	return x.Get(t.ID)
}

func (x *Exchange) mark(ctx context.Context, host, id string) (Mark, error) {
	return cluster.Decoded[Mark](x.Node.Ask(ctx, askLimit, host, "GET checkpoints/"+id+"/mark", nil))
}

// Serve answers peers. Only workers may ask, since a checkpoint holds code.
func (x *Exchange) Serve(mux *http.ServeMux) {
	x.Node.Answer(mux, "GET checkpoints/{id}/mark", ownership.Worker, func(r *http.Request) ([]byte, error) { return json.Marshal(x.Mark(r.PathValue("id"))) })
	x.Node.Answer(mux, "GET checkpoints/{id}", ownership.Worker, func(r *http.Request) ([]byte, error) { return x.Get(r.PathValue("id")) })
	x.Node.Answer(mux, "PUT checkpoints/{id}", ownership.Worker, func(r *http.Request) ([]byte, error) {
		data, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, MaxBytes))
		if err == nil {
			_, err = x.keep(r.Context(), data)
		}
		return nil, err
	})
}

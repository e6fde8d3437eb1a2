package checkpoint

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

// Path starts the routes that [Exchange] serves to peers.
const Path = "/peer/v1/checkpoints/"

const (
	askLimit  = 2 * time.Second
	sendLimit = time.Minute
)

// Exchange moves checkpoints between workers.
type Exchange struct {
	Shelf
	Node  *cluster.Node
	Store *store.Store
	Peers *http.Client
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

// others lists the live workers but this one, in rank for a ticket.
func (x *Exchange) others(key board.Key) []string {
	v := x.Node.View()
	return v.Recovery.Filter(func(name string) bool { return name != x.Node.Name && v.Host(name).Booted() }).Rank(key.String())
}

// Save keeps a checkpoint here, and on the next host in rank that will take it. It returns that host, or "" if there is no other.
func (x *Exchange) Save(ctx context.Context, data []byte) (string, error) {
	m, err := x.keep(ctx, data)
	if err != nil {
		return "", err
	}
	for _, host := range x.others(m.Ticket) {
		if _, err = x.call(ctx, askLimit, http.MethodGet, host, m.ID+"/mark", nil); err == nil { // first, since a dead host would hold a send for long
			_, err = x.call(ctx, sendLimit, http.MethodPut, host, m.ID, data)
		}
		if err == nil {
			return host, nil
		}
	}
	return "", err
}

// Newest asks every live worker, and returns the newest checkpoint that one of them will give, or nil.
func (x *Exchange) Newest(ctx context.Context, t *board.Ticket) ([]byte, error) {
	hosts := x.others(t.Key)
	marks, own := map[string]Mark{}, x.Mark(t.ID)
	var (
		asking sync.WaitGroup
		mu     sync.Mutex
	)
	for _, host := range hosts {
		asking.Go(func() {
			var m Mark
			if data, err := x.call(ctx, askLimit, http.MethodGet, host, t.ID+"/mark", nil); err == nil && json.Unmarshal(data, &m) == nil {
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
			if data, err := x.call(ctx, sendLimit, http.MethodGet, host, t.ID, nil); err == nil {
				return data, nil
			}
		}
	}
	return x.Get(t.ID)
}

func (x *Exchange) call(ctx context.Context, limit time.Duration, method, host, path string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	h := x.Store.Host(host)
	if h == nil {
		return nil, errors.New("it has left")
	}
	request, err := http.NewRequestWithContext(ctx, method, fmt.Sprint("https://", h.ID(), Path, path), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := x.Peers.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, MaxBytes))
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %.200s", host, data)
	}
	return data, err
}

// Serve adds the routes for peers. Only workers may use them, since a checkpoint holds code.
func (x *Exchange) Serve(mux *http.ServeMux) {
	route := func(pattern string, answer func(*http.Request) ([]byte, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if class, err := x.Node.Admit(*r.TLS); err != nil || class != ownership.Worker {
				http.Error(w, "not a worker of this fleet", http.StatusForbidden)
			} else if data, err := answer(r); err != nil {
				http.Error(w, err.Error(), http.StatusConflict)
			} else {
				_, _ = w.Write(data)
			}
		})
	}
	route("GET "+Path+"{id}/mark", func(r *http.Request) ([]byte, error) { return json.Marshal(x.Mark(r.PathValue("id"))) })
	route("GET "+Path+"{id}", func(r *http.Request) ([]byte, error) { return x.Get(r.PathValue("id")) })
	route("PUT "+Path+"{id}", func(r *http.Request) ([]byte, error) {
		data, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, MaxBytes))
		if err == nil {
			_, err = x.keep(r.Context(), data)
		}
		return nil, err
	})
}

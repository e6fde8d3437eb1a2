package tracker

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"muster/internal/ledger"
)

const (
	// WebhookPath is where a service may post, with its connection's name added.
	WebhookPath = "/webhooks/"
	wakePath    = "/peer/v1/trackers/"
	maxWebhook  = 5 << 20
)

// ServeWebhook checks a webhook's signature, and has its connection polled sooner. Nothing in it is believed.
func (m *Manager) ServeWebhook(w http.ResponseWriter, r *http.Request) {
	connections := m.Store.Connections()
	i := slices.IndexFunc(connections, func(c *ledger.Connection) bool { return c.Name == r.PathValue("name") && c.WebhookSecret != "" })
	if i < 0 {
		http.Error(w, "no connection of that name takes webhooks", http.StatusNotFound)
		return
	}
	c := connections[i]
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxWebhook))
	key, _ := m.Vault.Resolve(r.Context(), c.WebhookSecret)
	if err != nil || key == "" || !m.Adapters[c.Tracker].Signed(r.Header, body, key) {
		http.Error(w, "the signature is wrong or old, or this host is not a worker", http.StatusUnauthorized)
		return
	}
	if poller := m.Store.Host(m.Store.Poller(c.Name).Host); !m.wake(c.Name) && poller != nil {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		peers := m.Node.PeerClient()
		defer peers.CloseIdleConnections()
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprint("https://", poller.ID(), wakePath, c.Name), nil) // of names that have been checked
		if response, err := peers.Do(request); err == nil {
			_ = response.Body.Close() // if it fails, the next poll comes anyway
		}
	}
}

// Serve adds the route by which a worker passes a webhook on to the poller.
func (m *Manager) Serve(mux *http.ServeMux) {
	mux.HandleFunc("POST "+wakePath+"{name}", func(w http.ResponseWriter, r *http.Request) {
		if _, err := m.Node.Admit(*r.TLS); err != nil || !m.wake(r.PathValue("name")) {
			w.WriteHeader(http.StatusForbidden)
		}
	})
}

func (m *Manager) wake(name string) bool {
	p := m.syncer(name)
	if p != nil {
		select {
		case p.woken <- struct{}{}:
		default:
		}
	}
	return p != nil
}

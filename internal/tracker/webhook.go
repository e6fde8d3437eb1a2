package tracker

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"muster/internal/ledger"
	"muster/ownership"
)

const (
	// WebhookPath is where a service may post, with its connection's name added.
	WebhookPath = "/webhooks/"
	maxWebhook  = 5 << 20
)

// ServeWebhook checks a webhook's signature, and has its connection polled sooner. Nothing in it is believed.
func (m *Manager) ServeWebhook(w http.ResponseWriter, r *http.Request) {
	connections := m.Store.Connections()
	i := slices.IndexFunc(connections, func(c *ledger.Connection) bool {
		_, known := m.Adapters[c.Tracker] // a later version may have made the connection
		return c.Name == r.PathValue("name") && c.WebhookSecret != "" && known
	})
	if i < 0 {
		http.Error(w, "no connection of that name takes webhooks", http.StatusNotFound)
		return
	}
	c := connections[i]
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxWebhook))
	if errors.As(err, new(*http.MaxBytesError)) {
		http.Error(w, "the body is over 5 MiB; the next poll finds the change anyway", http.StatusRequestEntityTooLarge)
		return
	}
	key, _ := m.Vault.Resolve(r.Context(), c.WebhookSecret)
	if err != nil || key == "" || !m.Adapters[c.Tracker].Signed(r.Header, body, key) {
		http.Error(w, "the signature is wrong or old, or this host is not a worker", http.StatusUnauthorized)
		return
	}
	if !m.wake(c.Name) {
		_, _ = m.Node.Ask(r.Context(), 2*time.Second, m.Store.Poller(c.Name).Host, "POST trackers/"+c.Name, nil) // if it fails, the next poll comes anyway
	}
}

// Serve adds the call by which a worker passes a webhook on to the poller.
func (m *Manager) Serve(mux *http.ServeMux) {
	m.Node.Answer(mux, "POST trackers/{name}", ownership.Monitor, func(r *http.Request) ([]byte, error) {
		m.wake(r.PathValue("name"))
		return nil, nil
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

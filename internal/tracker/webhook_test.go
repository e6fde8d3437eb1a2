package tracker

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"muster/internal/ledger"
	"muster/internal/runner/secret"
	"muster/store/storetest"
)

func sign(body []byte, key string) string { return fmt.Sprintf("%s:%x", key, sha256.Sum256(body)) }

// hooked returns a poller of several connections, of which only shop can be woken. The adapters' own signatures are fuzzed beside them.
func hooked(tb testing.TB) *Manager {
	tb.Helper()
	memory, vault := storetest.New(), &secret.Vault{Key: []byte("the fleet's key")}
	sealed, err := vault.Seal("HOOK", "key")
	if err != nil {
		tb.Fatal(err)
	}
	secrets := []*ledger.Secret{{Name: "HOOK", Sealed: sealed}, {Name: "LOST", File: filepath.Join(tb.TempDir(), "absent")}}
	vault.Registry = func() []*ledger.Secret { return secrets }
	m := &Manager{Vault: vault, polling: map[string]*polling{}, Adapters: map[string]Adapter{"known": {
		Signed: func(h http.Header, body []byte, key string) bool { return h.Get("Signature") == sign(body, key) },
	}}}
	for _, c := range []ledger.Connection{
		{Name: "shop", Tracker: "known", WebhookSecret: "HOOK"}, {Name: "keyless", Tracker: "known", WebhookSecret: "LOST"},
		{Name: "polled", Tracker: "known"}, {Name: "newer", Tracker: "unknown", WebhookSecret: "HOOK"},
	} {
		memory.Write(ledger.Entry{Key: string(ledger.ConnectionKey(c.Name)), Value: ledger.Encode(&c)})
		m.polling[c.Name] = &polling{syncer: &syncer{woken: make(chan struct{}, 1)}}
	}
	m.Store = memory.Replica(tb)
	return m
}

// post returns a webhook's status, and the connections that it woke.
func post(t *testing.T, m *Manager, name, signature string, body *bytes.Reader) (status int, woken string) {
	t.Helper()
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, WebhookPath, body)
	r.SetPathValue("name", name)
	r.Header.Set("Signature", signature)
	m.ServeWebhook(w, r)
	for name, p := range m.polling {
		if len(p.woken) > 0 {
			<-p.woken
			woken += name
		}
	}
	return w.Code, woken
}

func FuzzServeWebhook(f *testing.F) {
	m := hooked(f)
	for _, name := range []string{"shop", "keyless", "polled", "newer", "", "SHOP", "../shop"} {
		f.Add(name, []byte(`{"action":"closed"}`), "", "key")
		f.Add(name, []byte{}, "00", "")
	}
	f.Fuzz(func(t *testing.T, name string, body []byte, signature, key string) {
		for _, signature := range []string{signature, sign(body, key), sign(append(body, ' '), "key")} {
			want, wakes := http.StatusNotFound, ""
			if name == "shop" && signature == sign(body, "key") {
				want, wakes = http.StatusOK, name
			} else if name == "shop" || name == "keyless" {
				want = http.StatusUnauthorized
			}
			if status, woken := post(t, m, name, signature, bytes.NewReader(body)); status != want || woken != wakes {
				t.Fatalf("signed %q, it got %d and woke %q; want %d and %q", signature, status, woken, want, wakes)
			}
		}
	})
}

func TestTheLimitOnAWebhook(t *testing.T) {
	const size = 5 << 20
	m := hooked(t)
	for n, want := range map[int]int{size: http.StatusOK, size + 1: http.StatusRequestEntityTooLarge, 10 * size: http.StatusRequestEntityTooLarge} {
		data := make([]byte, n)
		body := bytes.NewReader(data)
		if status, woken := post(t, m, "shop", sign(data, "key"), body); status != want || (woken != "") != (n == size) || n-body.Len() > size+1 {
			t.Errorf("%d bytes got %d and woke %q, after %d were read", n, status, woken, n-body.Len())
		}
	}
}

package test

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/daemon/child"
)

func (h *host) bearer(r wire.TokenRequest) []string {
	h.f.Helper()
	token, err := h.API.Token(h.f.ctx(), r)
	h.f.must(err)
	return []string{"Authorization", "Bearer " + token.Token}
}

func TestAPIRefusals(t *testing.T) {
	f := newFleet(t, 2)
	a, b := f.host("a"), f.host("b")
	operator, person := b.bearer(wire.TokenRequest{}), a.bearer(wire.TokenRequest{Person: "ada"})
	agent, expired := a.bearer(wire.TokenRequest{Agent: "bot"}), a.bearer(wire.TokenRequest{TTL: "1ns"})
	// The person's claims under the operator's signature.
	forged := []string{"Authorization", strings.Split(operator[1], ".")[0] + "." + strings.Split(person[1], ".")[1]}
	with := func(headers ...string) []string { return append(headers, operator...) }
	const command = `{"title": "x", "run": "true"}`

	for _, c := range []struct {
		name, route, body string
		headers           []string
		status            int
		contains          string
	}{
		{"another host's token", "POST /tickets", command, operator, 201, `"key":"T-1"`},
		{"a person's plain ticket", "POST /tickets", `{"title": "x"}`, person, 201, `"author":"person:ada"`},
		{"no token", "GET /tickets", "", nil, 401, "no API token"},
		{"a forged token", "GET /tickets", "", forged, 401, "damaged"},
		{"an expired token", "GET /tickets", "", expired, 401, "expired"},
		{"a rebound name", "GET /tickets", "", with("Host", "evil.example"), 403, "host name"},
		{"another origin", "POST /tickets", command, with("Origin", "http://localhost:3000"), 403, "origin"},
		{"a person's command", "POST /tickets", command, person, 403, "may not set a shell command"},
		{"a person's import of one", "POST /imports", command, person, 403, "may not set a shell command"},
		{"a person's pause", "POST /pause", "", person, 403, "may not operate"},
		{"a person's token", "POST /tokens", "{}", person, 403, "may not operate"},
		{"an agent's retry", "POST /tickets/T-2/retry", "", agent, 403, "decide for a person"},
		{"bad JSON", "POST /tickets", `{"title"`, operator, 400, "JSON"},
		{"no body", "POST /tickets", "", operator, 400, "body"},
		{"an unknown field", "POST /tickets", `{"title": "x", "rnu": "true"}`, operator, 400, "rnu"},
		{"a wrong type", "POST /tickets", `{"title": 5}`, operator, 400, "title"},
		{"a huge body", "POST /tickets", `{"title": "x", "body": "` + strings.Repeat("x", 2<<20) + `"}`, operator, 413, "TOO_LARGE"},
		{"an unknown parameter", "GET /tickets?staus=todo", "", operator, 400, "staus"},
		{"an unknown ticket", "GET /tickets/T-99", "", operator, 404, "T-99"},
		{"an unknown route", "GET /nothing", "", operator, 404, "openapi.json"},
		{"a move that is not allowed", "POST /tickets/T-2/retry", "", operator, 409, "INVALID_TRANSITION"},
	} {
		method, path, _ := strings.Cut(c.route, " ")
		status, answer := a.request(method, wire.Prefix+path, c.body, c.headers...)
		var failure wire.Failure
		_ = json.Unmarshal([]byte(answer), &failure)
		if status != c.status || !strings.Contains(answer, c.contains) || status >= 400 && (failure.Error == nil || failure.Error.Hint == "") {
			t.Errorf("%s: got %d %.300s", c.name, status, answer)
		}
	}
	if n := len(a.events(board.TicketCreated)); n != 2 {
		t.Errorf("%d tickets exist, so a refused request made one", n)
	}
	// Revoking ends a stream that is already open, too.
	revoke := sync.OnceValue(func() error {
		_, err := a.API.RevokeTokens(f.ctx())
		return err
	})
	ctx := f.ctx()
	err := client.Local(a.Dir, strings.TrimPrefix(agent[1], "Bearer ")).Events(ctx, client.EventFilter{Follow: true}, func(wire.Event) error { return revoke() })
	if f.refused(err, board.Unreachable); ctx.Err() != nil {
		t.Error("a stream outlived its token")
	}
	if status, answer := a.request("GET", wire.Prefix+"/status", "", operator...); status != 401 {
		t.Errorf("a revoked token: %d %s", status, answer)
	}
}

func TestMetricsListenerServesNothingElse(t *testing.T) {
	address, err := child.FreeAddress(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	f := newFleet(t, 1, "--metrics", address)
	a := f.host("a")
	a.add(board.Draft{Body: "a secret"})
	for path, want := range map[string]int{"/healthz": 200, "/metrics": 200, wire.Prefix + "/status": 404} {
		if status, page := a.request("GET", "http://"+address+path, "", a.bearer(wire.TokenRequest{})...); status != want || strings.Contains(page, "T-1") {
			t.Errorf("%s: %d", path, status)
		}
	}
	for _, roster := range []string{"raw", "dispatch", "recovery"} {
		if label := `{roster="` + roster + `"}`; a.metric("muster_roster_hosts"+label) != 1 || a.metric("muster_owned_tickets"+label) != 1 {
			t.Errorf("the %s roster's metrics are wrong", roster)
		}
	}
	manual, err := os.ReadFile("../docs/metrics.md")
	f.must(err)
	_, page := a.request("GET", "/metrics", "")
	for line := range strings.Lines(page) {
		if words := strings.Fields(line); words[1] == "TYPE" && strings.HasPrefix(words[2], "muster_") && !strings.Contains(string(manual), "`"+words[2]) {
			t.Errorf("docs/metrics.md lacks %s", words[2])
		}
	}
}

func TestAPIOverTLS(t *testing.T) {
	source := httptest.NewTLSServer(http.NotFoundHandler()) // for its certificate, which names 127.0.0.1
	source.Close()
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	der, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	for path, block := range map[string]pem.Block{cert: {Type: "CERTIFICATE", Bytes: source.Certificate().Raw}, key: {Type: "PRIVATE KEY", Bytes: der}} {
		if err != nil || os.WriteFile(path, pem.EncodeToMemory(&block), 0o600) != nil {
			t.Fatal("cannot write the certificate")
		}
	}
	f := newFleet(t, 1, "--tls-cert", cert, "--tls-key", key)
	a := f.host("a")
	request, err := http.NewRequestWithContext(f.ctx(), http.MethodGet, a.status().URL+wire.Prefix+"/status", nil)
	f.must(err)
	request.Header.Set("Authorization", a.bearer(wire.TokenRequest{})[1])
	request.Host = "example.com" // also in the certificate
	response, err := source.Client().Do(request)
	f.must(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || response.TLS == nil {
		t.Errorf("got %s", response.Status)
	}
	a.ends(a.add(board.Draft{Run: binary + " show $MUSTER_TICKET"}), board.Done) // though it does not trust that certificate

	need(t, "openssl")
	f.run("", "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=renewed", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert)
	ls := func(trusted string) string {
		cmd := exec.CommandContext(f.ctx(), binary, "ls")
		cmd.Env = []string{"MUSTER_URL=" + a.status().URL, "MUSTER_TOKEN=" + strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "), "SSL_CERT_FILE=" + trusted}
		out, _ := cmd.CombinedOutput()
		return string(out)
	}
	f.contains("the refusal of a stranger's certificate", ls(""), "SSL_CERT_FILE")
	f.eventually("the renewed certificate", func() bool { return strings.Contains(ls(cert), "No open tickets") })
}

func TestCommandsNoticeAFrozenDaemonAndWaitOutlastsARestart(t *testing.T) {
	f := newFleet(t, 1)
	j, a := f.host("a").startJob()
	wait := exec.CommandContext(f.ctx(), binary, "wait", j.key, "--data-dir", a.Dir)
	f.must(wait.Start())
	j.goesOn()

	a.freeze()
	ctx := f.ctx()
	_, err := a.API.Status(ctx)
	if f.refused(err, board.Unreachable); ctx.Err() != nil {
		t.Error("a call to a frozen daemon hung")
	}
	a.kill()
	a.restart()
	j.finish(a)
	f.must(wait.Wait())
}

func TestDemo(t *testing.T) {
	f := newFleet(t, 0)
	demo := exec.CommandContext(f.ctx(), binary, "demo")
	demo.Env = append(os.Environ(), "TMPDIR="+f.dir)
	out, err := demo.CombinedOutput()
	if left, _ := os.ReadDir(f.dir); err != nil || len(left) > 0 || !strings.Contains(string(out), "never overlapped") {
		t.Errorf("%v, leaving %v:\n%s", err, left, out)
	}
}

func TestTheFirstTokenThatANewFleetGivesIsGood(t *testing.T) {
	f := emptyFleet(t)
	a := f.newHost("a")
	listen, err := child.FreeAddress(f.ctx())
	f.must(err)
	f.must(a.Start("--name", "a", "--listen", listen, "--http", "127.0.0.1:0"))
	var made wire.Token
	for ctx := f.ctx(); made.Token == "" && ctx.Err() == nil; { // with no pause, to ask before the host is in its own ledger
		made, _ = a.API.Token(ctx, wire.TokenRequest{})
	}
	_, err = client.Local(a.Dir, made.Token).Status(f.ctx())
	f.must(err)
}

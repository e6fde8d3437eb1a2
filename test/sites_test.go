package test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"muster/internal/daemon/child"
	"muster/internal/ledger"
	"muster/internal/ledger/etcd"
	"muster/internal/ledger/git"
	"muster/test/remote"
)

func (f *fleet) serve(dir string) *remote.Remote {
	f.Helper()
	need(f.T, "git")
	r, err := remote.Serve(f.ctx(), dir)
	f.must(err)
	f.Cleanup(r.Close)
	return r
}

func (f *fleet) newRemote() *remote.Remote { return f.serve(filepath.Join(f.TempDir(), "ledger.git")) }

// gitSites returns a function that opens one more host's way to a remote.
func (f *fleet) gitSites(c git.Config) func() *git.Ledger {
	key, err := git.NewKey()
	f.must(err)
	return func() *git.Ledger {
		c.Dir, c.Key, c.Log = f.TempDir(), key, slog.New(slog.DiscardHandler)
		l, err := git.Open(f.ctx(), c)
		f.must(err)
		f.Cleanup(l.Close)
		return l
	}
}

// outside is a real etcd server with its own defaults, which wants a client's certificate.
type outside struct {
	f                   *fleet
	endpoint, cert, key string
	security            *tls.Config
}

// newEtcd must be called in an isolated test.
func (f *fleet) newEtcd() outside {
	f.Helper()
	dir := f.TempDir()
	o := outside{f: f, cert: filepath.Join(dir, "cert.pem"), key: filepath.Join(dir, "key.pem")}
	f.run("", append(strings.Fields("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=etcd -addext subjectAltName=IP:127.0.0.1 -keyout"), o.key, "-out", o.cert)...)
	pair, err := tls.LoadX509KeyPair(o.cert, o.key)
	f.must(err)
	o.security = &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool()}
	o.security.RootCAs.AddCert(pair.Leaf)
	o.endpoint, err = child.FreeAddress(f.ctx())
	f.must(err)
	peer, err := child.FreeAddress(f.ctx())
	f.must(err)
	cmd := exec.CommandContext(context.Background(), "etcd", "--data-dir", filepath.Join(dir, "data"), "--listen-peer-urls", "http://"+peer,
		"--listen-client-urls", "https://"+o.endpoint, "--advertise-client-urls", "https://"+o.endpoint,
		"--cert-file", o.cert, "--key-file", o.key, "--client-cert-auth", "--trusted-ca-file", o.cert)
	cmd.Env = append(os.Environ(), "ETCD_UNSUPPORTED_ARCH=arm64")
	f.must(cmd.Start())
	f.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	_, err = o.site("/probe/", "", 0).Holds(f.ctx())
	f.must(err)
	return o
}

func (o outside) flags() []string {
	return []string{"--ledger-ca", o.cert, "--ledger-cert", o.cert, "--ledger-key", o.key}
}

func (o outside) site(prefix, fleet string, edition ledger.Edition) ledger.Site {
	c := etcd.Outside(etcd.Tenant{Prefix: prefix, Fleet: fleet, Edition: edition}, []string{o.endpoint}, o.security)
	o.f.Cleanup(c.Close)
	return c
}

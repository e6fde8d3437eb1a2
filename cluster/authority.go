package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"muster/config"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/ledger/etcd"
	"muster/internal/ledger/git"
	"muster/ownership"
)

// LedgerDir is where a host keeps its copy of the ledger, within the data directory. After a move it has a number.
const LedgerDir = "ledger"

// proofLimit bounds the test of whether a place can refuse a stale write.
const proofLimit = 30 * time.Second

// Authority is this host's way to the fleet's ledger, of whichever kind.
type Authority struct {
	ledger.Ledger
	node    *Node
	council *Council // nil unless the ledger is embedded
	close   func()
	fatal   func(error)
	moving  sync.Mutex // held while this host moves the ledger
}

// OpenAuthority connects to the ledger, and on a fleet's first host sets it up. Fatal is as for [OpenCouncil].
func OpenAuthority(ctx context.Context, n *Node, fatal func(error)) (a *Authority, err error) {
	a = &Authority{node: n, fatal: fatal}
	switch {
	case n.Ledger.Kind() == ledger.Embedded:
		a.council, err = OpenCouncil(ctx, n, fatal)
		a.Ledger, a.close = a.council.Ledger, a.council.Close
	case n.Class == ownership.Monitor:
		a.Ledger, a.close = &relay{node: n}, func() {}
	default:
		var site ledger.Site
		if site, err = n.site(ctx, n.Ledger); err != nil {
			return nil, unusable(n.Ledger, err)
		}
		a.Ledger, a.close = site, site.Close
		if n.Founding {
			err = unusable(n.Ledger, found(ctx, site, n.Ledger))
		}
	}
	if err != nil {
		a.close()
	}
	return a, err
}

func found(ctx context.Context, site ledger.Site, p ledger.Place) error {
	ctx, cancel := context.WithTimeout(ctx, 2*proofLimit)
	defer cancel()
	if edition, err := reach(ctx, site, p); err != nil || edition != ledger.Vacant {
		return err // or an earlier start got this far
	} else if err := site.Prove(ctx); err != nil {
		return err
	}
	return site.Load(ctx, ledger.Batch{Whole: true})
}

func reach(ctx context.Context, site ledger.Site, p ledger.Place) (ledger.Edition, error) {
	ctx, cancel := context.WithTimeout(ctx, p.Kind().Traits().Reach)
	defer cancel()
	return site.Holds(ctx)
}

func unusable(p ledger.Place, cause error) error {
	if cause == nil {
		return nil
	}
	hint := "check the endpoints and the prefix, and this host's --ledger-ca, --ledger-cert and --ledger-key"
	if p.Kind() == ledger.Git {
		hint = "check that the daemon's user can push there without a prompt; each fleet needs a repository of its own"
	}
	return board.Errorf(board.HostFault, "%s cannot hold the ledger: %v", p.URL, cause).Try(hint)
}

func (id *Identity) ledgerDir(e ledger.Edition) string {
	if e == 0 {
		return filepath.Join(id.dir, LedgerDir)
	}
	return filepath.Join(id.dir, fmt.Sprint(LedgerDir, ".", e))
}

// site opens a place that is outside the daemons.
func (n *Node) site(ctx context.Context, p ledger.Place) (ledger.Site, error) {
	s := n.settings
	if p.Kind() == ledger.Git {
		c := git.Config{Dir: n.ledgerDir(p.Edition) + ".git", Remote: strings.TrimPrefix(p.URL, "git+"), Edition: p.Edition, Key: n.LedgerKey, PerMinute: s.LedgerPushes, Log: n.log}
		if filepath.IsAbs(c.Remote) || strings.HasPrefix(c.Remote, "file://") { // where there is no forge to spare
			c.PerMinute = 0
		}
		return git.Open(ctx, c)
	}
	endpoints, prefix := config.EtcdURL(p.URL)
	security, err := etcdTLS(s, endpoints)
	return etcd.Outside(etcd.Tenant{Prefix: prefix, Fleet: n.Fleet(), Edition: p.Edition}, endpoints, security), err
}

// etcdTLS returns nil only for a cluster on loopback, where nothing has been said of TLS.
func etcdTLS(s *config.Settings, endpoints []string) (*tls.Config, error) {
	if s.LedgerCA+s.LedgerCert == "" && !slices.ContainsFunc(endpoints, func(e string) bool { return !config.Loopback(e) }) {
		return nil, nil
	}
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.LedgerCA != "" {
		pem, err := os.ReadFile(s.LedgerCA)
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ledger_ca: %w", cmp.Or(err, errors.New("it holds no PEM certificate")))
		}
	}
	if s.LedgerCert == "" {
		return c, nil
	}
	// Read at each connection, so that a renewed certificate needs no restart.
	c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(s.LedgerCert, s.LedgerKey)
		if err != nil {
			return nil, fmt.Errorf("ledger_cert and ledger_key: %w", err)
		}
		return &pair, nil
	}
	_, err := c.GetClientCertificate(nil)
	return c, err
}

// Run does the host's part in the ledger, until ctx ends.
func (a *Authority) Run(ctx context.Context) error {
	if a.council != nil {
		return a.council.Run(ctx)
	} else if a.node.Ledger.Kind() == ledger.Git {
		return a.node.prompt(ctx)
	}
	return nil
}

// Pin calls a function with the path of the ledger's file, or "" if this
// host has none, and keeps that file mapped where it is meanwhile.
func (a *Authority) Pin(use func(path string)) {
	if s := a.member(); s != nil {
		s.Pin(use)
	} else {
		use("")
	}
}

// Abdicate hands the leadership of the voters on, if this host has it.
func (a *Authority) Abdicate() {
	if s := a.member(); s != nil {
		s.Abdicate()
	}
}

func (a *Authority) member() *etcd.Server {
	if a.council == nil {
		return nil
	}
	return a.council.server.Load()
}

// Close ends the connection. Call it once Run has returned.
func (a *Authority) Close() { a.close() }

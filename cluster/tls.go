package cluster

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"time"

	"muster/ownership"
)

// A certificate proves only that the fleet once admitted a key. The ledger says whether it
// still does. Certificates are backdated far enough that no clock is too slow for them.
const (
	backdate   = 365 * 24 * time.Hour
	caLifetime = 100 * 365 * 24 * time.Hour
)

func template(subject pkix.Name, lifetime time.Duration) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{Subject: subject, NotBefore: now.Add(-backdate), NotAfter: now.Add(lifetime), BasicConstraintsValid: true}
}

func newCA() (*x509.Certificate, ed25519.PrivateKey, error) {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	t := template(pkix.Name{CommonName: "Muster fleet CA"}, caLifetime)
	t.IsCA, t.MaxPathLenZero, t.KeyUsage = true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, t, t, public, key)
	if err != nil {
		return nil, nil, err
	}
	ca, err := x509.ParseCertificate(der)
	return ca, key, err
}

func (id *Identity) issue(name string, class ownership.Class, key ed25519.PublicKey, lifetime time.Duration) ([]byte, error) {
	t := template(pkix.Name{CommonName: name, OrganizationalUnit: []string{string(class)}}, lifetime)
	t.DNSNames = []string{serverName(ownership.IDOf(key))}
	t.KeyUsage = x509.KeyUsageDigitalSignature
	t.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	return x509.CreateCertificate(rand.Reader, t, id.ca, key, id.CAKey)
}

// certify makes a worker's own certificate.
func (id *Identity) certify(name string, class ownership.Class, lifetime time.Duration) (err error) {
	if id.ca, err = x509.ParseCertificate(id.CA); err != nil {
		return err
	} else if id.Cert, err = id.issue(name, class, id.public(), lifetime); err != nil {
		return err
	}
	return id.load()
}

// chain is the certificate as it was last renewed.
func (id *Identity) chain() *tls.Certificate {
	leaf := id.leaf.Load()
	return &tls.Certificate{Certificate: [][]byte{leaf.Raw, id.CA}, PrivateKey: id.Key, Leaf: leaf}
}

// keyExchange is Go's first choice alone. By default each handshake also makes a slow P-384 key, for servers that lack it.
var keyExchange = []tls.CurveID{tls.X25519MLKEM768}

// serverName is what a host is called in TLS, wherever it is.
func serverName(id ownership.HostID) string { return "h" + id.String() + ".muster" }

// ServerTLS returns the settings for a listener that only hosts of the fleet can use.
func (id *Identity) ServerTLS() *tls.Config {
	pool := x509.NewCertPool()
	pool.AddCert(id.ca)
	return &tls.Config{
		MinVersion:           tls.VersionTLS13,
		CurvePreferences:     keyExchange,
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return id.chain(), nil },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return id.chain(), nil },
		RootCAs:              pool,
		ClientCAs:            pool,
		ClientAuth:           tls.RequireAndVerifyClientCert,
	}
}

func (id *Identity) clientTLS(to ownership.HostID) *tls.Config {
	c := id.ServerTLS()
	c.ServerName = serverName(to)
	c.VerifyConnection = func(state tls.ConnectionState) error {
		if peer, ok := bearerOf(state); !ok || ownership.IDOf(peer.key) != to {
			return errors.New("another host answered at that address")
		}
		return nil
	}
	return c
}

// pinnedTLS is for a host that knows nothing of a fleet but its CA's hash.
func pinnedTLS(caHash []byte) *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		CurvePreferences:   keyExchange,
		InsecureSkipVerify: true, // VerifyConnection checks the chain against the pin
		VerifyConnection: func(state tls.ConnectionState) error {
			chain := state.PeerCertificates
			ca := chain[len(chain)-1]
			if sum := sha256.Sum256(ca.Raw); string(sum[:]) != string(caHash) || chain[0].CheckSignatureFrom(ca) != nil {
				return errors.New("it is not the fleet that made the invitation")
			}
			if peer, _ := bearerOf(state); peer.class != ownership.Worker {
				return errors.New("it is not a worker")
			}
			return nil
		},
	}
}

// bearer is what a certificate says of the host that holds it.
type bearer struct {
	name  string
	class ownership.Class
	key   ed25519.PublicKey
}

func bearerOf(state tls.ConnectionState) (bearer, bool) {
	if len(state.PeerCertificates) == 0 {
		return bearer{}, false
	}
	cert := state.PeerCertificates[0]
	key, ok := cert.PublicKey.(ed25519.PublicKey)
	if !ok || len(cert.Subject.OrganizationalUnit) != 1 {
		return bearer{}, false
	}
	return bearer{cert.Subject.CommonName, ownership.Class(cert.Subject.OrganizationalUnit[0]), key}, true
}

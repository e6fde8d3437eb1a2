package daemon

import (
	"crypto/tls"
	"crypto/x509"
	"sync"
	"time"
)

// certificate is the API's. Its files are read again as it is used, so that a renewal needs no restart.
type certificate struct {
	certFile, keyFile string

	mu   sync.Mutex
	pair *tls.Certificate
	read time.Time
}

func (c *certificate) load() error {
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if c.read = time.Now(); err == nil {
		c.pair = &pair
	}
	return err
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) > time.Second {
		_ = c.load() // the two files do not match while they are being replaced, and the old pair serves meanwhile
	}
	return c.pair, nil
}

// leaf returns nil if the API has no TLS.
func (c *certificate) leaf() *x509.Certificate {
	if c == nil {
		return nil
	}
	pair, _ := c.get(nil)
	return pair.Leaf
}

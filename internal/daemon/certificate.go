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
	err  error // of that reading
}

// current returns the last pair that was good, and why the files cannot be used now. They differ for a moment as they are replaced.
func (c *certificate) current() (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) > time.Second {
		pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
		if c.read, c.err = time.Now(), err; err == nil {
			c.pair = &pair
		}
	}
	return c.pair, c.err
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	pair, _ := c.current()
	return pair, nil
}

// state is current for an API that may have no TLS.
func (c *certificate) state() (*x509.Certificate, error) {
	if c == nil {
		return nil, nil
	}
	pair, err := c.current()
	if pair == nil {
		return nil, err
	}
	return pair.Leaf, err
}

package cluster

import (
	"context"
	"crypto/x509"
	"errors"
	"time"

	"muster/ownership"
)

// Certificate returns when this host's certificate is to be renewed, a third of the way through its life, and when it ends.
func (id *Identity) Certificate() (renews, expires time.Time) {
	leaf := id.leaf.Load()
	issued := leaf.NotBefore.Add(backdate)
	return issued.Add(leaf.NotAfter.Sub(issued) / 3), leaf.NotAfter
}

func (n *Node) renewIfDue(ctx context.Context) error {
	if renews, _ := n.Certificate(); time.Now().Before(renews) {
		return nil
	} else if n.Class == ownership.Worker {
		return n.adopt(n.issue(n.Name, n.Class, n.public(), n.settings.CertLifetime))
	}
	err := errors.New("no worker is known")
	for _, address := range n.addresses() {
		if err = n.adopt(n.askAt(ctx, address, "GET keys/certificate/"+n.Name)); err == nil {
			break
		}
	}
	return err
}

func (n *Node) adopt(cert []byte, err error) error {
	if err != nil {
		return err
	}
	leaf, err := n.checkCert(cert)
	if err != nil {
		return err
	}
	n.leaf.Store(leaf) // even if the disk is full
	return n.amend(func(id *Identity) { id.Cert = cert })
}

func (id *Identity) checkCert(der []byte) (*x509.Certificate, error) {
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	} else if !id.public().Equal(cert.PublicKey) {
		return nil, errors.New("its certificate is for another key")
	}
	return cert, cert.CheckSignatureFrom(id.ca)
}

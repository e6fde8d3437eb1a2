package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"muster/cluster"
	"muster/config"
	"muster/internal/api"
	"muster/internal/api/wire"
	"muster/ownership"
)

// doors are a host's HTTP listeners. They are opened before anything is changed, since any may be refused.
type doors struct {
	api, socket, peer, metrics net.Listener
	inner                      net.Listener // for runs, where the API has TLS: they need not trust its certificate, nor resolve its name
	url, innerURL              string
	cert                       *certificate
}

func openDoors(ctx context.Context, s *config.Settings) (_ *doors, err error) {
	d := &doors{}
	defer func() {
		if err != nil {
			d.close()
		}
	}()
	if d.peer, err = cluster.Listen(ctx, cluster.PeerPort.At(s.Listen), "listen"); err != nil {
		return nil, err
	}
	if d.api, err = cluster.Listen(ctx, s.HTTP, "http"); err != nil {
		return nil, err
	}
	if s.Metrics != "" {
		if d.metrics, err = cluster.Listen(ctx, s.Metrics, "metrics"); err != nil {
			return nil, err
		}
	}
	d.url = "http://" + d.api.Addr().String()
	d.innerURL = d.url
	if s.TLSCert != "" {
		if err := d.secure(s); err != nil {
			return nil, err
		}
		if d.inner, err = cluster.Listen(ctx, "127.0.0.1:0", "http"); err != nil {
			return nil, err
		}
		d.innerURL = "http://" + d.inner.Addr().String()
	}
	socket := filepath.Base(wire.Socket)
	_ = os.Remove(socket) // a crash leaves it behind
	d.socket, err = new(net.ListenConfig).Listen(ctx, "unix", socket)
	return d, err
}

func (d *doors) secure(s *config.Settings) error {
	d.cert = &certificate{certFile: s.TLSCert, keyFile: s.TLSKey}
	leaf, err := d.cert.state()
	if err != nil {
		return &config.Error{Message: "tls_cert and tls_key cannot be used: " + err.Error(), Hint: "give a PEM certificate and its key"}
	}
	host, port, _ := net.SplitHostPort(d.api.Addr().String())
	if leaf.VerifyHostname(host) != nil {
		for _, ip := range leaf.IPAddresses {
			host = ip.String()
		}
		for _, name := range leaf.DNSNames {
			if !strings.HasPrefix(name, "*") {
				host = name
			}
		}
	}
	d.url = "https://" + net.JoinHostPort(host, port)
	d.api = tls.NewListener(d.api, &tls.Config{GetCertificate: d.cert.get, MinVersion: tls.VersionTLS12})
	return nil
}

func (d *doors) close() {
	for _, l := range []net.Listener{d.api, d.inner, d.socket, d.peer, d.metrics} {
		if l != nil {
			_ = l.Close()
		}
	}
}

func (d *doors) serve(ctx context.Context, s *api.Server, log *slog.Logger) error {
	group, ctx := errgroup.WithContext(ctx)
	serve := func(l net.Listener, handler http.Handler) {
		server := &http.Server{
			Handler: handler, ConnContext: s.ConnContext, BaseContext: func(net.Listener) context.Context { return ctx },
			ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
			ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		}
		group.Go(func() error {
			if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
		group.Go(func() error {
			<-ctx.Done()
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 500*time.Millisecond)
			defer cancel()
			_ = server.Shutdown(last) // for answers on their way
			return server.Close()
		})
	}
	handler := s.Handler()
	serve(d.api, handler)
	serve(d.socket, handler)
	if d.inner != nil {
		serve(d.inner, handler)
	}
	if d.metrics != nil {
		serve(d.metrics, s.OpenHandler())
	}
	if s.Node.Class == ownership.Worker {
		peers := s.Node.ServerTLS()
		peers.ClientAuth = tls.VerifyClientCertIfGiven // a host that comes to join has none yet
		serve(tls.NewListener(d.peer, peers), s.PeerHandler())
	}
	return group.Wait()
}

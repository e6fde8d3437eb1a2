package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"muster/internal/ledger"
	"muster/ownership"
)

// A call is a method and a path, as in "GET logs/T-1", that one host makes of a worker's peer port.
const peerPrefix = "/peer/v1/"

// maxAnswer is more than the largest checkpoint or volume.
const maxAnswer = 256 << 20

// newCaller returns a client for which a URL's host is a host's id.
func (n *Node) newCaller() *http.Client {
	dial := n.Dialer(PeerPort)
	return &http.Client{Transport: &http.Transport{
		IdleConnTimeout: 30 * time.Second,
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			name, _, _ := net.SplitHostPort(address)
			id, _ := strconv.ParseUint(name, 10, 64)
			return dial(ctx, ownership.HostID(id))
		},
	}}
}

// pinnedCaller returns a client for which a URL's host is an address, at which any worker of a fleet may answer. It keeps no connection.
func pinnedCaller(caHash []byte, own ...tls.Certificate) *http.Client {
	security := pinnedTLS(caHash)
	security.Certificates = own
	return &http.Client{Transport: &http.Transport{
		DialContext: (&net.Dialer{Timeout: 3 * time.Second}).DialContext, TLSHandshakeTimeout: 3 * time.Second, TLSClientConfig: security, DisableKeepAlives: true,
	}}
}

// open makes a call, and returns the body of its answer.
func open(ctx context.Context, client *http.Client, host, call string, body []byte) (io.ReadCloser, error) {
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequestWithContext(ctx, method, "https://"+host+peerPrefix+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err)
	} else if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusForbidden {
		return nil, ledger.ErrDenied
	}
	text, _ := io.ReadAll(io.LimitReader(response.Body, 2000))
	return nil, errors.New(strings.TrimSpace(string(text)))
}

func ask(ctx context.Context, client *http.Client, limit time.Duration, host, call string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	answer, err := open(ctx, client, host, call, body)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	return io.ReadAll(io.LimitReader(answer, maxAnswer))
}

// Ask makes a call of a worker, and returns its answer.
func (n *Node) Ask(ctx context.Context, limit time.Duration, worker, call string, body []byte) ([]byte, error) {
	h := n.store.Host(worker)
	if h == nil {
		return nil, fmt.Errorf("%s is not in the fleet", worker)
	}
	answer, err := ask(ctx, n.caller, limit, h.ID().String(), call, body)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", worker, err.Error()) // another host's refusal must not stop this one
	}
	return answer, nil
}

// askAt makes a call of whichever worker is at an address. It leaves out a certificate that has expired, which would end the handshake.
func (n *Node) askAt(ctx context.Context, address, call string) ([]byte, error) {
	var own []tls.Certificate
	if _, expires := n.Certificate(); time.Now().Before(expires) {
		own = append(own, *n.chain())
	}
	return ask(ctx, pinnedCaller(n.caHash(), own...), 3*time.Second, PeerPort.At(address), call, nil)
}

// Decoded reads an answer that is JSON.
func Decoded[T any](answer []byte, err error) (value T, _ error) {
	if err == nil {
		err = json.Unmarshal(answer, &value)
	}
	return value, err
}

// Others lists the workers that are up, but for this one, in rank for a key.
func (n *Node) Others(key string) []string {
	v := n.View()
	return v.Recovery.Filter(func(name string) bool { return name != n.Name && v.Host(name).Booted() }).Rank(key)
}

// anyone is the class of a call that needs no certificate.
const anyone ownership.Class = ""

// Answer serves a call to the hosts of at least a class.
func (n *Node) Answer(mux *http.ServeMux, call string, needs ownership.Class, answer func(*http.Request) ([]byte, error)) {
	n.stream(mux, call, needs, func(w http.ResponseWriter, r *http.Request) error {
		r.Body = http.MaxBytesReader(w, r.Body, maxAnswer)
		data, err := answer(r)
		if err == nil {
			_, _ = w.Write(data)
		}
		return err
	})
}

func (n *Node) stream(mux *http.ServeMux, call string, needs ownership.Class, answer func(http.ResponseWriter, *http.Request) error) {
	method, path, _ := strings.Cut(call, " ")
	mux.HandleFunc(method+" "+peerPrefix+path, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/octet-stream")
		err := n.admitAs(r, needs)
		if err == nil {
			err = answer(w, r)
		}
		if errors.Is(err, ledger.ErrDenied) {
			http.Error(w, err.Error(), http.StatusForbidden)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
}

func (n *Node) admitAs(r *http.Request, needs ownership.Class) error {
	if needs == anyone {
		return nil
	}
	class, err := n.Admit(*r.TLS)
	if err == nil && !class.Covers(needs) {
		err = fmt.Errorf("a %s host may not ask that", class)
	}
	return err
}

// Package client calls a daemon's HTTP API.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"muster/internal/api/wire"
	"muster/internal/board"
)

// Client is a connection to one daemon, as one actor.
type Client struct {
	// Stale, if set, is told the age of an answer from a host that is out of touch with the ledger.
	Stale func(age time.Duration)

	http  *http.Client
	base  string
	token string

	where, remedy string // for errors
}

const localBase = "http://localhost"

// Local returns a client of the daemon in a data directory. With no token it acts as the operator.
func Local(dataDir, token string) *Client {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return dialSocket(ctx, filepath.Join(dataDir, wire.Socket))
	}
	return &Client{
		http: &http.Client{Transport: &http.Transport{DialContext: dial, MaxIdleConnsPerHost: 64}},
		base: localBase, token: token, where: "in " + dataDir, remedy: "muster up, or name another with --data-dir",
	}
}

// dialSocket reaches a socket through a short link where its path is longer than an address can be.
func dialSocket(ctx context.Context, path string) (net.Conn, error) {
	if len(path) >= len(syscall.RawSockaddrUnix{}.Path) {
		short, err := os.MkdirTemp("/tmp", "muster-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(short)
		link := filepath.Join(short, "s")
		if err := os.Symlink(path, link); err != nil {
			return nil, err
		}
		path = link
	}
	return new(net.Dialer).DialContext(ctx, "unix", path)
}

// Remote returns a client of the daemon at a URL.
func Remote(address, token string) (*Client, error) {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, board.Errorf(board.BadUsage, "MUSTER_URL: %.100q is not an http or https URL", address).Try("MUSTER_URL=http://127.0.0.1:7480")
	}
	if token == "" {
		return nil, board.Errorf(board.Unauthenticated, "MUSTER_URL is set, and needs a token").Try("set MUSTER_TOKEN to what muster token prints on a host of the fleet")
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second, MaxIdleConnsPerHost: 64,
	}
	return &Client{
		http: &http.Client{Transport: transport}, base: strings.TrimRight(address, "/"), token: token,
		where: "at " + address, remedy: "check MUSTER_URL, and whether it is http or https, against what muster status shows on that host",
	}, nil
}

// As returns a client of the same daemon that acts under a token.
func (c *Client) As(token string) *Client {
	other := *c
	other.token = token
	return &other
}

// Close drops the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// do makes a request and hands its answer to read. It sets no time limit, since
// some calls rightly take hours. It gives up if the daemon stops answering at all.
func (c *Client) do(ctx context.Context, method, path string, body io.Reader, read func(*http.Response) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(probeEvery, func() { cancel(c.probe(ctx, path)) }).Stop()
	request, err := http.NewRequestWithContext(ctx, method, c.base+wire.Prefix+path, body)
	if err != nil {
		return err
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return c.unreachable(errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		var failure wire.Failure
		if json.NewDecoder(response.Body).Decode(&failure) != nil || failure.Error == nil {
			return board.Errorf(board.Unreachable, "the server %s answered %s, and does not seem to be Muster", c.where, response.Status).Try(c.remedy)
		}
		return failure.Error
	}
	if seconds, err := strconv.Atoi(response.Header.Get(wire.StaleHeader)); err == nil && c.Stale != nil {
		c.Stale(time.Duration(seconds) * time.Second)
	}
	return read(response)
}

const (
	probeEvery = 2 * time.Second
	probeLimit = 6 * time.Second
	importPath = "/imports"
)

var errSilent = errors.New("it has stopped answering")

// probe returns once the daemon has left a probe unanswered during a call to a path, or ctx has ended.
func (c *Client) probe(ctx context.Context, during string) error {
	path := "/healthz"
	if during == importPath { // a large one holds up the store as it is published, and /healthz with it
		path = wire.Prefix + "/openapi.json"
	}
	prober := http.Client{Transport: c.http.Transport, Timeout: probeLimit}
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, c.base+path, nil)
	for err == nil && ctx.Err() == nil {
		if response, err := prober.Do(request); err == nil {
			_ = response.Body.Close()
		} else if os.IsTimeout(err) {
			return errSilent
		}
		select {
		case <-ctx.Done():
		case <-time.After(probeEvery):
		}
	}
	return err
}

func (c *Client) unreachable(err error) error {
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return board.Errorf(board.Unreachable, "no daemon is running %s", c.where).Try(c.remedy)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return board.Errorf(board.Unreachable, "the daemon %s is not trusted: %v", c.where, err).Try("check the certificate's names and dates; for an authority of your own, set SSL_CERT_FILE to its certificate")
	case errors.Is(err, errSilent), errors.Is(err, context.DeadlineExceeded):
		return board.Errorf(board.Unreachable, "the daemon %s is not answering", c.where).Try("check that it is not stopped or stuck, or ask another host")
	}
	return board.Errorf(board.Unreachable, "no answer from the daemon %s: %v", c.where, err).Try("muster status")
}

// Raw makes any request whose answer is one JSON value.
func (c *Client) Raw(ctx context.Context, method, path string, body []byte) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, method, path, bytes.NewReader(body))
}

// Segment makes any text one segment of a path, even "" or "..".
func Segment(text string) string {
	if strings.Trim(text, ".") == "" {
		text += " "
	}
	return url.PathEscape(text)
}

// call makes a request whose answer is one JSON value.
func call[Out any](ctx context.Context, c *Client, method, path string, body io.Reader) (out Out, err error) {
	err = c.do(ctx, method, path, body, func(r *http.Response) error { return decode(c, r, &out) })
	return out, err
}

func decode[Out any](c *Client, r *http.Response, out *Out) error {
	data, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(data, out)
	}
	if err != nil {
		return c.unreachable(err)
	}
	return nil
}

func get[Out any](ctx context.Context, c *Client, path string) (Out, error) {
	return call[Out](ctx, c, http.MethodGet, path, nil)
}

func encode[In any](in In) io.Reader {
	data, _ := json.Marshal(in) // these hold only text
	return bytes.NewReader(data)
}

// each visits the lines of a streamed answer.
func each[T any](ctx context.Context, c *Client, path string, visit func(T) error) error {
	return c.do(ctx, http.MethodGet, path, nil, func(r *http.Response) error {
		for decoder := json.NewDecoder(r.Body); ; {
			var value T
			if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return c.unreachable(err)
			}
			if err := visit(value); err != nil {
				return err
			}
		}
	})
}

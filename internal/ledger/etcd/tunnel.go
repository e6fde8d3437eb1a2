package etcd

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"muster/internal/ledger"
	"muster/ownership"
)

// quiet is how long a tunnel may carry nothing. etcd sends on each of its
// streams every two seconds, so a quiet one has lost its path.
const quiet = 6 * time.Second

// Tunnels let members find each other by identity instead of address.
//
// etcd fixes each member's URL in its replicated state, so members that all
// move at once can never agree on the move. Here that URL is a Unix socket
// named after the member's host, in the working directory, and each connection
// to it is carried over mutual TLS to wherever that host is now.
type Tunnels struct {
	dial Dialer
	ctx  context.Context
	stop context.CancelFunc
	open map[ownership.HostID]bool
	done sync.WaitGroup
}

// NewTunnels returns a set with no tunnel in it. Its methods must not be called concurrently.
func NewTunnels(dial Dialer) *Tunnels {
	ctx, stop := context.WithCancel(context.Background())
	return &Tunnels{dial: dial, ctx: ctx, stop: stop, open: map[ownership.HostID]bool{}}
}

// socketName has the form of a loopback address, which no HTTP_PROXY applies to.
func socketName(id ownership.HostID) string { return "localhost:" + id.String() }

// Open makes sure that there is a tunnel to a host.
func (t *Tunnels) Open(id ownership.HostID) error {
	if t.open[id] {
		return nil
	}
	_ = os.Remove(socketName(id)) // a crash leaves it behind
	listener, err := new(net.ListenConfig).Listen(t.ctx, "unix", socketName(id))
	if err != nil {
		return err
	}
	t.open[id] = true
	t.done.Go(func() {
		<-t.ctx.Done()
		_ = listener.Close()
	})
	t.done.Go(func() {
		for t.ctx.Err() == nil {
			if near, err := listener.Accept(); err == nil {
				t.done.Go(func() { t.carry(near, id) })
			} else {
				ledger.Sleep(t.ctx, pause)
			}
		}
	})
	return nil
}

// probe is answered at this end. etcd sends it to each peer on a new connection every few
// seconds, only for metrics that Muster does not keep, and the handshakes would be a third of an idle host's work.
const probe = "GET /raft/probing "

func (t *Tunnels) carry(near net.Conn, id ownership.HostID) {
	defer near.Close()
	request := bufio.NewReader(near)
	_ = near.SetReadDeadline(time.Now().Add(quiet))
	if start, err := request.Peek(len(probe)); err != nil {
		return
	} else if string(start) == probe {
		_, _ = fmt.Fprintf(near, "HTTP/1.0 200 OK\r\n\r\n{\"OK\":true,\"Now\":%q}", time.Now().Format(time.RFC3339Nano))
		return
	}
	_ = near.SetReadDeadline(time.Time{})
	far, err := t.dial(t.ctx, id)
	if err != nil {
		return
	}
	hangUp := func() {
		_ = near.Close()
		_ = far.Close()
	}
	defer context.AfterFunc(t.ctx, hangUp)()
	idle := time.AfterFunc(quiet, hangUp)
	defer idle.Stop()
	pump := func(to net.Conn, from io.Reader) {
		_, _ = io.CopyBuffer(busyWriter{to, idle}, struct{ io.Reader }{from}, make([]byte, 16<<10)) // one TLS record
		hangUp()
	}
	t.done.Go(func() { pump(far, request) })
	pump(near, far)
}

// busyWriter puts off a timer with each write.
type busyWriter struct {
	io.Writer
	idle *time.Timer
}

func (w busyWriter) Write(p []byte) (int, error) {
	w.idle.Reset(quiet)
	return w.Writer.Write(p)
}

// Close ends every tunnel.
func (t *Tunnels) Close() {
	t.stop()
	t.done.Wait()
}

// impatient is the far end of the tunnels. It gives up a write that a lost path leaves hanging:
// etcd has one writer for each peer, which takes no new connection until that write has ended.
type impatient struct{ net.Listener }

func (l impatient) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return impatientConn{conn}, nil
}

type impatientConn struct{ net.Conn }

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(quiet))
	return c.Conn.Write(p)
}

package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/daemon/child"
)

// fleet is three voters with eight slots each, and every other setting at its default.
type fleet struct {
	binary, dir string
	hosts       []*child.Daemon
	http        []*client.Client // over TCP, with a token, as a program would call them

	pipe  *os.File // where commands say that they have started
	lines *bufio.Reader
}

var trio = []string{"a", "b", "c"}

func withFleet(ctx context.Context, binary, dir string, run func(context.Context, *fleet) error) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	f := &fleet{binary: binary, dir: dir}
	defer f.kill()
	err := os.Mkdir(dir, 0o711)
	if err == nil {
		err = syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600)
	}
	if err == nil {
		f.pipe, err = os.OpenFile(filepath.Join(dir, "pipe"), os.O_RDWR, 0)
	}
	if err != nil {
		return err
	}
	defer f.pipe.Close()
	defer context.AfterFunc(ctx, func() { _ = f.pipe.Close() })()
	f.lines = bufio.NewReader(f.pipe)
	if err := f.start(ctx, trio); err != nil {
		return err
	}
	return run(ctx, f)
}

// start replaces the fleet with one of these hosts.
func (f *fleet) start(ctx context.Context, names []string, flags ...string) error {
	f.kill()
	var sponsor *child.Daemon
	for _, name := range names {
		h := child.New(f.binary, name, filepath.Join(f.dir, name))
		f.hosts = append(f.hosts, h)
		if err := os.RemoveAll(h.Dir); err != nil {
			return err
		} else if err := h.Enrol(ctx, sponsor, append([]string{"--slots", "8"}, flags...)...); err != nil {
			return err
		}
		sponsor = h
		status, err := h.API.Status(ctx)
		if err != nil {
			return err
		}
		token, err := h.API.Token(ctx, wire.TokenRequest{})
		if err != nil {
			return err
		}
		c, err := client.Remote(status.URL, token.Token)
		if err != nil {
			return err
		}
		f.http = append(f.http, c)
	}
	return f.settle(ctx)
}

func (f *fleet) kill() {
	for _, h := range f.hosts {
		h.Stop(syscall.SIGKILL)
	}
	f.hosts, f.http = nil, nil
}

// settle waits until every host sees all the others live, and a fleet that can lose one if it has several.
func (f *fleet) settle(ctx context.Context) error {
	for _, h := range f.hosts {
		err := h.Await(ctx, func(s wire.Status) bool {
			return s.Ready && s.Ledger.Survives == min(1, len(f.hosts)-1) && !slices.ContainsFunc(s.Hosts, func(h wire.Host) bool { return h.State != "live" })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// announce is a command that says where it has started. echo is built into sh.
func (f *fleet) announce() string { return fmt.Sprintf(`echo $MUSTER_HOST > '%s'`, f.pipe.Name()) }

// started waits for such a command, and returns its host.
func (f *fleet) started() (*child.Daemon, error) {
	name, err := f.lines.ReadString('\n')
	if err != nil {
		return nil, err
	}
	return f.hosts[slices.IndexFunc(f.hosts, func(h *child.Daemon) bool { return h.Name == strings.TrimSpace(name) })], nil
}

func (f *fleet) add(ctx context.Context, caller int, command string) error {
	_, _, err := f.http[caller%len(f.http)].Add(ctx, board.Draft{Title: "A ticket", Run: command})
	return err
}

func (f *fleet) drain(ctx context.Context) error {
	w, err := f.http[0].Wait(ctx, wire.WaitRequest{All: true})
	if err == nil && w.Result != wire.WaitDone {
		err = fmt.Errorf("%d tickets are not done", w.NotDone)
	}
	return err
}

package daemon

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/ownership"
	"muster/store"
)

// lockDirectory makes this the only daemon in a data directory, and moves to
// the private part of it where sockets are made.
func lockDirectory(dir string) (*os.File, error) {
	sockets := filepath.Join(dir, filepath.Dir(wire.Socket))
	if err := os.MkdirAll(sockets, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = board.Errorf(board.Conflict, "a daemon is already running in %s", dir).Try("muster status, or give a second host its own --data-dir")
	}
	if err == nil {
		err = errors.Join(os.Chmod(sockets, 0o700), os.Chdir(sockets)) // a directory
	}
	if err != nil {
		_ = lock.Close()
		return nil, err
	}
	return lock, nil
}

func parseJoin(token string) (cluster.Invitation, error) {
	if token == "" {
		return cluster.Invitation{}, nil
	}
	return cluster.ParseInvitation(token)
}

// identify returns this host's identity. In an empty directory that means founding a fleet, or joining one.
func (d *daemon) identify(ctx context.Context, v cluster.Invitation) (*cluster.Identity, error) {
	s := d.Settings
	id, err := cluster.LoadIdentity(s.DataDir)
	if err != nil {
		return nil, err
	}
	switch {
	case id.ReplacedBy != "" && (d.Join == "" || v.For(id)):
		return nil, cluster.Replaced(id.ReplacedBy)
	case id.ReplacedBy != "", id.Enrolled() && d.Join != "" && !v.For(id) && v.Succeeds(ctx, id):
		if err := cluster.KeepAside(s.DataDir, true); err != nil {
			return nil, err
		}
		s.Name = cmp.Or(s.Name, id.Name)
		return d.identify(ctx, v)
	case id.Founding && id.Formers != nil && !exists(s.DataDir, store.File): // a restored host's first start
		if err := id.Call(cmp.Or(s.Name, id.Name), s.CertLifetime); err != nil {
			return nil, err
		}
	}
	if id.Enrolled() {
		return id, d.checkSame(id, v)
	}
	name, class := cmp.Or(s.Name, id.Name, machineName()), ownership.Class(s.Class)
	switch {
	case exists(s.DataDir, cluster.LedgerDir) || exists(s.DataDir, store.File):
		return nil, board.Errorf(board.HostFault, "%s holds a host's data, but not its identity.json", s.DataDir).
			Try("put that file back from a copy, or use an empty --data-dir")
	case d.Join != "":
		return id, id.Join(ctx, v, name, class, cluster.Advertised(ctx, s.Listen, s.Advertise, v.Addresses))
	case id.Joining():
		return nil, board.Errorf(board.Conflict, "the host in %s began to join a fleet, and never heard the answer", s.DataDir).
			Try("muster up --join TOKEN, with the same token")
	case class != "" && class != ownership.Worker:
		return nil, board.Errorf(board.ValidationFailed, "class: a fleet's first host must be a worker, not a %s", class).
			Try("muster up --class " + s.Class + " --join TOKEN, with a token from muster invite")
	}
	d.Log.Info("creating a new fleet")
	return id, id.Found(name, s.CertLifetime)
}

func (d *daemon) checkSame(id *cluster.Identity, v cluster.Invitation) error {
	const hint = "leave that out, or use an empty --data-dir for a new host"
	switch s := d.Settings; {
	case d.Join != "" && !v.For(id):
		return board.Errorf(board.Conflict, "join: the host in %s belongs to another fleet", s.DataDir).Try(hint)
	case s.Name != "" && s.Name != id.Name:
		return board.Errorf(board.Conflict, "name: the host in %s is %s, and cannot become %s", s.DataDir, id.Name, s.Name).Try(hint)
	case s.Class != "" && ownership.Class(s.Class) != id.Class:
		return board.Errorf(board.Conflict, "class: the host in %s is a %s, and cannot become a %s", s.DataDir, id.Class, s.Class).Try(hint)
	}
	return nil
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

func machineName() string {
	name, _ := os.Hostname()
	return cmp.Or(regexp.MustCompile(`[a-z0-9][a-z0-9_-]{0,62}`).FindString(strings.ToLower(name)), "host")
}

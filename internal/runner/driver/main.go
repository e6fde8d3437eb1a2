package driver

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"

	"muster/internal/board"
	"muster/internal/runner/repo"
	"muster/internal/runner/secret"
)

// driver is one run.
type driver struct {
	Job
	desk  desk
	log   *secret.Writer
	cache *repo.Cache
	dir   string // holds its checkout, and its agent's home and temporary files
	pulse pulse
	spoke bool // an agent has been started

	masking sync.Mutex // held to change Masks, or to read it from another goroutine
}

// Main is the driver process.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	d := &driver{log: &secret.Writer{To: os.Stderr}}
	if json.NewDecoder(os.Stdin).Decode(&d.Job) != nil || d.Ticket == nil {
		fmt.Fprintln(os.Stderr, "muster: the driver is started by muster up")
		return 2
	}
	d.log.Hide(d.Masks)
	defer d.log.Flush()
	d.desk, d.dir = newDesk(d.Socket, d.Token), filepath.Join(d.DataDir, Trees, d.Name)
	end, err := d.run(ctx)
	if err != nil {
		end = endingOf(err)
	}
	end.Detail, end.Hold = tail(d.mask(end.Detail), 1000), tail(d.mask(end.Hold), 2000)
	data, _ := json.Marshal(end) // it holds only text and times
	if _, err := os.Stdout.Write(d.Masks.Mask(data)); err != nil {
		return 1
	}
	return 0
}

func (d *driver) run(ctx context.Context) (end board.Ending, err error) {
	if d.cache, err = repo.Open(ctx, filepath.Join(d.DataDir, Clones), d.Project.Repo); err != nil {
		return end, err
	}
	d.Policy.Read = []string{d.cache.Objects(), d.dir}
	if tag := os.Getenv("MUSTER_RUN"); tag != "" { // which is how macOS knows a run's processes
		d.Environ = append(d.Environ, "MUSTER_RUN="+tag)
	}
	if d.Ticket.Landing == nil && d.Work == nil {
		return d.work(ctx)
	}
	defer RemoveAll(d.dir) //nolint:errcheck // the others make nothing that is worth keeping
	switch d.Ticket.Role() {
	case board.Review:
		return d.review(ctx)
	case board.Director:
		return d.direct(ctx)
	default:
		return d.land(ctx)
	}
}

func (d *driver) say(format string, args ...any) {
	_, _ = fmt.Fprintf(d.log, "muster: "+format+"\n", args...)
}

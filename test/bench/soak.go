package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"muster/internal/daemon/child"
)

// soak runs 200,000 tickets while two of three hosts keep restarting, and watches the third, whose leaks no restart hides.
// Retention is scaled down, so that it turns over many times.
func soak(ctx context.Context, f *fleet) error {
	const batch, batches = 5000, 40
	err := f.start(ctx, []string{"x", "y", "z"}, "--keep-finished", "5000", "--archive-space", "4MiB", "--log-space", "16MiB", "--ledger-history", "10s", "--restore-hold", "1s")
	for i := 1; i <= batches && err == nil; i++ {
		if _, err = f.http[0].Import(ctx, strings.NewReader(strings.Repeat(`{"title": "Rebuild a shard", "run": "echo rebuilt"}`+"\n", batch))); err != nil {
			break
		}
		if time.Sleep(time.Second); i%2 == 0 {
			h := f.hosts[1+i/2%2]
			h.Stop([]syscall.Signal{syscall.SIGTERM, syscall.SIGKILL}[i/4%2])
			err = h.Start()
		}
		if err = cmp.Or(err, f.drain(ctx), f.settle(ctx)); err == nil && i%5 == 0 {
			err = gauge(ctx, f.hosts[0], i*batch)
		}
	}
	return err
}

func gauge(ctx context.Context, h *child.Daemon, tickets int) error {
	status, err := h.API.Status(ctx)
	if err != nil {
		return err
	}
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, status.URL+"/metrics", nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	metric := func(name string) float64 {
		_, rest, _ := strings.Cut(string(page), "\n"+name+" ")
		line, _, _ := strings.Cut(rest, "\n")
		value, _ := strconv.ParseFloat(line, 64)
		return value
	}
	row(fmt.Sprintf("After %d tickets", tickets), fmt.Sprintf("%.0f MiB resident, %.0f goroutines, %.0f descriptors; MiB of ledger %.0f, replica %.0f, archive %.1f, logs %.0f; %d archived",
		metric("process_resident_memory_bytes")/(1<<20), metric("go_goroutines"), metric("process_open_fds"),
		disk(h, "ledger"), disk(h, "muster.db"), disk(h, "archive"), disk(h, "logs"), status.Archive.Tickets))
	return err
}

// disk returns the MiB that a part of a host's data directory takes.
func disk(h *child.Daemon, part string) (mib float64) {
	_ = filepath.Walk(filepath.Join(h.Dir, part), func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			mib += float64(info.Sys().(*syscall.Stat_t).Blocks) / 2048
		}
		return nil
	})
	return mib
}

package client

import (
	"context"
	"io"
	"net/http"
	"strconv"

	"muster/internal/api/wire"
	"muster/internal/health/doctor"
)

// Health judges every invariant.
func (c *Client) Health(ctx context.Context) (wire.Health, error) {
	return get[wire.Health](ctx, c, "/health")
}

// Doctor has the daemon try the paths that it depends on, and send a test alert if it is told to.
func (c *Client) Doctor(ctx context.Context, sendAlert bool) ([]doctor.Result, error) {
	return call[[]doctor.Result](ctx, c, http.MethodPost, "/doctor?send_alert="+strconv.FormatBool(sendAlert), nil)
}

// Keys returns the state of the keys, having first rotated gossip's if it is told to.
func (c *Client) Keys(ctx context.Context, rotate bool) (wire.Keys, error) {
	if rotate {
		return call[wire.Keys](ctx, c, http.MethodPost, "/keys/rotate", nil)
	}
	return get[wire.Keys](ctx, c, "/keys")
}

// Backup downloads a backup.
func (c *Client) Backup(ctx context.Context, to io.Writer, noLogs bool) error {
	return c.do(ctx, http.MethodGet, "/backup?no_logs="+strconv.FormatBool(noLogs), nil, func(r *http.Response) error {
		_, err := io.Copy(to, r.Body)
		return err
	})
}

// Archived returns one page of the archive.
func (c *Client) Archived(ctx context.Context, f Filter) (wire.Page, error) {
	return get[wire.Page](ctx, c, "/archive?"+f.paged().Encode())
}

// Sweep moves finished tickets to the archive.
func (c *Client) Sweep(ctx context.Context, r wire.ArchiveRequest) (wire.Tidied, error) {
	return call[wire.Tidied](ctx, c, http.MethodPost, "/archive/sweep", encode(r))
}

// Prune deletes the oldest archived tickets.
func (c *Client) Prune(ctx context.Context, r wire.ArchiveRequest) (wire.Tidied, error) {
	return call[wire.Tidied](ctx, c, http.MethodPost, "/archive/prune", encode(r))
}

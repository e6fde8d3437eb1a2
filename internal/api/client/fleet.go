package client

import (
	"context"
	"net/http"
	"net/url"

	"muster/internal/api/wire"
	"muster/internal/ledger"
)

// Status returns the fleet at a glance.
func (c *Client) Status(ctx context.Context) (wire.Status, error) {
	return get[wire.Status](ctx, c, "/status")
}

// Hosts lists the hosts.
func (c *Client) Hosts(ctx context.Context) ([]wire.Host, error) {
	return get[[]wire.Host](ctx, c, "/hosts")
}

// Owner ranks the workers for a key.
func (c *Client) Owner(ctx context.Context, key string) (wire.Owner, error) {
	return get[wire.Owner](ctx, c, "/owner?key="+url.QueryEscape(key))
}

// Drain stops a worker from taking tickets, or lets it again.
func (c *Client) Drain(ctx context.Context, name string, draining bool) (wire.Host, error) {
	verb := "/undrain"
	if draining {
		verb = "/drain"
	}
	return call[wire.Host](ctx, c, http.MethodPost, "/hosts/"+Segment(name)+verb, nil)
}

// Remove removes a host for good.
func (c *Client) Remove(ctx context.Context, name string) (wire.Host, error) {
	return call[wire.Host](ctx, c, http.MethodDelete, "/hosts/"+Segment(name), nil)
}

// Pause stops every host from starting tickets, or lets them again.
func (c *Client) Pause(ctx context.Context, paused bool) (wire.Status, error) {
	verb := "/resume"
	if paused {
		verb = "/pause"
	}
	return call[wire.Status](ctx, c, http.MethodPost, verb, nil)
}

// Invite makes a join token.
func (c *Client) Invite(ctx context.Context, r wire.InvitationRequest) (wire.Invitation, error) {
	return call[wire.Invitation](ctx, c, http.MethodPost, "/invitations", encode(r))
}

// Token makes an API token.
func (c *Client) Token(ctx context.Context, r wire.TokenRequest) (wire.Token, error) {
	return call[wire.Token](ctx, c, http.MethodPost, "/tokens", encode(r))
}

// RevokeTokens ends every API token made so far.
func (c *Client) RevokeTokens(ctx context.Context) (wire.Status, error) {
	return call[wire.Status](ctx, c, http.MethodDelete, "/tokens", nil)
}

// MoveLedger moves the fleet to another ledger. Each daemon then starts again.
func (c *Client) MoveLedger(ctx context.Context, url string) (ledger.Place, error) {
	return call[ledger.Place](ctx, c, http.MethodPut, "/ledger", encode(wire.LedgerRequest{URL: url}))
}

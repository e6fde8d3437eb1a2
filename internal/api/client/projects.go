package client

import (
	"bytes"
	"context"
	"net/http"
	"net/url"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
)

// ApplyProject stores a project, from the text of its file and the directory that its paths are relative to.
func (c *Client) ApplyProject(ctx context.Context, name, dir string, file []byte) (project.Project, error) {
	return call[project.Project](ctx, c, http.MethodPut, "/projects/"+Segment(name)+"?dir="+url.QueryEscape(dir), bytes.NewReader(file))
}

// RemoveProject removes one, and lists the rest.
func (c *Client) RemoveProject(ctx context.Context, name string) ([]project.Project, error) {
	return call[[]project.Project](ctx, c, http.MethodDelete, "/projects/"+Segment(name), nil)
}

// Projects lists the projects.
func (c *Client) Projects(ctx context.Context) ([]project.Project, error) {
	return get[[]project.Project](ctx, c, "/projects")
}

// SetSecret registers a secret, and lists them all.
func (c *Client) SetSecret(ctx context.Context, name string, r wire.SecretRequest) ([]wire.Secret, error) {
	return call[[]wire.Secret](ctx, c, http.MethodPut, "/secrets/"+Segment(name), encode(r))
}

// RemoveSecret forgets a secret, and lists the rest.
func (c *Client) RemoveSecret(ctx context.Context, name string) ([]wire.Secret, error) {
	return call[[]wire.Secret](ctx, c, http.MethodDelete, "/secrets/"+Segment(name), nil)
}

// Secrets lists the secrets, without their values.
func (c *Client) Secrets(ctx context.Context) ([]wire.Secret, error) {
	return get[[]wire.Secret](ctx, c, "/secrets")
}

// Spend returns what agents have spent, having first set those of some caps that are given.
func (c *Client) Spend(ctx context.Context, caps board.Caps) (wire.Spend, error) {
	if caps == (board.Caps{}) {
		return get[wire.Spend](ctx, c, "/spend")
	}
	return call[wire.Spend](ctx, c, http.MethodPatch, "/spend", encode(caps))
}

// Unpark lets an account be used before its limit is due to reset.
func (c *Client) Unpark(ctx context.Context, account string) (wire.Spend, error) {
	return call[wire.Spend](ctx, c, http.MethodDelete, "/parked/"+Segment(account), nil)
}

// Connect connects a tracker, or in a dry run lists what that would start.
func (c *Client) Connect(ctx context.Context, r wire.ConnectRequest) (wire.Connected, error) {
	return call[wire.Connected](ctx, c, http.MethodPost, "/connections", encode(r))
}

// Connections lists the connections.
func (c *Client) Connections(ctx context.Context) ([]wire.Connection, error) {
	return get[[]wire.Connection](ctx, c, "/connections")
}

// Disconnect ends a connection, and lists the rest.
func (c *Client) Disconnect(ctx context.Context, name string) ([]wire.Connection, error) {
	return call[[]wire.Connection](ctx, c, http.MethodDelete, "/connections/"+Segment(name), nil)
}

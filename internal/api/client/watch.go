package client

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"muster/internal/api/wire"
	"muster/internal/board"
)

// Watch asks for an overview.
type Watch struct {
	Selection
	Cards  int // to a column
	Follow bool
}

// Overview visits an overview, and if it follows, each later change to it.
func (c *Client) Overview(ctx context.Context, w Watch, visit func(wire.Overview) error) error {
	query := w.query()
	if w.Cards > 0 {
		query.Set("cards", strconv.Itoa(w.Cards))
	}
	query.Set("follow", strconv.FormatBool(w.Follow))
	return each(ctx, c, "/overview?"+query.Encode(), visit)
}

// SignIn makes a link that signs a browser in as this client's actor.
func (c *Client) SignIn(ctx context.Context) (wire.SignIn, error) {
	link, err := call[wire.SignIn](ctx, c, http.MethodPost, "/signin", nil)
	if _, code, _ := strings.Cut(link.URL, "#"); c.base != localBase { // the daemon may not know the name that it was reached by
		link.URL = c.base + "/#" + code
	}
	return link, err
}

// Accept does what an offer stands for. A verdict is only for the version of the ticket that was seen.
func (c *Client) Accept(ctx context.Context, key string, version int, o board.Offer, text, code string) (wire.Ticket, error) {
	request := struct {
		Status   board.Status `json:"status,omitempty"`
		NoReport bool         `json:"no_report,omitempty"`
		Kind     string       `json:"kind,omitempty"`
		Code     string       `json:"code,omitempty"`
		Reason   string       `json:"reason,omitempty"`
		Text     string       `json:"text,omitempty"`
		wire.Conditions
	}{Status: o.Status, NoReport: o.NoReport, Kind: o.Kind, Code: code}
	switch o.Text {
	case "reason":
		request.Reason = text
	case "text":
		request.Text = text
	}
	if Verb(o.Verb) == Approve || Verb(o.Verb) == Reject {
		request.Version = version
	}
	return call[wire.Ticket](ctx, c, http.MethodPost, ticketPath(key)+"/"+o.Verb, encode(request))
}

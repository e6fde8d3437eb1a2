package mcp

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"muster/internal/api/client"
	"muster/internal/api/wire"
)

// arguments are those of one call. The daemon checks them.
type arguments map[string]json.RawMessage

// text returns an argument as a URL would spell it.
func (a arguments) text(name string) string {
	var (
		text string
		list []string
	)
	switch value := a[name]; {
	case json.Unmarshal(value, &text) == nil:
		return text
	case json.Unmarshal(value, &list) == nil:
		return strings.Join(list, ",")
	default:
		return string(value)
	}
}

// request puts each argument in an operation's path, or else in its body or its query.
func (a arguments) request(op *huma.Operation) (path string, body []byte) {
	path = strings.TrimPrefix(op.Path, wire.Prefix)
	if strings.Contains(path, "{key}") {
		path = strings.Replace(path, "{key}", client.Segment(a.text("key")), 1)
		delete(a, "key")
	}
	if op.RequestBody != nil {
		body, _ = json.Marshal(a) // they were JSON a moment ago
		return path, body
	}
	query := url.Values{}
	for name := range a {
		query.Set(name, a.text(name))
	}
	return path + "?" + query.Encode(), nil
}

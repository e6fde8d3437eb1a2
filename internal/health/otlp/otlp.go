// Package otlp sends the fleet's events to an OpenTelemetry collector, as logs in OTLP's JSON over HTTP.
//
// The store is its queue, so a collector that is away costs no memory and loses nothing. An event may be sent twice.
package otlp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/board"
	"muster/store"
)

// Exporter sends events, if this host has a collector.
type Exporter struct {
	Settings *config.Settings
	Node     *cluster.Node
	Store    *store.Store
	Log      *slog.Logger

	trouble atomic.Pointer[error]
}

// Trouble returns why the last try failed, or nil.
func (x *Exporter) Trouble() error {
	if err := x.trouble.Load(); err != nil {
		return *err
	}
	return nil
}

// errRejected is a batch that the collector will never take.
var errRejected = errors.New("the collector rejects them")

// Run sends until ctx ends.
func (x *Exporter) Run(ctx context.Context) error {
	for failures := 0; x.Settings.OTLP != "" && ctx.Err() == nil; {
		changed, after := x.Store.Changed(), x.Store.Exported()
		events, next, err := x.Store.Events(after, 0)
		for batch := range slices.Chunk(events, 500) {
			if err == nil {
				err = x.send(ctx, batch)
				x.trouble.Store(new(err))
			}
			if errors.Is(err, errRejected) {
				x.Log.Error("some events are left out of the export", "cause", err)
				err = nil
			}
		}
		wait := time.After(time.Second << min(failures, 6))
		switch {
		case err != nil:
			if failures++; failures == 1 && ctx.Err() == nil {
				x.Log.Warn("events cannot be exported, and are kept until they can", "cause", err)
			}
			changed = nil
		case next != after:
			x.Store.SetExported(next)
			if failures = 0; next < x.Store.Revision() {
				continue
			}
			changed = nil // so that a busy fleet's go together
		default:
			wait = nil
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-wait:
		}
	}
	return nil
}

func (x *Exporter) send(ctx context.Context, events []store.Event) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	address := strings.TrimSuffix(strings.TrimRight(x.Settings.OTLP, "/"), "/v1/logs") + "/v1/logs"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(encode(x.Node.Fleet(), events)))
	if err != nil {
		return errors.New("otlp is not a URL")
	}
	for pair := range strings.SplitSeq(x.Settings.OTLPHeaders, ",") {
		if name, value, found := strings.Cut(strings.TrimSpace(pair), "="); found {
			request.Header.Set(name, value)
		}
	}
	request.Header.Set("Content-Type", "application/json")
	// A redirect would turn the post into a get, whose success would lose the events.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // without the URL, which may be a secret
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge:
		return fmt.Errorf("%w: %s", errRejected, response.Status)
	case status >= http.StatusMultipleChoices:
		return fmt.Errorf("the collector answered %s", response.Status)
	}
	return nil
}

type (
	text struct {
		Value string `json:"stringValue"`
	}
	attribute struct {
		Key   string `json:"key"`
		Value text   `json:"value"`
	}
	record struct {
		Time       int64       `json:"timeUnixNano,string"`
		Severity   int         `json:"severityNumber"`
		Name       string      `json:"eventName"`
		Body       text        `json:"body"`
		Attributes []attribute `json:"attributes"`
	}
)

// attributes takes keys and values in turn, and leaves out the empty ones.
func attributes(pairs ...string) (all []attribute) {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			all = append(all, attribute{pair[0], text{pair[1]}})
		}
	}
	return all
}

func encode(fleet string, events []store.Event) []byte {
	const info, warn = 9, 13
	records := make([]record, len(events))
	for i, e := range events {
		ticket, severity := "", info
		if e.Ticket != 0 {
			ticket = e.Ticket.String()
		}
		if slices.Contains([]board.EventName{board.TicketFailed, board.TicketBlocked, board.AlertRaised, board.HostExpired, board.HostSidelined}, e.Name) {
			severity = warn
		}
		records[i] = record{e.Time.UnixNano(), severity, string(e.Name), text{e.Message}, attributes(
			"event.name", string(e.Name), "muster.cursor", e.Cursor().String(), "muster.ticket", ticket, "muster.host", e.Host, "muster.actor", string(e.Actor), "muster.code", e.Code,
		)}
	}
	resource, _ := json.Marshal(attributes("service.name", "muster", "service.version", config.Version(), "muster.fleet", fleet)) // these hold only text
	logs, _ := json.Marshal(records)
	return fmt.Appendf(nil, `{"resourceLogs":[{"resource":{"attributes":%s},"scopeLogs":[{"scope":{"name":"muster"},"logRecords":%s}]}]}`, resource, logs)
}

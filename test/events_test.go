package test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	"google.golang.org/protobuf/encoding/protojson"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

func (h *host) selected(filter client.EventFilter) (events []wire.Event) {
	h.f.Helper()
	h.f.must(h.API.Events(h.f.ctx(), filter, func(e wire.Event) error {
		events = append(events, e)
		return nil
	}))
	return events
}

func TestEventsGoOnFromEveryCursorAndAreFiltered(t *testing.T) {
	f := newFleet(t, 1)
	a := f.host("a")
	a.add(board.Draft{Run: "true", Review: approves})
	a.awaitAll()
	all := a.events("")
	for i, e := range all { // some of which share a commit
		if rest := a.selected(client.EventFilter{After: e.Cursor}); !slices.Equal(rest, all[i+1:]) {
			t.Errorf("after %s come %v", e.Cursor, rest)
		}
	}
	for want, filter := range map[string]client.EventFilter{
		"host.joined host.started":       {Names: []string{"HOST.*"}, Host: "a", Since: "1d"},
		"host.joined":                    {Names: []string{"host"}, Limit: 1},
		"ticket.created":                 {Actor: "operator", Since: "2001-01-01"},
		"ticket.claimed ticket.approved": {Ticket: "T-1", Names: []string{"*.approved", "ticket.claimed"}},
		"":                               {After: "now"},
	} {
		var names []string
		for _, e := range a.selected(filter) {
			names = append(names, e.Name)
		}
		if strings.Join(names, " ") != want {
			t.Errorf("%+v gave %v", filter, names)
		}
	}
	a.says("events --name ticket.dnoe", 1, "the nearest is ticket.done")
	a.says("events --since tuesday", 1, "not a duration or a time")
	a.says("events --after x", 1, "not a cursor")
	a.says("events --wait --name ticket.done --timeout 200ms", 3)
	a.says("events --wait --name ticket.done --after 0", 0, "T-1")
}

func TestFollowingEventsCarriesOnThroughARestart(t *testing.T) {
	f := newFleet(t, 1)
	a := f.host("a")
	cmd := exec.CommandContext(f.ctx(), binary, "events", "--data-dir", a.Dir, "-f", "--name", "host.st*")
	out, err := cmd.StdoutPipe()
	f.must(err)
	f.must(cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	lines := bufio.NewScanner(out)
	for i, want := range []string{"host.started", "host.stopping", "host.stopped", "host.started"} {
		lines.Scan()
		if f.contains("a line", lines.Text(), want); i == 0 {
			a.Stop(syscall.SIGTERM)
			a.restart()
		}
	}
}

// The collector is a stand-in, which holds each request to OTLP's own definitions.
func TestEveryEventReachesACollectorThatWasAway(t *testing.T) {
	f := newFleet(t, 0)
	var (
		mu       sync.Mutex
		got      []string
		requests int
	)
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var data logs.LogsData
		body, _ := io.ReadAll(r.Body)
		if err := protojson.Unmarshal(body, &data); err != nil || r.URL.Path != "/v1/logs" || r.Header.Get("Authorization") != "Basic a==" {
			t.Errorf("%s got %s: %v", r.URL, body, err)
		} else if requests++; requests == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			for _, record := range data.GetResourceLogs()[0].GetScopeLogs()[0].GetLogRecords() {
				got = append(got, fmt.Sprint(record.GetEventName(), record.GetTimeUnixNano(), record.GetBody().GetStringValue()))
			}
		}
	}))
	defer collector.Close()
	a := f.join("a", "--otlp", collector.URL, "--otlp-headers", "X-Team=shop, Authorization=Basic a==")
	for range 2 {
		a.awaitTicket(a.add(board.Draft{Run: "true"}), board.Done)
		var want []string
		for _, e := range a.events("") {
			want = append(want, fmt.Sprint(e.Name, uint64(e.Time.UnixNano()), e.Message))
		}
		f.eventually("every event", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return !slices.ContainsFunc(want, func(e string) bool { return !slices.Contains(got, e) })
		})
		a.Stop(syscall.SIGTERM)
		a.restart()
	}
	a.kill()
}

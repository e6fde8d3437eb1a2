package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"muster/cluster"
	"muster/config"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/ownership"
	"muster/store"
)

type eventsInput struct {
	Ticket string   `query:"ticket" doc:"Only this ticket's, even if it is archived."`
	Name   []string `query:"name" doc:"Any of these names. A * stands for any text, as in host.*."`
	Host   string   `query:"host" doc:"Only those about this host, or made by it."`
	Actor  string   `query:"actor" doc:"Only those of this actor, such as operator or person:ada."`
	Since  string   `query:"since" doc:"Only those since a time: 2h, 2030-01-31, or in RFC 3339."`
	After  string   `query:"after" doc:"Only those after a cursor or a revision, or after now."`
	Follow bool     `query:"follow" doc:"Go on as more happen."`
	Limit  int      `query:"limit" minimum:"0" doc:"End after this many. With follow, 1 waits for a match."`
}

// matcher checks a request's filters, and returns them as one test. It tells a sieve of those that it can use.
func (in *eventsInput) matcher(since time.Time, sieve *store.Sieve) (func(board.Event) bool, error) {
	var all, names []string
	for _, m := range board.Namespace {
		all = append(all, string(m.Name))
	}
	for _, pattern := range in.Name {
		pattern, had := strings.ToLower(strings.TrimSpace(pattern)), len(names)
		for _, name := range all {
			if matches, _ := path.Match(pattern, name); matches || strings.HasPrefix(name, pattern+".") {
				names = append(names, name)
			}
		}
		if len(names) == had { // a wait for it would never end
			return nil, invalid("name", fmt.Sprintf("no event is named %.60q; the nearest is %s", pattern, config.Nearest(pattern, all)), "muster events --names")
		}
	}
	actor := board.Actor(strings.ToLower(in.Actor))
	sieve.Since(since)
	sieve.Need([]string{"name"}, names...)
	sieve.Need([]string{"actor"}, strings.Fields(in.Actor)...)
	sieve.Need([]string{"host", "actor"}, strings.Fields(in.Host)...)
	return func(e board.Event) bool {
		return (names == nil || slices.Contains(names, string(e.Name))) && !e.Time.Before(since) &&
			(in.Host == "" || strings.EqualFold(e.Host, in.Host) || e.Host == "" && strings.EqualFold(string(e.Actor), string(board.HostActor(in.Host)))) &&
			(actor == "" || actor.Names(board.Actor(strings.ToLower(string(e.Actor)))))
	}, nil
}

// moment reads a time, or a duration before now. One with no zone is in this host's.
func moment(field, text string) (time.Time, error) {
	if ago, err := config.ParseDuration(text); err == nil {
		return time.Now().Add(-ago.Abs()), nil
	}
	for _, layout := range []string{"", time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05"} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, invalid(field, fmt.Sprintf("%.40q is not a duration or a time", text), "give it as 2h, 7d, 2030-01-31 or 2030-01-31T09:00:00Z")
}

// start returns where a request begins. It refuses a cursor from which some events would be missed in silence.
func (s *Server) start(ctx context.Context, in *eventsInput, since time.Time) (store.Cursor, error) {
	if in.After != "" {
		s.Store.Freshen(ctx)
	}
	if strings.EqualFold(in.After, "now") {
		return store.EndOf(s.Store.Revision()), nil
	}
	from, valid := store.ParseCursor(in.After)
	ofTickets := in.Ticket == "" && (len(in.Name) == 0 || slices.ContainsFunc(in.Name, func(name string) bool { return !strings.HasPrefix(name, "host") && !strings.HasPrefix(name, "fleet") }))
	switch horizon, dropped := s.Store.Archive().Horizon, s.Store.Archive().Dropped; {
	case !valid && in.After != "":
		return from, invalid("after", fmt.Sprintf("%.40q is not a cursor, a revision or now", in.After), "muster events --json shows the cursor of each")
	case from.Revision > s.Store.Revision() && s.Store.CatchUp(ctx) && from.Revision > s.Store.Revision():
		return from, invalid("after", fmt.Sprintf("%s is later than the fleet's last commit, %d", in.After, s.Store.Revision()), "check that the cursor is this fleet's")
	case in.Host != "" && !slices.ContainsFunc(s.Store.Hosts(), func(h *ownership.Host) bool { return strings.EqualFold(h.Name, in.Host) }) && !in.Follow:
		return from, invalid("host", fmt.Sprintf("there has been no host named %.70q", in.Host), "muster hosts")
	case ofTickets && in.Since != "" && since.Before(dropped):
		return from, board.Errorf(board.NoSuchThing, "some events since then have gone to the archive with their tickets").
			Try("muster events --since " + dropped.Add(time.Second).UTC().Format(time.RFC3339) + ", or muster archive list")
	case in.Ticket == "" && from.Revision != 0 && from.Before(store.EndOf(horizon)):
		return from, board.Errorf(board.NoSuchThing, "some events after %s have gone to the archive with their tickets", in.After).Try(fmt.Sprintf("muster events --after %d", horizon))
	}
	return from, nil
}

var errEnough = errors.New("the limit is reached")

func (s *Server) events(ctx context.Context, _ cluster.Grant, in *eventsInput) (*huma.StreamResponse, error) {
	var about board.Key
	if in.Ticket != "" {
		t, err := s.find(ctx, in.Ticket)
		if err != nil {
			return nil, err
		}
		about = t.Key
	}
	sieve := new(store.Sieve)
	since, unreadable := moment("since", in.Since)
	matches, err := in.matcher(since, sieve)
	if err = cmp.Or(err, unreadable); err != nil {
		return nil, err
	}
	from, err := s.start(ctx, in, since)
	return stream(func(out lines[wire.Event]) (err error) {
		send := func(e store.Event) error {
			if !from.Before(e.Cursor()) || !matches(e.Event) {
				return nil
			} else if err := out.send(presentEvent(e, about)); err != nil {
				return err
			} else if in.Limit--; in.Limit == 0 {
				return errEnough
			}
			return nil
		}
		for after := max(0, from.Revision-1); ; {
			changed := s.Store.Changed()
			if after, err = s.Store.SiftEvents(after, about, sieve, send); errors.Is(err, errEnough) {
				return nil
			} else if err != nil || !in.Follow {
				return err
			} else if err := out.flush(); err != nil {
				return err
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}), err
}

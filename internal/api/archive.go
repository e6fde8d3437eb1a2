package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/api/wire"
	"muster/internal/archive"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/store"
)

func (r router) archiveRoutes() {
	route(r, board.Read, operation(http.MethodGet, "/archive", "listArchive", "List or search archived tickets, the last archived first"), r.listArchive)
	route(r, board.Operate, operation(http.MethodPost, "/archive/sweep", "sweepArchive", "Move finished tickets to the archive now"), r.sweep)
	route(r, board.Operate, operation(http.MethodPost, "/archive/prune", "pruneArchive", "Delete the oldest archived tickets, on every host"), r.prune)
}

type archiveInput struct {
	Selection
	After string `query:"after" doc:"The next of the page before."`
	Limit int    `query:"limit" minimum:"1" maximum:"10000" default:"200"`
}

func (s *Server) listArchive(ctx context.Context, g cluster.Grant, in *archiveInput) (*reply[wire.Page], error) {
	f, err := s.filter(ctx, g.Actor, in.Selection)
	if err != nil {
		return nil, err
	}
	number, below := math.MaxInt, board.Key(0)
	if _, err := fmt.Sscanf(in.After, "%d.%d", &number, &below); err != nil && in.After != "" {
		return nil, invalid("after", "is not the next of a page", "muster archive list")
	}
	page, now, last := wire.Page{Tickets: []wire.Ticket{}}, s.survey(), ""
	for _, v := range slices.Backward(s.Store.Volumes()) {
		if v.Number > number || v.Number == number && below == 0 {
			continue
		}
		lines, err := s.Store.Shelf.Lines(v)
		if err != nil && s.Archivist.Fetch(ctx) == nil {
			lines, err = s.Store.Shelf.Lines(v)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil && len(page.Tickets) > 0 {
			page.Next = last
			return ok(page), nil
		} else if err != nil {
			return nil, board.AsError(err).Try(fmt.Sprintf("start a worker that has it; or to pass over it, muster archive list --after %d.0", v.Number))
		}
		for _, key := range slices.Backward(slices.Sorted(maps.Keys(lines))) {
			if v.Number == number && key >= below || !f.sieve.Passes(lines[key]) {
				continue
			}
			t := s.archived(v, key, lines[key])
			if t == nil || !f.passes(t) {
				continue
			} else if len(page.Tickets) == in.Limit {
				page.Next = last
				return ok(page), nil
			}
			page.Tickets, last = append(page.Tickets, presentTicket(t, now)), fmt.Sprintf("%d.%d", v.Number, uint64(key))
			page.Tickets[len(page.Tickets)-1].Archived = true
		}
	}
	return ok(page), nil
}

// archived decodes a volume's line, unless the ticket's home is elsewhere by now.
func (s *Server) archived(v *ledger.Volume, key board.Key, line []byte) *board.Ticket {
	var entry struct{ Ticket *board.Ticket }
	if where, home := s.Store.Where(key); where == store.InArchive && home.Number == v.Number {
		_ = json.Unmarshal(line, &entry) // the volume's sum has been checked
	}
	return entry.Ticket
}

func cutoff(r wire.ArchiveRequest, fallback time.Duration) (time.Time, error) {
	if d, err := config.ParseDuration(r.OlderThan); err == nil && d == 0 {
		return time.Now(), nil
	}
	age, err := duration("older_than", r.OlderThan, fallback)
	return time.Now().Add(-age), err
}

func (s *Server) sweep(ctx context.Context, _ cluster.Grant, in *struct{ Body wire.ArchiveRequest }) (*reply[wire.Tidied], error) {
	before, err := cutoff(in.Body, s.Settings.ArchiveAfter)
	if s.Store.CatchUp(ctx); err != nil {
		return nil, err
	}
	var volumes []*ledger.Volume
	if in.Body.DryRun {
		volumes = []*ledger.Volume{{}}
		s.Archivist.Eligible(before, func(t *board.Ticket) bool { volumes[0].Add(t.Key); return true })
	} else if volumes, err = s.Archivist.Sweep(ctx, before); err != nil {
		return nil, err
	}
	out := presentTidied(volumes, in.Body.DryRun)
	if in.Body.DryRun {
		out.Volumes = 0
	}
	return ok(out), nil
}

func (s *Server) prune(ctx context.Context, g cluster.Grant, in *struct{ Body wire.ArchiveRequest }) (*reply[wire.Tidied], error) {
	before, err := cutoff(in.Body, s.Archivist.Retention().For)
	s.Store.CatchUp(ctx)
	due := s.Archivist.Fates(archive.Due(s.Store.Volumes(), before, math.MaxInt64))
	if err == nil && !in.Body.DryRun {
		err = s.Archivist.Prune(ctx, g.Actor, due)
	}
	var deleted []*ledger.Volume
	for _, f := range due {
		deleted = append(deleted, f.Deleted)
	}
	return ok(presentTidied(deleted, in.Body.DryRun)), err
}

func presentArchive(volumes []*ledger.Volume) (out wire.Archive) {
	for _, v := range volumes {
		out.Tickets, out.Volumes, out.Bytes = out.Tickets+v.Count(), out.Volumes+1, out.Bytes+v.Size
	}
	return out
}

func presentTidied(volumes []*ledger.Volume, dryRun bool) wire.Tidied {
	out := wire.Tidied{Archive: presentArchive(volumes), Keys: []string{}, DryRun: dryRun}
	for _, v := range volumes {
		for _, span := range v.Spans[:min(len(v.Spans), maxListed-len(out.Keys))] {
			out.Keys = append(out.Keys, strings.Join(slices.Compact(board.Names(span[:])), ".."))
		}
	}
	return out
}

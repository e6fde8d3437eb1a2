package api

import (
	"context"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/tickets"
)

type listInput struct {
	Selection
	All   bool   `query:"all" doc:"Include the finished tickets that have not gone to the archive."`
	After string `query:"after" doc:"Start after this key."`
	Limit int    `query:"limit" minimum:"1" maximum:"10000" default:"200"`
}

func (s *Server) list(ctx context.Context, g cluster.Grant, in *listInput) (*reply[wire.Page], error) {
	f, err := s.filter(ctx, g.Actor, in.Selection)
	var after board.Key
	if err == nil && in.After != "" {
		after, err = board.ParseKey(in.After)
	}
	if err != nil {
		return nil, err
	}
	finishedToo := !in.Ready && !in.Stale && (len(f.statuses) == 0 && in.All || slices.ContainsFunc(f.statuses, board.Status.Finished))
	page, now := wire.Page{Tickets: []wire.Ticket{}}, s.survey()
	for t := range s.matches(f, finishedToo, after) {
		if len(page.Tickets) == in.Limit {
			page.Next = page.Tickets[in.Limit-1].Key
			break
		}
		page.Tickets = append(page.Tickets, presentTicket(t, now))
	}
	return ok(page), nil
}

func (s *Server) export(ctx context.Context, g cluster.Grant, in *Selection) (*huma.StreamResponse, error) {
	s.Store.CatchUp(ctx)
	f, err := s.filter(ctx, g.Actor, *in)
	if err != nil {
		return nil, err
	} else if slices.ContainsFunc(f.statuses, board.Status.Finished) {
		return nil, invalid("status", "only open tickets can be filed again", "muster ls --all --json")
	}
	rows := tickets.Export(s.matches(f, false, 0), s.Store)
	if i := slices.IndexFunc(rows, func(row tickets.Exported) bool { return len(row.Env) > 0 }); i >= 0 && g.Actor != board.Operator {
		return nil, board.Errorf(board.Forbidden, "%s has an environment, whose values only the operator may export", rows[i].Key).Try("ask the operator, or select other tickets")
	}
	return stream(func(out lines[tickets.Exported]) (err error) {
		for i := 0; i < len(rows) && err == nil; i++ {
			err = out.send(rows[i])
		}
		return err
	}), nil
}

package api

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/tickets/importfile"
)

// stopWait is how long cancel and retry wait for a run to die. It covers a takeover.
const stopWait = 20 * time.Second

// TicketPath is the part of a request that names a ticket.
type TicketPath struct {
	Key string `path:"key" example:"T-12"`
}

func (r router) ticketRoutes() {
	add := operation(http.MethodPost, "/tickets", "addTicket", "File a ticket")
	add.DefaultStatus, add.Description = http.StatusCreated, "The status is 200 if the idempotency key had filed the ticket already."
	route(r, board.File, add, r.add)
	upload := operation(http.MethodPost, "/imports", "importTickets", "File every ticket in a JSON Lines or CSV file, or none")
	upload.MaxBodyBytes, upload.BodyReadTimeout = importfile.MaxBytes, 10*time.Minute
	route(r, board.File, upload, r.importFile)
	r.api.OpenAPI().Paths[upload.Path].Post.RequestBody.Required = false // the parser words an empty file better
	route(r, board.Read, operation(http.MethodGet, "/tickets", "listTickets", "List tickets in order of key"), r.list)
	route(r, board.Read, operation(http.MethodGet, "/tickets/{key}", "showTicket", "Get a ticket with its history"), r.show)
	route(r, board.Read, operation(http.MethodGet, "/tickets/{key}/why", "explainTicket", "Say why a ticket is not moving"), r.why)
	route(r, board.Read, operation(http.MethodPost, "/wait", "waitForTickets", "Wait until tickets are done or can go no further"), r.wait)
	route(r, board.Steer, operation(http.MethodPost, "/tickets/{key}/cancel", "cancelTicket", "Cancel a ticket, stopping its run"),
		func(ctx context.Context, g cluster.Grant, in *TicketPath) (*reply[wire.Ticket], error) {
			return r.steer(ctx, g, in.Key, r.Tickets.Cancel)
		})
	route(r, board.Steer, operation(http.MethodPost, "/tickets/{key}/retry", "retryTicket", "Queue a ticket again with a fresh allowance"),
		func(ctx context.Context, g cluster.Grant, in *TicketPath) (*reply[wire.Ticket], error) {
			return r.steer(ctx, g, in.Key, r.Tickets.Retry)
		})
}

func (s *Server) find(ctx context.Context, text string) (*board.Ticket, error) {
	key, err := board.ParseKey(text)
	if err != nil {
		return nil, err
	}
	return s.Tickets.Find(ctx, key)
}

func (s *Server) add(ctx context.Context, g cluster.Grant, in *struct{ Body board.Draft }) (*reply[wire.Ticket], error) {
	t, fresh, err := s.Tickets.Add(ctx, g.Actor, in.Body)
	if err != nil {
		return nil, err
	}
	out := ok(presentTicket(t, s.survey()))
	if fresh {
		out.Status = http.StatusCreated
	}
	return out, nil
}

type importInput struct {
	RawBody []byte `contentType:"text/plain"`
}

func (s *Server) importFile(ctx context.Context, g cluster.Grant, in *importInput) (*reply[wire.Imported], error) {
	file, err := importfile.Parse(in.RawBody)
	if err != nil {
		return nil, err
	}
	done, err := s.Tickets.Import(ctx, g.Actor, file)
	out := wire.Imported{Imported: done.Count, Skipped: done.Skipped, WithoutCommand: done.Idle, IgnoredLines: file.Preamble}
	if done.Count > 0 {
		out.First, out.Last = done.First.String(), (done.First + board.Key(done.Count-1)).String()
	}
	return ok(out), err
}

type listInput struct {
	All    bool     `query:"all" doc:"Include finished tickets."`
	Status []string `query:"status" doc:"Only these statuses."`
	After  string   `query:"after" doc:"Start after this key."`
	Limit  int      `query:"limit" default:"200" minimum:"1" maximum:"5000"`
}

func (s *Server) list(_ context.Context, _ cluster.Grant, in *listInput) (*reply[wire.Page], error) {
	wanted, err := parseStatuses(in.Status)
	var after board.Key
	if err == nil && in.After != "" {
		after, err = board.ParseKey(in.After)
	}
	if err != nil {
		return nil, err
	}
	tickets := s.Store.OpenTickets(after)
	if len(wanted) == 0 && in.All || slices.ContainsFunc(wanted, board.Status.Finished) {
		tickets = s.Store.AllTickets(after)
	}
	page, now := wire.Page{Tickets: []wire.Ticket{}}, s.survey()
	for t := range tickets {
		if len(wanted) > 0 && !slices.Contains(wanted, t.Status) {
			continue
		}
		if len(page.Tickets) == in.Limit {
			page.Next = page.Tickets[in.Limit-1].Key
			break
		}
		page.Tickets = append(page.Tickets, presentTicket(t, now))
	}
	return ok(page), nil
}

func parseStatuses(texts []string) (statuses []board.Status, err error) {
	for _, text := range texts {
		status := board.Status(strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(strings.TrimSpace(text))))
		if !slices.Contains(board.Statuses, status) {
			return nil, invalid("status", fmt.Sprintf("%.40q is not a status", text), "muster ls --status "+string(config.Nearest(text, board.Statuses)))
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

func (s *Server) show(ctx context.Context, _ cluster.Grant, in *TicketPath) (*reply[wire.Ticket], error) {
	t, err := s.find(ctx, in.Key)
	if err != nil {
		return nil, err
	}
	out := presentTicket(t, s.survey())
	_, err = s.eachEvent(0, t.Key, func(e wire.Event) error {
		out.History = append(out.History, e)
		return nil
	})
	return ok(out), err
}

func (s *Server) why(ctx context.Context, _ cluster.Grant, in *TicketPath) (*reply[wire.Why], error) {
	t, err := s.find(ctx, in.Key)
	if err != nil {
		return nil, err
	}
	now := s.survey()
	wait := now.Why(t)
	return ok(wire.Why{
		Status: t.Status, Host: orNull(t.Fence.Host), Waiting: orNull(wait.Reason), Hint: orNull(wait.Hint),
		Owner: presentOwner(t.Demand(), t.Fence.Host, now),
	}), nil
}

// steer asks for a change, and if that must stop a run, gives it a while to die.
func (s *Server) steer(ctx context.Context, g cluster.Grant, text string, ask func(context.Context, board.Actor, board.Key) error) (*reply[wire.Ticket], error) {
	key, err := board.ParseKey(text)
	if err == nil {
		err = ask(ctx, g.Actor, key)
	}
	if err != nil {
		return nil, err
	}
	s.await(ctx, stopWait, func() bool {
		t := s.Store.OpenTicket(key)
		return t == nil || !t.Stop.Asked()
	})
	t, err := s.Store.Ticket(key)
	if err != nil {
		return nil, err
	}
	return ok(presentTicket(t, s.survey())), nil
}

// await waits, up to a limit, until the replica shows something.
func (s *Server) await(ctx context.Context, limit time.Duration, shows func() bool) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_ = s.Store.Await(ctx, shows) // the caller looks again
}

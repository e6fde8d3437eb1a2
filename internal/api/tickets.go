package api

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/tickets/importfile"
	"muster/store"
)

// TicketPath is the part of a request that names a ticket.
type TicketPath struct {
	Key string `path:"key" example:"T-12"`
}

func (r router) ticketRoutes() {
	add := tool("add", operation(http.MethodPost, "/tickets", "addTicket", "File a ticket"))
	add.DefaultStatus, add.Description = http.StatusCreated, "The status is 200 if the idempotency key had filed the ticket already."
	route(r, board.File, add, r.add)
	upload := operation(http.MethodPost, "/imports", "importTickets", "File every ticket in a JSON Lines or CSV file, or none")
	route(r, board.File, upload, r.importFile)
	r.api.OpenAPI().Paths[upload.Path].Post.RequestBody = &huma.RequestBody{ // not required, since the parser words an empty file better
		Content: map[string]*huma.MediaType{"text/plain": {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}},
	}
	get := func(name, path, id, summary string) huma.Operation {
		return tool(name, operation(http.MethodGet, path, id, summary))
	}
	route(r, board.Read, get("list", "/tickets", "listTickets", "List or search tickets, in order of key"), r.list)
	route(r, board.Read, get("show", "/tickets/{key}", "showTicket", "Get a ticket with its baseline, reports, comments and history"), r.show)
	route(r, board.Read, get("why", "/tickets/{key}/why", "explainTicket", "Say why a ticket is not moving"), r.why)
	route(r, board.Read, get("report", "/tickets/{key}/template", "getTemplate", "Get a report to fill in for a ticket"), r.template)
	route(r, board.Read, operation(http.MethodGet, "/tickets/{key}/diff", "getDiff", "Get what a project's ticket has pushed"), r.diff)
	view(r, board.Read, get("inbox", "/inbox", "listNeeds", "List what needs a person, the most pressing first"), r.inbox)
	view(r, board.Read, get("plan", "/plan", "getPlan", "List what the workflow pass would do now, and do none of it"), r.plan)
	route(r, board.Read, tool("wait", operation(http.MethodPost, "/wait", "waitForTickets", "Wait until tickets are done or can go no further")), r.wait)
}

func (s *Server) find(ctx context.Context, text string) (*board.Ticket, error) {
	key, err := board.ParseKey(text)
	if err != nil {
		return nil, err
	}
	if _, v := s.Store.Where(key); v != nil && s.Store.Shelf.Lacks(v) {
		_ = s.Archivist.Fetch(ctx) // or else the next line says so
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

// importInput leaves the body to its handler. huma's buffer, which doubles, would take four times the file's size.
type importInput struct{ body io.Reader }

func (in *importInput) Resolve(ctx huma.Context) []error {
	_ = ctx.SetReadDeadline(time.Now().Add(10 * time.Minute))
	in.body = ctx.BodyReader()
	return nil
}

func (s *Server) importFile(ctx context.Context, g cluster.Grant, in *importInput) (*reply[wire.Imported], error) {
	file, err := importfile.Read(in.body)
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

func (s *Server) show(ctx context.Context, g cluster.Grant, in *TicketPath) (*reply[wire.Ticket], error) {
	t, err := s.find(ctx, in.Key)
	if err != nil {
		return nil, err
	}
	out := presentTicket(t, s.survey())
	where, _ := s.Store.Where(t.Key)
	out.Reports, out.Waivers, out.Archived = nil, nil, where == store.InArchive
	out.Offers = s.offers(g, t)
	_, err = s.Store.EachEvent(0, t.Key, func(e store.Event) error {
		out.History = append(out.History, presentEvent(e, t.Key))
		if e.Delivery != nil && e.Delivery.Round < t.Round {
			addDelivery(&out, e.Delivery)
		}
		return nil
	})
	addDelivery(&out, t.Delivery)
	if t.Progress != nil {
		out.Documents = t.Progress.Documents
	}
	for _, key := range t.Children {
		if child := s.Store.Lookup(key); child != nil {
			out.Children = append(out.Children, wire.Child{Key: key.String(), Status: child.Status, Title: child.Title})
		}
	}
	for other := range s.Store.OpenTickets(0) {
		if slices.Contains(other.After, t.Key) {
			out.Blocks = append(out.Blocks, other.Key.String())
		}
	}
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
		Automatic: t.Automatic(),
		Status:    t.Status, Host: orNull(t.Fence.Host), Waiting: orNull(wait.Reason), Hint: orNull(wait.Hint),
		Owner: presentOwner(t.Demand(), t.Fence.Host, now),
	}), nil
}

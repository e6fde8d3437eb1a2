package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"muster/cluster"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/tickets"
	"muster/ownership"
)

// stopWait is how long a move waits for a run to die. It covers a takeover.
const stopWait = 20 * time.Second

const comment = "commentOnTicket"

// workRoutes are the changes to one ticket. Who may make each is for the board's guards to say.
func (r router) workRoutes() {
	post := func(verb, id, summary string) huma.Operation {
		return tool(verb, operation(http.MethodPost, "/tickets/{key}/"+verb, id, summary))
	}
	change(r, tool("edit", operation(http.MethodPatch, "/tickets/{key}", "editTicket", "Change a ticket's fields, baseline or relations")),
		func(e *board.Edit, key board.Key, in wire.EditRequest) error { return e.Amend(key, in.Patch) })
	change(r, post("claim", "claimTicket", "Take a ticket in todo, to work on it"),
		func(e *board.Edit, key board.Key, in wire.ClaimRequest) error { return e.Claim(key, in.Steal) })
	change(r, post("heartbeat", "beatTicket", "Say that you are still working on a ticket that you hold"),
		func(e *board.Edit, key board.Key, _ wire.Conditions) error { return e.Beat(key) })
	change(r, post("comment", comment, "Add a comment. A person's answers a ticket that is awaiting"),
		func(e *board.Edit, key board.Key, in wire.CommentRequest) error {
			return e.Comment(key, board.CommentKind(in.Kind), in.Text)
		})
	change(r, post("move", "moveTicket", "Move a ticket to a status: release it, block it, or ask a person a question"),
		func(e *board.Edit, key board.Key, in wire.MoveRequest) error {
			return e.Move(key, board.Move{To: board.Status(in.Status), Reason: in.Reason, Code: in.Code, Waive: in.NoReport, Steal: in.Steal})
		})
	change(r, post("deliver", "deliverTicket", "Hand in a ticket that you hold, with this round's report or verdict"),
		func(e *board.Edit, key board.Key, in wire.DeliverRequest) error {
			return e.Move(key, board.Move{To: cmp.Or(board.Status(in.To), board.InReview), Report: &in.Report})
		})
	change(r, post("approve", "approveTicket", "Accept delivered work, or as a person give a review's APPROVE"),
		func(e *board.Edit, key board.Key, in wire.ReasonRequest) error { return e.Approve(key, in.Reason) })
	change(r, post("reject", "rejectTicket", "Give a review's REJECT, or as a person send delivered work back"),
		func(e *board.Edit, key board.Key, in wire.ReasonRequest) error { return e.Reject(key, in.Reason) })
	change(r, post("cancel", "cancelTicket", "Cancel a ticket, stopping its run"),
		func(e *board.Edit, key board.Key, in wire.ReasonRequest) error { return e.Cancel(key, in.Reason) })
	changeAs(r, board.Decide, post("answer", "answerTicket", "Answer a ticket's question, and queue it again"),
		func(e *board.Edit, key board.Key, in wire.AnswerRequest) error { return e.Answer(key, in.Text) })
	changeAs(r, board.Decide, post("retry", "retryTicket", "Queue a ticket again with a fresh allowance"),
		func(e *board.Edit, key board.Key, _ wire.Conditions) error { return e.Retry(key) })
}

type changeInput[Body wire.Change] struct {
	TicketPath
	Body *Body
}

func change[Body wire.Change](r router, op huma.Operation, rule func(*board.Edit, board.Key, Body) error) {
	changeAs(r, board.Work, op, rule)
}

func changeAs[Body wire.Change](r router, right board.Right, op huma.Operation, rule func(*board.Edit, board.Key, Body) error) {
	route(r, right, op, func(ctx context.Context, g cluster.Grant, in *changeInput[Body]) (*reply[wire.Ticket], error) {
		key, err := board.ParseKey(in.Key)
		if err != nil {
			return nil, err
		}
		body := *cmp.Or(in.Body, new(Body))
		by := tickets.Caller{
			Actor: g.Actor, Ticket: g.Ticket, Fence: g.Fence, Visits: op.OperationID == comment,
			Generation: ownership.Generation(body.Given().Generation), Version: board.Version(body.Given().Version),
		}
		t, err := r.Tickets.Do(ctx, by, key, func(e *board.Edit, key board.Key) error { return rule(e, key, body) })
		if err != nil {
			return nil, err
		}
		if t.Stop != nil && t.Stop.By == g.Actor && !g.Actor.Run() {
			asked := t.Stop.To
			r.await(ctx, stopWait, func() bool {
				t = cmp.Or(r.Store.Lookup(key), t)
				return t.Stop == nil
			})
			if t.Status == board.Done && asked != board.Done {
				return nil, board.Errorf(board.InvalidTransition, "it is too late: %s finished first, and is done", key).Try("muster show " + key.String())
			}
		}
		return ok(presentTicket(t, r.survey())), nil
	})
}

// await waits, up to a limit, until the replica shows something.
func (s *Server) await(ctx context.Context, limit time.Duration, shows func() bool) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_ = s.Store.Await(ctx, shows) // the caller looks again
}

func (s *Server) template(ctx context.Context, _ cluster.Grant, in *TicketPath) (*reply[wire.Template], error) {
	t, err := s.find(ctx, in.Key)
	if err != nil {
		return nil, err
	}
	out := wire.Template{Acceptance: []wire.TemplateAnswer{}, Evidence: []wire.TemplateAnchor{{Kind: "command"}}}
	if t.Audit != nil {
		out.Conclusion = "VERDICT: "
	}
	for i, item := range t.Accept {
		out.Acceptance = append(out.Acceptance, wire.TemplateAnswer{Item: i + 1, Text: item, Evidence: []int{1}})
	}
	return ok(out), nil
}

package wire

import (
	"time"

	"muster/internal/board"
	"muster/internal/board/project"
)

// Ticket is a piece of work. A field that does not apply is null.
type Ticket struct {
	Key           string       `json:"key"`
	Title         string       `json:"title"`
	Status        board.Status `json:"status" enum:"backlog,todo,in_progress,awaiting,in_review,blocked,done,canceled"`
	Kind          string       `json:"kind"`
	Role          string       `json:"role"`
	Mode          string       `json:"mode"`
	Round         int          `json:"round"`
	Priority      string       `json:"priority"`
	Assignee      *string      `json:"assignee"`
	Holder        *string      `json:"holder" doc:"The actor with the claim."`
	Host          *string      `json:"host" doc:"Where it is running."`
	Generation    int          `json:"generation"`
	Attempts      int          `json:"attempts" doc:"Failed attempts since it was filed or retried."`
	Takeovers     int          `json:"takeovers"`
	ReviewOf      *string      `json:"review_of"`
	BlockedReason *string      `json:"blocked_reason"`
	Waiting       *string      `json:"waiting" doc:"Why it is not moving."`
	Hint          string       `json:"hint,omitempty" doc:"What would move it."`
	Stall         board.Stall  `json:"stall,omitempty" enum:"person,machine,unknown" doc:"Whose turn it is, if it has stopped."`
	Archived      bool         `json:"archived,omitempty" doc:"It has left the ledger. A change brings it back."`

	ID      string    `json:"id"`
	Version int       `json:"version" doc:"It grows with each change."`
	Author  string    `json:"author"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
	Run     string    `json:"run,omitempty"`
	Body    string    `json:"body,omitempty"`
	Accept  []string  `json:"accept,omitempty"`
	Needs   []string  `json:"needs,omitempty"`
	After   []string  `json:"after,omitempty"`
	Timeout string    `json:"timeout"`
	Dir     string    `json:"dir,omitempty"`
	Env     []string  `json:"env,omitempty" doc:"The names of its variables. Their values are never shown."`

	Review      string      `json:"review,omitempty" doc:"The reviewer's command."`
	Reviewer    string      `json:"reviewer,omitempty"`
	ReviewKey   string      `json:"review_key,omitempty" doc:"Its latest review."`
	ReviewRound int         `json:"review_round,omitempty" doc:"On a review: the round that it audits."`
	Returns     int         `json:"returns,omitempty" doc:"How often it has been sent back. The third time holds it."`
	Findings    string      `json:"findings,omitempty" doc:"Why it last came back."`
	Asks        []board.Ask `json:"asks,omitempty" doc:"Comments that wait for a response."`
	Answer      string      `json:"answer,omitempty" doc:"A person's latest answer."`
	Heartbeat   time.Time   `json:"heartbeat,omitzero"`

	Project   string             `json:"project,omitempty"`
	Phase     string             `json:"phase,omitempty" doc:"Of its project's pipeline."`
	Branch    string             `json:"branch,omitempty"`
	Landed    string             `json:"landed,omitempty" doc:"The commit of the base that has its work."`
	Origin    *board.Origin      `json:"issue,omitempty" doc:"The issue that it was filed for."`
	Pull      *board.Pull        `json:"pull_request,omitempty"`
	Usage     board.Usage        `json:"usage,omitzero" doc:"Of its agents, and those of its reviews."`
	Documents []project.Document `json:"documents,omitempty" doc:"Of its phases. Only where one ticket is asked for."`

	Parent   string   `json:"parent,omitempty"`
	Related  []string `json:"related,omitempty"`
	Children []Child  `json:"children,omitempty" doc:"Only where one ticket is asked for."`
	Blocks   []string `json:"blocks,omitempty" doc:"The open tickets that come after it. Only where one ticket is asked for."`

	Runs    []board.Run       `json:"runs,omitempty" doc:"Its latest runs, oldest first."`
	Reports []*board.Delivery `json:"reports,omitempty" doc:"This round's, and where one ticket is asked for the earlier ones too."`
	Waivers []*board.Delivery `json:"report_waivers,omitempty"`
	Offers  []board.Offer     `json:"offers,omitempty" doc:"What the caller could do to it, if that is a person. Only where one ticket is asked for."`
	History []Event           `json:"history,omitempty" doc:"Only where one ticket is asked for."`
}

// Child is one ticket of an epic.
type Child struct {
	Key    string       `json:"key"`
	Status board.Status `json:"status"`
	Title  string       `json:"title"`
}

// Page is part of a list of tickets.
type Page struct {
	Tickets []Ticket `json:"tickets"`
	Next    string   `json:"next,omitempty" doc:"Pass it as after, for the next page."`
}

// Why explains where a ticket stands.
type Why struct {
	Status    board.Status `json:"status"`
	Host      *string      `json:"host"`
	Waiting   *string      `json:"waiting"`
	Hint      *string      `json:"hint"`
	Automatic bool         `json:"automatic" doc:"The fleet runs it, so the ranking says where."`
	Owner
}

// Imported says what an import did.
type Imported struct {
	Imported       int    `json:"imported"`
	Skipped        int    `json:"skipped" doc:"Rows whose idempotency keys had filed tickets before."`
	WithoutCommand int    `json:"without_command" doc:"Imported tickets that wait for someone to claim them."`
	IgnoredLines   int    `json:"ignored_lines" doc:"Lines of text above a CSV header."`
	First          string `json:"first,omitempty"`
	Last           string `json:"last,omitempty"`
}

// WaitRequest names the tickets to wait for.
type WaitRequest struct {
	Keys    []string `json:"keys,omitempty" maxItems:"100000"`
	All     bool     `json:"all,omitempty" doc:"Every open ticket, and any filed meanwhile."`
	Timeout string   `json:"timeout,omitempty" doc:"Such as 10m. By default there is none."`
}

// The ways that a wait ends.
const (
	WaitDone     = "done"
	WaitStopped  = "stopped"
	WaitTimedOut = "timeout"
)

// Waited is how a wait ended.
type Waited struct {
	Result  string   `json:"result" enum:"done,stopped,timeout"`
	Done    int      `json:"done"`
	NotDone int      `json:"not_done"`
	Tickets []Ticket `json:"tickets" doc:"The first 100 that are not done."`
}

// Event is one line of the fleet's history.
type Event struct {
	Revision   int64     `json:"revision" doc:"The commit that it came with. It is the same on every host."`
	Cursor     string    `json:"cursor" doc:"Pass it as after, to go on from this event on any host."`
	Time       time.Time `json:"time"`
	Name       string    `json:"name"`
	Actor      string    `json:"actor"`
	Ticket     string    `json:"ticket,omitempty"`
	Host       string    `json:"host,omitempty"`
	Generation int       `json:"generation,omitempty"`
	Message    string    `json:"message"`
	Comment    string    `json:"comment,omitempty" doc:"Its kind, where the message is a comment."`
	Code       string    `json:"code,omitempty" doc:"Of a question, a block, an action of the workflow or an alert."`
}

// Output is a piece of a run's log, or a note from Muster about that run.
type Output struct {
	Generation int    `json:"generation"`
	Host       string `json:"host"`
	Text       string `json:"text,omitempty"`
	Data       []byte `json:"data,omitempty" doc:"In place of text, for a piece that is not UTF-8."`
	Note       string `json:"note,omitempty"`
}

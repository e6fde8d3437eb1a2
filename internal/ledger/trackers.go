package ledger

import (
	"time"

	"muster/internal/board"
	"muster/ownership"
)

// Connection joins some issues of a tracker, and on GitHub the pull requests, to a project.
type Connection struct {
	Name    string `json:"name"`
	Tracker string `json:"tracker" enum:"github,linear"`
	API     string `json:"api"`
	Project string `json:"project"`

	Repo  string `json:"repo,omitempty" doc:"On GitHub: OWNER/NAME."`
	Label string `json:"label,omitempty" doc:"On GitHub, with none, no issue is selected."`
	Team  string `json:"team,omitempty"`
	Scope string `json:"linear_project,omitempty"`

	Secret        string        `json:"secret" doc:"The name of the secret that holds its token."`
	WebhookSecret string        `json:"webhook_secret,omitempty" doc:"The same, for the key that signs its webhooks."`
	Every         time.Duration `json:"every" doc:"How often it is polled, in nanoseconds."`
}

// TakesIssues is false for a connection that is only for pull requests.
func (c Connection) TakesIssues() bool { return c.Label+c.Team+c.Scope != "" }

// Poller is the fence of a connection: the one host that reads and writes its tracker.
type Poller struct {
	Host       string               `json:"host"`
	Generation ownership.Generation `json:"generation"`
	Trouble    string               `json:"trouble,omitempty"`
	Since      time.Time            `json:"since,omitzero"` // of the trouble
}

// Stage is where an issue stands, in words that every tracker has.
type Stage string

// State is one of a tracker's own statuses.
type State struct {
	ID    string `json:"id,omitempty"`
	Stage Stage  `json:"stage,omitempty"`
}

// Link is what has been read from an issue or a pull request, and what has been written there. With the ticket's
// events after Told it is the outbox: whatever differs has yet to be sent, by whichever host polls.
type Link struct {
	Connection string    `json:"connection"`
	Ticket     board.Key `json:"ticket"`
	Pull       bool      `json:"pull,omitempty"`
	Settled    bool      `json:"settled,omitempty"` // its ticket has finished, and all is sent

	Updated    time.Time `json:"updated,omitzero"`
	State      State     `json:"state,omitzero"`
	Selection  string    `json:"selection,omitempty"`  // a digest of the connection's, by which
	Unselected bool      `json:"unselected,omitempty"` // it is no longer selected
	Dropped    bool      `json:"dropped,omitempty"`    // and a person did that, so its state is theirs
	Moves      [2]string `json:"moves,omitzero"`       // the last two that were seen, since a tracker's times are too coarse to order them
	Title      string    `json:"title,omitempty"`      // this and the next three are digests
	Body       string    `json:"body,omitempty"`
	Accept     []string  `json:"accept,omitempty"`
	Heard      []string  `json:"heard,omitempty"` // comments, or threads
	Priority   string    `json:"priority,omitempty"`
	Parent     board.Key `json:"parent,omitempty"`
	Held       bool      `json:"held,omitempty"` // its ticket is in the backlog only for its blockers

	Shown Shown    `json:"shown,omitzero"`
	Told  Revision `json:"told,omitempty"`
	// These are recorded before they are written, so that an echo is known even if the answer is lost.
	NextState string `json:"next_state,omitempty"`
	NextLabel string `json:"next_label,omitempty"`

	Ready    time.Time `json:"ready,omitzero"` // when the pull request was marked so
	ReadyFor string    `json:"ready_for,omitempty"`
}

// Shown is how an issue shows its ticket.
type Shown struct {
	Stage    Stage  `json:"stage,omitempty"`
	Label    string `json:"label,omitempty"`
	Progress string `json:"progress,omitempty"` // a digest
	Comment  string `json:"comment,omitempty"`  // the id of the comment that has it
}

// The kinds of key for trackers.
const (
	ConnectionKind = "connection"
	PollerKind     = "poller"
	LinkKind       = "link"
)

// ConnectionKey is the key of a connection.
func ConnectionKey(name string) Key[Connection] { return Key[Connection](ConnectionKind + "/" + name) }

// PollerKey is the key of a connection's poller.
func PollerKey(name string) Key[Poller] { return Key[Poller](PollerKind + "/" + name) }

// LinkKey is the key of an issue or a pull request. It is the same for every connection, so an issue has one ticket.
func LinkKey(id string) Key[Link] { return Key[Link](LinkKind + "/" + id) }

// Package tracker keeps tickets in step with Linear and GitHub: issues come in, and stages, comments and pull requests go out.
//
// One host polls for each connection, behind a fence. What it reads is applied as the person who did it, if they
// have write access. What it writes is whatever differs from each [ledger.Link], so any host can take over at any point.
// The adapters under this package only translate.
package tracker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"time"

	"muster/internal/ledger"
)

// The stages.
const (
	Backlog  ledger.Stage = "backlog"
	Todo     ledger.Stage = "todo"
	Started  ledger.Stage = "started"
	InReview ledger.Stage = "review"
	Done     ledger.Stage = "done"
	Canceled ledger.Stage = "canceled"
)

// Person is whoever did something. The zero Person is nobody known.
type Person struct {
	Name    string
	Trusted bool // a person, with write access
}

// Issue is one issue, read whole.
type Issue struct {
	ID, Ref, URL string
	Gone         bool // the tracker has said for certain that it is deleted. Only ID is set
	Updated      time.Time

	Selected bool
	State    ledger.State
	Move     string // names the last change to either of those
	Mover    Person
	Moved    time.Time

	Title, Body       string
	Titler, Describer Person // who last wrote each
	Written           time.Time
	Priority          string
	Labels            []string

	Parent   string
	Children []string  // the ids of its sub-issues
	Blockers []Blocker // which are open, sub-issues included
	Comments []Comment // the latest, oldest first

	Team string // which decides what states it can have

	Merged bool // its ticket's pull request is. An adapter leaves this out
}

// Blocker is an issue that must be closed first.
type Blocker struct{ ID, Ref string }

// Comment is a comment on an issue.
type Comment struct {
	ID, Text string
	By       Person
	At       time.Time
	Mark     string // set on Muster's own, from their cause
}

// Listing is one page of what has changed, or of what is selected.
type Listing struct {
	Rows []Row
	Next string    // "" after the last page
	At   time.Time // by the tracker's clock
}

// Row is an issue or a pull request in a listing.
type Row struct {
	ID       string
	Updated  time.Time
	Selected bool
}

// Tracker translates for one connection. A call that fails in part fails as a whole.
type Tracker interface {
	// Check makes sure that the token works, and that what the connection names is there.
	Check(ctx context.Context) error
	// List pages through all that has changed since a time, or with none through the open issues that are selected.
	List(ctx context.Context, since time.Time, page string) (Listing, error)
	// Fetch reads up to [FetchSize] issues. It leaves out one that it cannot see.
	Fetch(ctx context.Context, ids []string) ([]Issue, error)

	// StateFor returns the state that shows a stage, which may be the one that the issue has.
	StateFor(ctx context.Context, i Issue, stage ledger.Stage) (ledger.State, error)
	// SetState returns when the issue was updated.
	SetState(ctx context.Context, i Issue, state ledger.State) (time.Time, error)
	SetLabel(ctx context.Context, i Issue, label string, on bool) error
	// Say makes a comment with a mark, or with an id edits it, or with no text deletes it. It returns the id.
	Say(ctx context.Context, i Issue, c Comment) (string, error)
}

// FetchSize is how many issues are read at once.
const FetchSize = 100

// Forge is a tracker that has pull requests.
type Forge interface {
	// PullID is the id of a pull request in a listing.
	PullID(number int) string
	// Open returns the open pull request of a branch, having made a draft if there was none.
	Open(ctx context.Context, d Draft) (number int, url string, err error)
	// Pull reads a pull request, and with a commit also its reviews and that commit's checks.
	Pull(ctx context.Context, number int, commit string) (Pull, error)
	MarkReady(ctx context.Context, p Pull) error
	Resolve(ctx context.Context, t Thread) error
	Close(ctx context.Context, number int) error
	// Merge merges a pull request if its head is a commit, and returns what the base became.
	Merge(ctx context.Context, number int, commit string) (string, error)
}

// Draft asks for a pull request.
type Draft struct{ From, Branch, Base, Title, Body string }

// Pull is a pull request as it stands.
type Pull struct {
	ID, Head, Base string
	Draft, Closed  bool
	Merged         string // the commit of the base
	By             Person // who merged or closed it
	Mergeable      Mergeable

	Checks     int
	Pending    []string // their names
	Waiting    []string // those that a person must start
	Failing    []string // each with its details
	Threads    []Thread // that are not resolved, and were begun by someone who may
	Objections []Review
	Approvals  []Review // of the commit
}

// Mergeable is what a forge thinks of merging.
type Mergeable int

// Its answers.
const (
	Undecided Mergeable = iota
	Clean
	Conflicting
	Behind
	Protected
)

// Thread is a discussion of some lines.
type Thread struct {
	ID, Last string // Last is the id of its last comment
	Text     string
}

// Review is a person's last word on a pull request.
type Review struct {
	By   Person
	Text string
}

// Adapter is one kind of tracker.
type Adapter struct {
	API      string // of the service itself
	Variable string // from which muster connect takes a token
	// Gap is the least time between writes, and WritesPerHour the most of them.
	Gap           time.Duration
	WritesPerHour int

	Authorization func(token string) string
	// Read finds the quotas in an answer, and whether it is a failure, whatever its status.
	Read func(r *http.Response, body []byte) ([]Quota, *Fault)
	// Signed reports whether a webhook comes from someone who has the key.
	Signed func(header http.Header, body []byte, key string) bool
	// Settle fills in a connection's defaults, given the URL of its project's repository, and says what is wrong with it.
	// Its API is still empty, unless one was named.
	Settle func(c *ledger.Connection, repo string) error
	Open   func(c ledger.Connection, client *http.Client) (Tracker, error)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

// MarkSize is the length of a mark, in hexadecimal digits. It fits in a UUID.
const MarkSize = 22

func mark(ticketID, cause string) string {
	sum := sha256.Sum256([]byte(ticketID + "/" + cause))
	return hex.EncodeToString(sum[:MarkSize/2])
}

// Package trackers serves stand-ins for Linear and GitHub over loopback, on one model of issues.
//
// They hold each request to the service's published schema, where they are given it, and to its
// limits. They page, throttle, fail inside a 200 and lose answers. What they object to is in Violations.
package trackers

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// The people. The token is Ada's, so that Muster's writes look like a person's.
const (
	Ada      = "ada"
	Bob      = "bob" // who has write access too
	Stranger = "stranger"
	Bot      = "lint-bot"
)

// Issue is an issue, or on GitHub a pull request.
type Issue struct {
	Number             int
	Title, Body        string
	State              string // backlog, todo, started, review, done or canceled
	Labels             []string
	Priority           int // as Linear counts
	Author             string
	Project            string // on Linear
	Parent             *Issue
	BlockedBy          []*Issue
	Comments           []*Comment
	History            []Change
	Deleted, Forbidden bool
	Pull               *Pull

	created, updated time.Time
}

// Comment is a comment on an issue.
type Comment struct {
	ID, By, Text string
	Edits        int
	at           time.Time
}

// Change is one line of an issue's history.
type Change struct {
	By, State, Added, Removed string
	Edited                    bool
	at                        time.Time
}

// Server is one service. Its exported fields are guarded by Do.
type Server struct {
	URL        string
	Token      string
	Issues     []*Issue
	Violations []string
	Requests   int
	Used       map[string]float64 // of each quota
	Flaky      bool               // one request in five fails, in each way in turn
	Down       bool               // every read fails inside a 200
	Locked     bool               // every new comment is refused for good
	ReadOnly   bool               // the token may not write
	Stale      map[int]Issue      // old copies, which are served in place of issues

	mu       sync.Mutex
	server   *httptest.Server
	tick     time.Duration // of its clock
	luck     *rand.Rand
	failures int
	paused   time.Time
	nextID   int
}

func (s *Server) start(handler http.Handler, tick time.Duration) {
	s.Token, s.Used, s.Stale, s.tick, s.server = "first-token", map[string]float64{}, map[int]Issue{}, tick, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.Requests++
		handler.ServeHTTP(w, r)
	}))
	s.URL, s.luck = s.server.URL, rand.New(rand.NewPCG(1, 2))
}

// Close stops the server.
func (s *Server) Close() {
	s.server.CloseClientConnections()
	s.server.Close()
}

// Do looks at the service, or changes it, between requests.
func (s *Server) Do(use func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use()
}

func (s *Server) object(format string, args ...value) {
	s.Violations = append(s.Violations, fmt.Sprintf(format, args...))
}

func (s *Server) now() time.Time { return time.Now().UTC().Truncate(s.tick) }

// The ways to fail.
const (
	healthy = iota
	throttled
	failsInside
	losesAnswer
)

// mishap says how this request fails. A client that does not wait out a throttle is at fault.
func (s *Server) mishap() int {
	if time.Now().Before(s.paused.Add(-500 * time.Millisecond)) { // another host's may have been on its way
		return throttled
	} else if !s.Flaky || s.luck.IntN(5) != 0 {
		return healthy
	}
	s.failures++
	how := []int{losesAnswer, failsInside, losesAnswer, throttled}[s.failures%4]
	if how == throttled {
		s.paused = time.Now().Add(time.Second)
	}
	return how
}

// File adds an issue, with its labels as its author's doing.
func (s *Server) File(i Issue) *Issue {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.file(i)
}

func (s *Server) file(i Issue) *Issue {
	i.Number, i.created, i.updated = len(s.Issues)+1, s.now(), s.now()
	if i.State == "" {
		i.State = "todo"
	}
	for _, label := range i.Labels {
		i.History = append(i.History, Change{By: i.Author, Added: label, at: i.created})
	}
	s.Issues = append(s.Issues, &i)
	return &i
}

// Age makes every issue an hour older, as those are that a first sync finds.
func (s *Server) Age() {
	s.Do(func() {
		for _, i := range s.Issues {
			i.updated = i.updated.Add(-time.Hour)
		}
	})
}

// Change makes a change to an issue. With Edited, the body is its new one.
func (s *Server) Change(i *Issue, c Change, body ...string) {
	s.Do(func() {
		if s.change(i, c); c.Edited {
			i.Body = body[0]
		}
	})
}

func (s *Server) change(i *Issue, c Change) {
	c.at, i.updated = s.now(), s.now()
	i.Labels = slices.DeleteFunc(slices.Clone(i.Labels), func(label string) bool { return label == c.Removed || label == c.Added })
	if c.Added != "" {
		i.Labels = append(i.Labels, c.Added)
	} else if c.State != "" {
		i.State = c.State
	}
	i.History = append(slices.Clone(i.History), c)
}

// Say adds a comment.
func (s *Server) Say(i *Issue, by, text string) { s.Do(func() { s.say(i, "", by, text) }) }

func (s *Server) say(i *Issue, id, by, text string) *Comment {
	if s.nextID++; id == "" {
		id = fmt.Sprint(5_000_000_000 + s.nextID)
	}
	c := &Comment{ID: id, By: by, Text: text, at: s.now()}
	if i.Comments = append(slices.Clone(i.Comments), c); s.tick == time.Second { // on Linear it may not count as an update
		i.updated = s.now()
	}
	return c
}

func (s *Server) comment(id string) (*Issue, *Comment) {
	for _, i := range s.Issues {
		if at := slices.IndexFunc(i.Comments, func(c *Comment) bool { return c.ID == id }); at >= 0 {
			return i, i.Comments[at]
		}
	}
	return nil, nil
}

// served returns an issue as a read finds it.
func (s *Server) served(i *Issue) *Issue {
	if old, stale := s.Stale[i.Number]; stale {
		return &old
	}
	return i
}

func (s *Server) children(parent *Issue) []*Issue {
	return slices.DeleteFunc(slices.Clone(s.Issues), func(i *Issue) bool { return i.Parent == nil || i.Parent.Number != parent.Number })
}

func (i *Issue) closed() bool { return i.State == "done" || i.State == "canceled" }

package tracker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
)

// Bounds on comments: those that a new ticket starts with, and those that are remembered.
const (
	firstComments = 20
	maxHeard      = 300
)

// intake applies one reading of an issue to its link and its ticket. It does no I/O.
type intake struct {
	*board.Edit
	connection *ledger.Connection
	issue      Issue
	link       *ledger.Link
	parent     board.Key // the ticket of the issue's parent, if it has one
}

func (in intake) ticket() *board.Ticket { return in.Lookup(in.link.Ticket) }

// try takes a step for someone. If the board refuses it, the history and the issue say so, and the rest goes on.
func (in intake) try(by Person, what string, step func(board.Key) error) {
	if err := in.As(by.actor(), func() error { return step(in.link.Ticket) }); err != nil {
		in.Decline(in.link.Ticket, fmt.Sprintf("%s %s in %s, which could not be followed: %v", by, what, in.issue.Ref, err))
	}
}

// file makes the ticket of an issue that has none, if it is to have one.
func (in intake) file() error {
	i := in.issue
	t, _ := i.draft(in.connection.Project)
	if t == nil {
		return nil
	}
	t.Origin = new(i.origin(in.connection.Name))
	if err := in.As(i.Mover.actor(), func() error { return in.File(t) }); err != nil {
		return err
	}
	*in.link = ledger.Link{
		Connection: in.connection.Name, Ticket: t.Key, State: i.State, Held: t.Status == board.Backlog, Shown: ledger.Shown{Stage: Todo},
		Title: digest(i.Title), Body: digest(t.Body), Accept: digests(t.Accept), Priority: i.Priority,
	}
	if slices.Contains(i.Labels, Queued) {
		in.link.Shown.Label = Queued
	}
	for _, c := range i.Comments[:max(0, len(i.Comments)-firstComments)] {
		in.link.Heard = append(in.link.Heard, digest(c.ID))
	}
	in.Remark(t.Key, "it is for "+i.URL)
	return in.update()
}

func digests(texts []string) (all []string) {
	for _, text := range texts {
		all = append(all, digest(text))
	}
	return all
}

// update follows an issue that has a ticket.
func (in intake) update() error {
	i, link := in.issue, in.link
	if i.Gone {
		link.Unselected, link.Dropped = true, true
		if !in.ticket().Status.Finished() {
			return in.Cancel(link.Ticket, "its issue has been deleted, or moved away")
		}
		return nil
	}
	if selection := digest(fmt.Sprintf("%q", []string{in.connection.Label, in.connection.Team, in.connection.Scope})); selection != link.Selection {
		link.Selection, link.Unselected = selection, !i.Selected // the connection has changed, and nobody has moved the issue
	}
	differs := i.State.ID != link.State.ID || i.Selected == link.Unselected
	if i.Updated.Before(link.Updated) || differs && i.Move != "" && slices.Contains(link.Moves[:], i.Move) {
		return nil // an old copy, which would undo what has happened since
	}
	echo := i.State.ID == link.NextState && i.Selected != link.Unselected
	moved, was := differs && !echo && i.Mover.Trusted, *link
	if slices.Contains(i.Labels, link.NextLabel) && !slices.Contains(i.Labels, link.Shown.Label) {
		link.Shown.Label = link.NextLabel
	}
	link.State, link.Unselected, link.NextState = i.State, !i.Selected, ""
	if i.Move != link.Moves[0] {
		link.Moves = [2]string{i.Move, link.Moves[0]}
	}
	link.Dropped = !i.Selected && (link.Dropped || moved && !was.Unselected)
	if moved {
		in.try(i.Mover, "moved it", func(key board.Key) error { return in.follow(key, was) })
		link.Shown.Stage = stageOf(in.ticket()) // so the person's choice stands until the ticket moves on
	} else if differs && !echo {
		in.Remark(link.Ticket, fmt.Sprintf("%s moved %s, and is not a person with write access, so nothing follows", i.Mover, i.Ref))
	}
	if !in.ticket().Status.Finished() {
		in.rewrite(moved)
		if err := in.hold(moved); err != nil {
			return err
		}
	}
	in.listen()
	if differs || link.Updated.IsZero() {
		link.Updated = i.Updated
	}
	return nil
}

// The reason for a move that follows an issue's is its reference, and then one of these.
const (
	wasMoved   = " was moved to "
	wasDropped = " is no longer selected"
)

// follows reports whether a ticket's move was made because its issue had moved.
func follows(e board.Event, issue *board.Origin) bool {
	_, reason, _ := strings.Cut(e.Message, ": ")
	return strings.HasPrefix(reason, issue.Ref+wasMoved) || reason == issue.Ref+wasDropped
}

// follow makes the move that a person has made in the tracker.
func (in intake) follow(key board.Key, was ledger.Link) error {
	t, stage := in.ticket(), in.issue.State.Stage
	reason := in.issue.Ref + wasMoved + string(stage)
	move := func(to board.Status) error { return in.Move(key, board.Move{To: to, Reason: reason}) }
	dropped, closed, back := !in.issue.Selected && !was.Unselected, stage == Canceled || stage == Done, was.State.Stage == Started || was.State.Stage == InReview
	unstarted := t.Kind == board.Task && len(t.Runs) == 0 && (t.Status == board.Todo || t.Status == board.Backlog)
	switch {
	case (dropped || closed) && t.Status.Finished():
	case dropped && !in.issue.Merged:
		return in.Cancel(key, in.issue.Ref+wasDropped)
	case stage == Done && t.Landing == nil && accepted(t, in) && in.As(in.issue.Mover.actor(), func() error { return in.Approve(key, reason) }) == nil:
	case in.issue.Merged: // so its pull request decides
	case closed:
		return in.Cancel(key, reason)
	case stage == Backlog, stage != Todo && unstarted: // or they have taken it on themselves
		reason += "; it goes on when that is moved to todo"
		return in.shelve(move)
	case t.Status == board.InReview && back && stage != InReview && stage != was.State.Stage:
		return in.Reject(key, reason+"; see its comments")
	case !in.issue.Selected, stage != Todo && !was.Dropped:
	case t.Status.Finished(), t.Status == board.Backlog, t.Status == board.Blocked, t.Status == board.InProgress && t.Kind == board.Task && back:
		return move(board.Todo)
	}
	return nil
}

// shelve stops a ticket. One that is under way cannot go to the backlog, so it is blocked.
func (in intake) shelve(move func(board.Status) error) error {
	in.link.Held = false
	switch status := in.ticket().Status; status {
	case board.Backlog, board.Blocked:
		return nil
	case board.InProgress, board.InReview:
		return move(board.Blocked)
	case board.Todo:
		return move(board.Backlog)
	default:
		return cmp.Or(move(board.Todo), move(board.Backlog))
	}
}

// rewrite takes what has changed in the issue since it was last taken, and so keeps what was changed in the ticket.
func (in intake) rewrite(moved bool) {
	i, link, t := in.issue, in.link, in.ticket()
	amend := func(by Person, p board.Patch) {
		p.Reason = "it was changed in " + i.Ref
		in.try(by, "edited it", func(key board.Key) error { return in.Amend(key, p) })
	}
	by := Person{Name: in.connection.Tracker}
	if i.Priority != link.Priority {
		amend(by, board.Patch{Priority: &i.Priority})
	}
	if in.parent != link.Parent {
		parent := "" // which takes it from the one that it has
		if in.parent != 0 {
			parent = in.parent.String()
		}
		amend(by, board.Patch{Parent: &parent})
	}
	link.Priority, link.Parent = i.Priority, in.parent
	// A stranger's text counts once someone who may has moved the issue, and so has seen it.
	vouched := func(writer Person) (Person, bool) {
		if writer.Trusted {
			return writer, true
		}
		return i.Mover, moved && i.approved()
	}
	if by, ok := vouched(i.Titler); ok && digest(i.Title) != link.Title {
		link.Title = digest(i.Title)
		amend(by, board.Patch{Title: &i.Title})
	}
	by, ok := vouched(i.Describer)
	if !ok {
		return
	}
	body, checklist := i.text()
	if digest(body) != link.Body {
		link.Body = digest(body)
		amend(by, board.Patch{Body: &body})
	}
	var baseline board.Patch
	if t.Status == board.InReview || slices.Equal(digests(checklist), link.Accept) {
		return // it is locked, and is taken if there is another round
	}
	for n, item := range t.Accept {
		if slices.Contains(link.Accept, digest(item)) && !slices.Contains(checklist, item) {
			baseline.DropAccept = append(baseline.DropAccept, n+1)
		}
	}
	baseline.Accept = slices.DeleteFunc(slices.Clone(checklist), func(item string) bool {
		return slices.Contains(link.Accept, digest(item)) || slices.Contains(t.Accept, item)
	})
	link.Accept = digests(checklist)
	amend(by, baseline)
}

// hold keeps a ticket that has not started in the backlog for as long as its issue has blockers.
func (in intake) hold(moved bool) error {
	t, origin := in.ticket(), in.issue.origin(in.connection.Name)
	changed := moved || !slices.Equal(origin.Blockers, t.Origin.Blockers)
	if err := in.Trace(t.Key, origin); err != nil || !changed {
		return err
	}
	move := func(to board.Status, reason string) bool {
		return in.As(board.HostActor(in.connection.Tracker), func() error { return in.Move(t.Key, board.Move{To: to, Reason: reason}) }) == nil
	}
	if blocked := len(origin.Blockers) > 0; blocked && t.Status == board.Todo {
		in.link.Held = move(board.Backlog, "its issue has open blockers")
	} else if !blocked && t.Status == board.Backlog && in.link.Held {
		in.link.Held = !move(board.Todo, "its issue has no open blockers now")
	}
	return nil
}

// listen takes each new comment of a person with write access.
func (in intake) listen() {
	for _, c := range in.issue.Comments {
		if c.Mark != "" || slices.Contains(in.link.Heard, digest(c.ID)) {
			continue
		}
		in.link.Heard = append(in.link.Heard[max(0, len(in.link.Heard)-maxHeard):], digest(c.ID))
		if text := visible(c.Text); c.By.Trusted && text != "" {
			in.try(c.By, "commented", func(key board.Key) error { return in.hear(key, c, text) })
		}
	}
}

func (in intake) hear(key board.Key, c Comment, text string) error {
	first := strings.Fields(text)[0]
	verb, rest, t := strings.ToLower(first), strings.TrimSpace(text[len(first):]), in.ticket()
	if review := in.Lookup(t.ReviewKey); t.Status == board.InReview && review != nil && board.Holdup(review, in).Person {
		t = review // which is what waits
	}
	switch answers := !c.At.Before(t.Since.Truncate(time.Second)); {
	case verb == "/approve" && answers && t.Delivery == nil && t.Audit == nil:
		return errors.New("nothing has been delivered yet")
	case verb == "/approve" && answers:
		return in.Approve(t.Key, rest)
	case verb == "/reject" && answers:
		return in.Reject(key, cmp.Or(rest, "see the comments of "+in.issue.Ref))
	case t.Block != nil && t.Block.Hold && answers:
		return in.Answer(t.Key, text)
	}
	return in.Comment(key, board.Note, text)
}

package tracker

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"muster/internal/board"
)

func (p Person) String() string { return cmp.Or(p.Name, "someone unknown") }

var unfitForName = regexp.MustCompile(`[^\pL\pN._-]+`)

func (p Person) actor() board.Actor {
	return board.PersonActor(strings.Trim(unfitForName.ReplaceAllString(p.Name, "-"), "-"))
}

// stranger returns someone without write access who wrote the text as it stands.
func (i Issue) stranger() (Person, bool) {
	if !i.Describer.Trusted {
		return i.Describer, true
	}
	return i.Titler, !i.Titler.Trusted
}

// approved reports whether the last move shows that someone with write access has seen the text.
func (i Issue) approved() bool { return i.Mover.Trusted && i.Moved.After(i.Written) }

// draft returns the ticket for an issue that has none, or why it gets none.
func (i Issue) draft(project string) (*board.Ticket, string) {
	stranger, strange := i.stranger()
	switch stage := i.State.Stage; {
	case i.Gone || !i.Selected:
		return nil, "it is not selected"
	case stage == Backlog:
		return nil, "it is in the backlog or in triage"
	case stage == Started || stage == InReview:
		return nil, "someone has started it"
	case stage != Todo:
		return nil, "it is closed"
	case !i.Mover.Trusted:
		return nil, fmt.Sprintf("it was selected by %s, who is not a person with write access", i.Mover)
	case strange && !i.approved():
		return nil, fmt.Sprintf("%s, who has no write access, has edited it since it was selected; select it again", stranger)
	}
	epic := slices.ContainsFunc(i.Blockers, func(b Blocker) bool { return slices.Contains(i.Children, b.ID) })
	d := board.Draft{Title: i.Title, Project: project, Priority: i.Priority, Epic: epic, Backlog: len(i.Blockers) > 0}
	d.Body, d.Accept = i.text()
	t, problems := d.Ticket()
	if len(problems) > 0 {
		return nil, board.Invalid(problems).Message
	}
	return t, ""
}

func (i Issue) origin(connection string) board.Origin {
	o := board.Origin{Connection: connection, ID: i.ID, Ref: i.Ref, URL: i.URL}
	for _, b := range i.Blockers {
		o.Blockers = append(o.Blockers, b.Ref)
	}
	return o
}

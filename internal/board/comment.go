package board

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Limits on what is said about one ticket.
const (
	maxComment  = 32 << 10 // bytes in a comment or a reason
	maxAsks     = 20       // that wait for a response
	maxComments = 1000     // after which only people may add more
)

// CommentKind says what a comment is for.
type CommentKind string

// The kinds that the board acts on.
const (
	Note           CommentKind = "note"
	Decision       CommentKind = "decision"
	Confirm        CommentKind = "confirm"
	ConfirmRequest CommentKind = "confirm_request"
	Change         CommentKind = "change"
	Defect         CommentKind = "defect"
	Question       CommentKind = "question"
)

// CommentKinds lists every kind.
var CommentKinds = []CommentKind{Note, "discuss", Decision, Confirm, ConfirmRequest, Change, Defect, Question}

// Topic is the kind of question that only a person can answer.
type Topic string

// Topics says what each is about.
var Topics = map[Topic]string{"E1": "scope", "E2": "acceptance baseline", "E3": "design", "E4": "security or data safety", "E5": "architecture"}

// Ask is a comment that waits for a response.
type Ask struct {
	Kind  CommentKind `json:"kind"`
	Topic Topic       `json:"topic,omitempty" doc:"Set on a question that put the ticket in awaiting."`
	Text  string      `json:"text,omitempty"`
	By    Actor       `json:"by"`
	At    time.Time   `json:"at"`
}

// Talk is what a ticket keeps of its comments. They are in its history.
type Talk struct {
	Comments int    `json:"comments,omitempty"`
	Asks     []Ask  `json:"asks,omitempty"`   // oldest first
	Answer   string `json:"answer,omitempty"` // the latest, for the work that resumes
}

// Unsettled reports whether one of the ticket's comments waits for a response, as it can after the ticket has finished.
func (t *Ticket) Unsettled() bool { return len(t.Asks) > 0 }

// awaited returns the question that a ticket in awaiting has asked.
func (t *Ticket) awaited() Ask {
	for _, ask := range slices.Backward(t.Asks) {
		if ask.Topic != "" {
			return ask
		}
	}
	return Ask{}
}

func (t *Ticket) ask(a Ask) {
	a.Text = shorten(a.Text, 1000)
	t.Asks = append(slices.Clone(t.Asks), a)
}

// settle drops the oldest ask that a response fits, and returns it. One response settles one ask.
func (t *Ticket) settle(fits func(Ask) bool) Ask {
	i := slices.IndexFunc(t.Asks, fits)
	if i < 0 {
		return Ask{}
	}
	ask := t.Asks[i]
	t.Asks = slices.Delete(slices.Clone(t.Asks), i, i+1)
	return ask
}

// defectFiled settles a noted defect, since a ticket has been related to this one.
func (t *Ticket) defectFiled() { t.settle(func(a Ask) bool { return a.Kind == Defect }) }

// asking reports whether the ticket is awaiting, or will be once its run has ended.
func (t *Ticket) asking() bool { return t.Status == Awaiting || t.Stop != nil && t.Stop.To == Awaiting }

// Comment adds to a ticket's history. Any comment by a person answers a ticket that
// is awaiting, and queues it again: the board does not read prose, and the worker will.
func (e *Edit) Comment(key Key, kind CommentKind, text string) error {
	var p problems
	was := e.Lookup(key)
	kind, text = cmp.Or(Word(kind), Note), strings.TrimSpace(text)
	p.text("text", text, maxComment)
	if text == "" {
		p.add("text", "is required")
	}
	if !slices.Contains(CommentKinds, kind) {
		p.add("kind", fmt.Sprintf("%.40q is not %s", kind, list(CommentKinds)))
	}
	if len(p) > 0 {
		return Invalid(p).Try("muster comment --help")
	} else if was.Comments >= maxComments && !e.by.Person() {
		return Errorf(TooLarge, "%s has %d comments, which is the limit for agents", key, maxComments).Try("file a ticket of its own")
	}
	resumes, event := e.by.Person() && was.asking(), Event{Name: TicketCommented, Comment: kind, Message: text}
	err := e.change(key, func(t *Ticket) {
		t.Comments++
		if resumes || e.hear(t, kind, text).Kind == Question {
			event.Name, t.Answer = TicketAnswered, text
		}
		if resumes && t.Stop != nil {
			t.Stop = &Stop{To: Todo, By: e.by, At: e.now}
		}
	})
	e.tell(key, event)
	if err == nil && resumes && was.Status == Awaiting {
		return e.move(key, Todo, "", nil)
	}
	return err
}

// hear opens what a comment asks for, or settles what it responds to and returns that.
func (e *Edit) hear(t *Ticket, kind CommentKind, text string) Ask {
	if kind == Question || kind == ConfirmRequest || kind == Defect {
		t.ask(Ask{Kind: kind, Text: text, By: e.by, At: e.now})
		return Ask{}
	}
	return t.settle(func(a Ask) bool {
		return e.by.Person() && (kind == Decision || a.Kind == ConfirmRequest && (kind == Confirm || kind == Change) || a.Kind == Question && a.By != e.by && kind != Confirm)
	})
}

// Answer is a person's decision on a ticket that has asked for one. It releases a blocked ticket too.
func (e *Edit) Answer(key Key, text string) error {
	was := e.Lookup(key)
	switch {
	case !e.by.Person():
		return forbidden(e.by, "answer for a person")
	case !was.asking() && !was.Unsettled() && was.Status != Blocked:
		return Errorf(InvalidTransition, "%s has asked nothing: it is %s", key, was.Status).Try(was.try("comment KEY TEXT"))
	}
	if err := e.Comment(key, Decision, text); err != nil || was.Status != Blocked {
		return err
	}
	e.tell(key, Move{To: Todo}.event(Blocked, e.by))
	return e.move(key, Todo, "", func(t *Ticket) {
		t.Asks, t.Answer = was.Asks, strings.TrimSpace(text) // it answered the block, which may have been for a question
		t.settle(func(a Ask) bool { return plainQuestion(a) && a.By == RunActor(key) })
	})
}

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
	Topic Topic     `json:"topic,omitempty"`
	Text  string    `json:"text,omitempty"`
	By    Actor     `json:"by"`
	At    time.Time `json:"at"`
}

// Open reports whether there is such a comment.
func (a Ask) Open() bool { return a.By != "" }

// Talk is what a ticket keeps of its comments. They are in its history.
type Talk struct {
	Comments int    `json:"comments,omitempty"`
	Question Ask    `json:"question,omitzero"`
	Confirm  Ask    `json:"confirm,omitzero"`
	Defect   Ask    `json:"defect,omitzero"`
	Answer   string `json:"answer,omitempty"` // the latest, for the work that resumes
}

// Said returns the ticket's talk, which may be empty.
func (t *Ticket) Said() Talk {
	if t.Talk == nil {
		return Talk{}
	}
	return *t.Talk
}

// Unsettled reports whether one of the ticket's comments waits for a response, as it can after the ticket has finished.
func (t *Ticket) Unsettled() bool {
	return t.Talk != nil && (t.Talk.Question.Open() || t.Talk.Confirm.Open() || t.Talk.Defect.Open())
}

func (t *Ticket) talk(change func(*Talk)) {
	t.Talk = new(t.Said())
	change(t.Talk)
}

// defectFiled settles a noted defect, since a ticket has been related to this one.
func (t *Ticket) defectFiled() {
	if t.Talk != nil {
		t.talk(func(talk *Talk) { talk.Defect = Ask{} })
	}
}

// asking reports whether the ticket is awaiting, or will be once its run has ended.
func (t *Ticket) asking() bool { return t.Status == Awaiting || t.Stop != nil && t.Stop.To == Awaiting }

// Comment adds to a ticket's history. Any comment by a person answers a ticket that
// is awaiting, and queues it again: the board does not read prose, and the worker will.
func (e *Edit) Comment(key Key, kind CommentKind, text string) error {
	var p problems
	was := e.Lookup(key)
	kind, text = cmp.Or(Word(kind), Note), strings.TrimSpace(text)
	if p.text("text", text, maxComment); text == "" {
		p.add("text", "is required")
	}
	if !slices.Contains(CommentKinds, kind) {
		p.add("kind", fmt.Sprintf("%.40q is not %s", kind, list(CommentKinds)))
	}
	if len(p) > 0 {
		return Invalid(p).Try("muster comment --help")
	} else if was.Said().Comments >= maxComments && !e.by.Person() {
		return Errorf(TooLarge, "%s has %d comments, which is the limit for agents", key, maxComments).Try("file a ticket of its own")
	}
	answers := e.by.Person() && (was.asking() || was.Said().Question.Open() && kind != Question && (was.Said().Question.By != e.by || kind == Decision))
	event := Event{Name: TicketCommented, Comment: kind, Message: text}
	if answers {
		event.Name = TicketAnswered
	}
	e.tell(key, event)
	err := e.change(key, func(t *Ticket) {
		t.talk(func(talk *Talk) { talk.hear(kind, Ask{Text: shorten(text, 1000), By: e.by, At: e.now}, was.asking()) })
		if answers {
			t.talk(func(talk *Talk) { talk.Question, talk.Answer = Ask{}, text })
		}
		if answers && t.Stop != nil && was.asking() {
			t.Stop = &Stop{Move{To: Todo}, e.by, e.now}
		}
	})
	if err == nil && answers && was.Status == Awaiting {
		return e.move(key, Todo, "", nil)
	}
	return err
}

// hear opens or settles what a comment asks for. A wait counts from its first comment.
func (talk *Talk) hear(kind CommentKind, ask Ask, awaiting bool) {
	talk.Comments++
	if open := map[CommentKind]*Ask{Question: &talk.Question, ConfirmRequest: &talk.Confirm, Defect: &talk.Defect}[kind]; open != nil {
		if !open.Open() && (kind != Question || !awaiting) {
			*open = ask
		}
	} else if ask.By.Person() && (kind == Decision || kind == Confirm || kind == Change) {
		if talk.Confirm = (Ask{}); kind == Decision {
			talk.Defect = Ask{}
		}
	}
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
	if err := e.change(key, func(t *Ticket) { t.talk(func(talk *Talk) { talk.Answer = strings.TrimSpace(text) }) }); err != nil {
		return err
	}
	return e.Retry(key)
}

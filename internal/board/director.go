package board

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxConsults is how many tries a project's director gets at a ticket before a person is asked.
const maxConsults = 2

// Matter is what a director is asked about.
type Matter string

// The matters.
const (
	Stuck    Matter = "stuck"    // the fleet has held the ticket
	Asked    Matter = "question" // an agent has a question outside E1 to E5
	Unrouted Matter = "routing"  // a child of the project's epic is for nobody
)

// Consult makes a ticket one try of a director's. The director holds only this ticket,
// and only says what should happen, so it can never claim or close the one that it is about.
type Consult struct {
	About  Key    `json:"about"`
	Matter Matter `json:"matter"`
}

func plainQuestion(a Ask) bool { return a.Kind == Question && a.Topic == "" && !a.By.Person() }

// OwnQuestion returns a question that the ticket's run has asked in a comment, and that has no answer.
func (t *Ticket) OwnQuestion() string {
	if i := slices.IndexFunc(t.Asks, func(a Ask) bool { return plainQuestion(a) && a.By == RunActor(t.Key) }); i >= 0 {
		return t.Asks[i].Text
	}
	return ""
}

// matter returns what a director would be asked about the ticket, and the project whose director it is.
func (t *Ticket) matter(board Tickets) (m Matter, name string) {
	switch name = t.Project; {
	case t.Audit != nil || t.Consult != nil || t.Kind == Epic || name == "" && t.Parent == 0:
		return "", ""
	case t.Status == Blocked && t.Block != nil && t.Block.Hold:
		m = Stuck
	case slices.ContainsFunc(t.Asks, plainQuestion) && !t.Fence.Held() && t.Status != Awaiting:
		m = Asked
	case t.Status == Todo && name == "" && t.Run == "" && t.Assignee == "":
		m, name = Unrouted, cmp.Or(board.Lookup(t.Parent), t).Project
	}
	if m == "" || name == "" {
		return "", ""
	} else if p := board.Project(name); p == nil || p.Director == "" {
		return "", ""
	}
	return m, name
}

// consulting reports whether a director has the ticket in hand.
func (t *Ticket) consulting(board Tickets) bool {
	if t.ConsultKey == 0 {
		return false
	}
	status := board.Status(t.ConsultKey)
	return status == Todo || status == InProgress
}

func nextOfDirector(t *Ticket, board Tickets) Action {
	if m, _ := t.matter(board); m != "" && t.Consults < maxConsults && !t.consulting(board) {
		return Action{Do: AskDirector, Reason: "its director has not had its tries at this: " + string(m)}
	}
	return Action{}
}

func (e *Edit) consult(t *Ticket) error {
	matter, name := t.matter(e)
	try := &Ticket{Kind: Task, Status: Todo, Spec: t.inheritedSpec(), Consult: &Consult{t.Key, matter}}
	try.Project, try.Dir, try.Title = name, "", shorten(fmt.Sprintf("Direct %s (%s): %s", t.Key, matter, t.Title), maxTitle)
	if i := slices.IndexFunc(t.Asks, plainQuestion); matter == Asked {
		try.Body = t.Asks[i].Text
	} else if matter == Stuck {
		try.Body = t.Block.Note
	}
	if err := e.File(try); err != nil {
		return err
	}
	e.tell(t.Key, Event{Name: TicketDirected, Message: fmt.Sprintf("%s puts it to the director: try %d of %d", try.Key, t.Consults+1, maxConsults)})
	return e.change(t.Key, func(t *Ticket) { t.ConsultKey, t.Consults = try.Key, t.Consults+1 })
}

// directed reports whether the step applies what a director has said, which each try may do once.
func (t trial) directed() bool { return t.By.fleet() && t.was.ConsultKey != 0 && t.is.ConsultKey == 0 }

// endConsult applies what the director said, if it still bears on anything, and ends its ticket whatever that was.
func (e *Edit) endConsult(try *Ticket, end Ending) error {
	if end.Outcome != Succeeded {
		return e.Cancel(try.Key, cmp.Or(end.Hold, end.Detail))
	}
	if about := e.Lookup(try.Consult.About); about != nil && about.ConsultKey == try.Key {
		if matter, _ := about.matter(e); matter == try.Consult.Matter {
			if err := e.attempt(func() error { return e.direct(about, try, end.Output) }); err != nil {
				e.tell(about.Key, Event{Name: TicketDirected, Message: "what the director said cannot be used: " + err.Error()})
			}
		}
	}
	return e.as(try.Holder, func() error {
		d := e.delivery(e.Lookup(try.Key), Report{Conclusion: end.Output})
		d.Inferred = true
		return e.deliver(try.Key, Done, d)
	})
}

var replyPattern = regexp.MustCompile(`(?s)^[\s*"]*(\w*)[*".:]*(.*)`)

func (e *Edit) direct(t, try *Ticket, said string) error {
	reply := replyPattern.FindStringSubmatch(said)
	verb, text := reply[1], strings.TrimSpace(reply[2])
	e.tell(t.Key, Event{Name: TicketDirected, Comment: Note, Host: try.Fence.Host, Message: said})
	answer := func(t *Ticket) {
		t.ConsultKey, t.Answer = 0, "From the director, an agent: "+text
		t.settle(plainQuestion)
	}
	switch matter := try.Consult.Matter; {
	case verb == "PERSON":
		return e.change(t.Key, func(t *Ticket) { t.Consults = maxConsults })
	case verb == "ANSWER" && text != "" && matter == Asked:
		return e.change(t.Key, answer)
	case verb == "ANSWER" && text != "" && matter == Stuck: // for one more try, and no more money
		return e.move(t.Key, Todo, "", func(t *Ticket) {
			answer(t)
			t.Attempts, t.Takeovers, t.Faults, t.Returns = min(t.Attempts, MaxAttempts-1), min(t.Takeovers, MaxTakeovers-1), min(t.Faults, MaxFaults-1), min(t.Returns, MaxReturns-1)
		})
	case verb == "PROJECT" && matter == Unrouted:
		return e.change(t.Key, func(t *Ticket) {
			t.ConsultKey, t.Project, t.Dir = 0, try.Project, ""
			if t.Mode == Off {
				t.Mode = Auto
			}
		})
	case verb == "ASSIGN" && matter == Unrouted:
		first, _, _ := strings.Cut(text, "\n")
		who, err := ParseAssignee(first)
		if err != nil {
			return err
		}
		return e.change(t.Key, func(t *Ticket) { t.ConsultKey, t.Assignee = 0, who })
	}
	return fmt.Errorf("it starts with %.40q", verb)
}

package board

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// File adds a ticket that [Draft.Ticket] returned, and gives it its key.
func (e *Edit) File(t *Ticket) error {
	if t.Key == 0 {
		t.Key, t.ID = e.mint()
	}
	if e.Lookup(t.Key) != nil {
		return Errorf(Conflict, "%s exists already", t.Key)
	}
	t.Author, t.Created, t.Since, t.Updated, t.Round, t.Version = e.by, e.now, e.now, e.now, 1, 1
	err := e.link(&Ticket{Key: t.Key}, t, func() error { return e.take(Step{Ticket: t}) })
	if err == nil {
		e.tell(t.Key, Event{Name: TicketCreated, Message: t.Title})
	}
	return err
}

// Patch is a request to change a ticket. What it leaves out stays, and an empty text clears.
type Patch struct {
	Title    *string   `json:"title,omitempty"`
	Body     *string   `json:"body,omitempty"`
	Priority *string   `json:"priority,omitempty"`
	Mode     *string   `json:"mode,omitempty" doc:"An agent may only tighten it."`
	Assign   *string   `json:"assign,omitempty"`
	Reviewer *string   `json:"reviewer,omitempty"`
	Run      *string   `json:"run,omitempty"`
	Review   *string   `json:"review,omitempty"`
	Dir      *string   `json:"dir,omitempty"`
	Timeout  *string   `json:"timeout,omitempty"`
	Parent   *string   `json:"parent,omitempty"`
	Needs    *[]string `json:"needs,omitempty" doc:"Replaces the labels."`

	Env         map[string]string `json:"env,omitempty" doc:"Variables to set."`
	DropEnv     []string          `json:"drop_env,omitempty"`
	Accept      []string          `json:"accept,omitempty" doc:"Items to add to the baseline."`
	DropAccept  []int             `json:"drop_accept,omitempty" doc:"Items to remove, from 1. It takes a person, and a reason."`
	After       []string          `json:"after,omitempty" doc:"Dependencies to add."`
	DropAfter   []string          `json:"drop_after,omitempty"`
	Related     []string          `json:"related,omitempty" doc:"Tickets to relate it to."`
	DropRelated []string          `json:"drop_related,omitempty"`
	Reason      string            `json:"reason,omitempty"`
}

// Amend changes what a ticket's author wrote. A run that has started keeps what it was given.
func (e *Edit) Amend(key Key, patch Patch) error {
	was, t := e.Lookup(key), e.next(key)
	spec, p := patch.apply(was)
	for _, dependency := range without(spec.After, was.After...) {
		if e.Lookup(dependency) == nil {
			p.add("after", NotFound(dependency).Message)
		}
	}
	if slices.Contains(spec.Related, key) || spec.Parent == key {
		p.add("ticket", "cannot be linked to itself")
	}
	if len(p) > 0 {
		return Invalid(p).Try("muster edit --help")
	}
	changes := differences(was.Spec, spec)
	relatedOnly := len(changes) == 1 && !slices.Equal(was.Related, spec.Related)
	switch {
	case len(changes) == 0:
		return nil
	case was.Status.Finished() && !relatedOnly && slices.Equal(was.Accept, spec.Accept):
		return Errorf(InvalidTransition, "%s cannot change: it is %s", key, was.Status).Try(was.try("move KEY todo --reason TEXT"))
	case !e.by.Person() && e.by != was.Author && e.by != was.Holder && !relatedOnly:
		return forbidden(e.by, "edit a ticket that it neither holds nor filed")
	}
	t.Spec = spec
	if !subset(spec.Related, was.Related) {
		t.defectFiled()
	}
	if t.Mode != was.Mode && !was.busy() {
		t.Landing = nil // it is accepted afresh, under the new mode
	}
	message, reason := strings.Join(changes, "; "), strings.TrimSpace(patch.Reason)
	if reason != "" {
		message += "; because: " + reason
	}
	e.tell(key, Event{Name: TicketEdited, Message: message})
	err := e.link(was, t, func() error { return e.take(Step{Ticket: t, Reason: reason}) })
	spec.Run = was.Run
	if review := was.review(e); err == nil && review != nil && review.Status != Done && (!was.sameCommands(spec) || was.Reviewer != spec.Reviewer) {
		return e.Cancel(review.Key, key.String()+" has another reviewer") // and the workflow files the next
	}
	return err
}

// apply puts the patched ticket through the checks of a new one.
func (patch Patch) apply(t *Ticket) (Spec, problems) {
	var p problems
	d := t.Draft()
	for field, value := range map[*string]*string{
		&d.Title: patch.Title, &d.Body: patch.Body, &d.Priority: patch.Priority, &d.Mode: patch.Mode, &d.Assign: patch.Assign, &d.Reviewer: patch.Reviewer,
		&d.Run: patch.Run, &d.Review: patch.Review, &d.Dir: patch.Dir, &d.Timeout: patch.Timeout, &d.Parent: patch.Parent,
	} {
		if value != nil {
			*field = *value
		}
	}
	if patch.Needs != nil {
		d.Needs = *patch.Needs
	}
	if patch.Mode == nil && t.Mode == Off && t.Audit == nil && t.Project == "" && t.Review == "" && t.Reviewer == "" {
		d.Mode = "" // a first reviewer brings the default mode with it
	} else if patch.Mode != nil && strings.TrimSpace(*patch.Mode) == "" {
		p.add("mode", "is blank")
	}
	d.Env = maps.Collect(maps.All(t.Env))
	maps.Copy(d.Env, patch.Env)
	for _, name := range patch.DropEnv {
		delete(d.Env, name)
	}
	d.Accept = nil
	for i, item := range t.Accept {
		if !slices.Contains(patch.DropAccept, i+1) {
			d.Accept = append(d.Accept, item)
		}
	}
	if i := slices.IndexFunc(patch.DropAccept, func(item int) bool { return item < 1 || item > len(t.Accept) }); i >= 0 {
		p.add("drop_accept", fmt.Sprintf("there is no item %d; the baseline has %d", patch.DropAccept[i], len(t.Accept)))
	}
	d.Accept = append(d.Accept, patch.Accept...)
	d.After = append(Names(without(t.After, parseSet(&p, "drop_after", patch.DropAfter, ParseKey)...)), patch.After...)
	d.Related = append(Names(without(t.Related, parseSet(&p, "drop_related", patch.DropRelated, ParseKey)...)), patch.Related...)
	p.text("reason", patch.Reason, maxComment)
	patched, more := d.Ticket()
	return patched.Spec, append(p, more...)
}

// differences words what has changed. It gives no value of the environment away.
func differences(was, is Spec) (changes []string) {
	note := func(field, from, to string) {
		if from != to {
			changes = append(changes, fmt.Sprintf("%s: %q to %q", field, shorten(from, 100), shorten(to, 100)))
		}
	}
	a, b := (&Ticket{Spec: was}).Draft(), (&Ticket{Spec: is}).Draft()
	for i, field := range reflect.VisibleFields(reflect.TypeFor[Draft]()) {
		if field.Type.Kind() == reflect.String {
			note(strings.ToLower(field.Name), reflect.ValueOf(a).Field(i).String(), reflect.ValueOf(b).Field(i).String())
		}
	}
	note("needs", strings.Join(a.Needs, " "), strings.Join(b.Needs, " "))
	note("after", strings.Join(a.After, " "), strings.Join(b.After, " "))
	note("related", strings.Join(a.Related, " "), strings.Join(b.Related, " "))
	if !maps.Equal(was.Env, is.Env) {
		changes = append(changes, "the environment")
	}
	rest := is.Accept
	for _, item := range was.Accept {
		if len(rest) > 0 && rest[0] == item {
			rest = rest[1:]
		} else {
			changes = append(changes, fmt.Sprintf("removed from the baseline: %q", item))
		}
	}
	for _, item := range rest {
		changes = append(changes, fmt.Sprintf("added to the baseline: %q", shorten(item, 100)))
	}
	return changes
}

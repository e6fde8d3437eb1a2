package tracker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
)

// patientChecks is how long checks may run before a person is told.
const patientChecks = 2 * time.Hour

// judgement applies one reading of a pull request to its ticket. It does no I/O.
type judgement struct {
	*board.Edit
	t     *board.Ticket
	link  *ledger.Link
	pull  Pull
	every time.Duration
	now   time.Time
}

// apply returns when to look again, or 0 to wait for a change.
func (j judgement) apply() (time.Duration, error) {
	t, p := j.t, j.pull
	stands := board.Pull{Number: t.Pull.Number, URL: t.Pull.URL, Merged: p.Merged != ""}
	switch landing := t.Landing != nil && t.Landing.Begun; {
	case t.Status.Finished():
		stands.Over = true
	case landing && (stands.Merged || !p.Closed):
		return 0, nil // its landing knows best
	case p.Closed:
		return 0, j.ended(stands)
	case accepted(t, j):
		return j.weigh(stands)
	}
	return 0, j.SetPull(t.Key, stands)
}

// ended follows a pull request that was merged or closed by hand. Only what has passed its review counts as done.
func (j judgement) ended(stands board.Pull) error {
	t, p := j.t, j.pull
	by, how := p.By.actor(), "closed by hand"
	if stands.Merged {
		how = "merged by hand, with work that had not passed its review"
	}
	switch same := stands.Merged && t.Status == board.InReview && p.Head == t.Pushed(); {
	case same:
		stands.Cleared = p.Head
		if t.Landing == nil && accepted(t, j) && p.By.Trusted {
			_ = j.As(by, func() error { return j.Approve(t.Key, "they merged "+stands.URL) }) // or else it waits for them to say so
		}
		return j.SetPull(t.Key, stands)
	case !stands.Merged && !p.By.Trusted:
		stands.Waits, stands.Person = fmt.Sprintf("%s closed it, and has no write access; open it again", p.By), true
		return j.SetPull(t.Key, stands)
	}
	if err := j.SetPull(t.Key, stands); err != nil {
		return err
	}
	return j.As(by, func() error { return j.Cancel(t.Key, fmt.Sprintf("%s was %s", stands.URL, how)) })
}

// weigh decides what an accepted ticket's pull request needs next.
func (j judgement) weigh(stands board.Pull) (again time.Duration, err error) {
	t, p, waited := j.t, j.pull, j.now.Sub(j.link.Ready)
	// Checks take a moment to show once it is ready, and longer to be known to be none.
	settling := waited < 2*j.every || p.Checks == 0 && waited < 6*j.every
	threads := slices.DeleteFunc(slices.Clone(p.Threads), func(t Thread) bool { return slices.Contains(j.link.Heard, digest(t.Last)) })
	soon := max(j.every, waited/4)
	switch findings := j.findings(threads); {
	case len(p.Objections) > 0:
		stands.Waits, stands.Person = fmt.Sprintf("%s requests changes: %.500s", p.Objections[0].By, strings.Join(strings.Fields(p.Objections[0].Text), " ")), true
		err = j.relay(p.Objections, threads)
	case p.misses(j.Project(t.Project)):
		stands.Waits, stands.Person = fmt.Sprintf("its base has been changed to %.100s", p.Base), true
	case p.Draft:
		stands.Waits, stands.Person = "it is a draft again; mark it ready", true
	case len(p.Waiting) > 0:
		stands.Waits, stands.Person, again = "a person must start "+strings.Join(p.Waiting, ", "), true, soon
	case settling, p.Mergeable == Undecided:
		stands.Waits, again = "it waits for checks to begin", soon
	case len(p.Pending) > 0 && p.Mergeable != Conflicting:
		stands.Waits, stands.Person = fmt.Sprintf("it waits for checks (%.300s)", strings.Join(p.Pending, ", ")), waited > patientChecks
		if again = soon; !stands.Person {
			again = min(soon, 12*j.every) // no poll shows that a check has ended
		}
	case findings != "":
		for _, thread := range threads {
			j.link.Heard = append(j.link.Heard, digest(thread.Last))
		}
		err = j.Bounce(t.Key, findings)
	case len(p.Threads) > 0:
		stands.Waits, stands.Person, again = "a thread is open, and no new commit answers it", true, soon
	case p.Mergeable == Protected:
		stands.Waits, stands.Person, again = "the base's rules want more, such as an approval", true, soon
	default:
		stands.Cleared = p.Head
	}
	if err == nil && j.Lookup(t.Key).Status == board.InReview && t.Landing == nil && len(p.Approvals) > 0 && len(p.Objections) == 0 {
		err = j.As(p.Approvals[0].By.actor(), func() error { return j.Approve(t.Key, "they approved "+stands.URL) })
	}
	if err != nil {
		return 0, err
	}
	return again, j.SetPull(t.Key, stands)
}

// relay puts people's objections, and the open threads, among the ticket's comments, where another round will read them.
func (j judgement) relay(objections []Review, threads []Thread) (err error) {
	say := func(by board.Actor, cause, text string) {
		if !slices.Contains(j.link.Heard, digest(cause)) && err == nil {
			j.link.Heard = append(j.link.Heard, digest(cause))
			err = j.As(by, func() error { return j.Comment(j.t.Key, board.Note, fmt.Sprintf("%.4000s", text)) })
		}
	}
	for _, o := range objections {
		say(o.By.actor(), o.By.Name+o.Text, "On the pull request, I request changes. "+visible(o.Text))
	}
	for _, thread := range threads {
		say(objections[0].By.actor(), thread.Last, "A review thread is open, on "+thread.Text)
	}
	return err
}

func (p Pull) misses(own *project.Project) bool { return own == nil || p.Base != own.Base }

// doubtful reports whether anything stands against a merge that the forge itself might allow. [judgement.weigh] clears none that is.
func (p Pull) doubtful(own *project.Project) bool {
	return p.Draft || p.misses(own) || len(p.Objections)+len(p.Waiting)+len(p.Pending)+len(p.Failing)+len(p.Threads) > 0
}

// findings words all that calls for another round, or is "".
func (j judgement) findings(threads []Thread) string {
	var found []string
	switch p := j.pull; {
	case p.Head != j.t.Pushed():
		found = append(found, fmt.Sprintf("Its branch has moved on to %.12s since it was delivered, and the new commits need a review too.", p.Head))
	case p.Mergeable == Conflicting:
		found = append(found, "Its pull request conflicts with the base.")
	case p.Mergeable == Behind:
		found = append(found, "The base's rules want its branch brought up to date.")
	}
	for _, check := range j.pull.Failing {
		found = append(found, "A check of its pull request fails: "+check)
	}
	for _, thread := range threads {
		found = append(found, "A review thread is open, on "+thread.Text)
	}
	return strings.Join(found, "\n\n")
}

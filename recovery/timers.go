package recovery

import (
	"time"

	"muster/ownership"
)

// Timers remembers since when each step has been called for.
type Timers map[Step]time.Time

// Due returns the actions whose time has come, and how long until the next
// one's does. No wait counts from before contact, when the ledger last came
// back: a host cannot be blamed for not answering a ledger that was away.
func (t *Timers) Due(actions []Action, contact, now time.Time) (due []Action, next time.Duration) {
	kept, next := Timers{}, pass
	for _, a := range actions {
		since, seen := (*t)[a.Step]
		if !seen {
			since = now
		}
		if since.Before(contact) {
			since = contact
		}
		kept[a.Step] = since
		if left := a.After - now.Sub(since); left <= 0 {
			due = append(due, a)
		} else {
			next = min(next, left)
		}
	}
	*t = kept
	return due, next
}

// Answers remembers each host's count of answers when gossip last found it alive.
type Answers map[string]int

// Since returns how many each has given since then, where that is any.
func (a Answers) Since(hosts []*ownership.Host, sights map[string]ownership.Sight) map[string]int {
	since := map[string]int{}
	for _, h := range hosts {
		if before, known := a[h.Name]; !known || h.Answers < before || sights[h.Name] == ownership.Alive {
			a[h.Name] = h.Answers
		} else if h.Answers > before {
			since[h.Name] = h.Answers - before
		}
	}
	return since
}

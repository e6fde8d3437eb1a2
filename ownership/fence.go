package ownership

import "time"

// Epoch counts a fleet's restores.
type Epoch uint32

// Generation counts a ticket's claims and takeovers within an epoch.
type Generation uint32

// Fence says who may act for a ticket. With no Host, nobody may, and the
// numbers only remember how far the ticket has come.
type Fence struct {
	Epoch      Epoch      `json:"epoch,omitempty"`
	Generation Generation `json:"generation,omitempty"`
	Host       string     `json:"host,omitempty"`
	Boot       BootID     `json:"boot,omitempty"`
}

// Held reports whether some host holds the fence.
func (f Fence) Held() bool { return f.Host != "" }

// After reports whether f is later than g.
func (f Fence) After(g Fence) bool {
	return f.Epoch > g.Epoch || f.Epoch == g.Epoch && f.Generation > g.Generation
}

// Lowered returns the fence as its holder gives it up.
func (f Fence) Lowered() Fence { return Fence{Epoch: f.Epoch, Generation: f.Generation} }

// Verdict answers whether a write may go ahead under a fence.
type Verdict string

// The verdicts.
const (
	Held         Verdict = "held"
	Superseded   Verdict = "superseded"    // the ticket has moved on
	ForeignOwner Verdict = "foreign_owner" // someone else holds it, and no later than we claim to
	Unverifiable Verdict = "unverifiable"  // the ledger gave no answer
)

// Judge compares a run's fence with the ticket's current one.
func (f Fence) Judge(current Fence) Verdict {
	switch {
	case f.Held() && f == current:
		return Held
	case current.After(f) || !current.Held():
		return Superseded
	}
	return ForeignOwner
}

// A standoff takes both of these, so that a short outage pages nobody.
const (
	standoffAnswers = 4
	standoffAge     = 45 * time.Minute
)

// Standoff counts the unverifiable answers that one run has had.
type Standoff struct {
	Count int       `json:"count"`
	Since time.Time `json:"since"`
}

// Observe returns the count after one more verdict. Any definite one clears it.
func (s Standoff) Observe(v Verdict, now time.Time) Standoff {
	switch {
	case v != Unverifiable:
		return Standoff{}
	case s.Count == 0:
		return Standoff{Count: 1, Since: now}
	}
	return Standoff{Count: s.Count + 1, Since: s.Since}
}

// Raised reports whether the standoff has gone on long enough to need a person.
func (s Standoff) Raised(now time.Time) bool {
	return s.Count >= standoffAnswers && now.Sub(s.Since) >= standoffAge
}

package board

import "slices"

// Report is the evidence for one delivery. It never changes.
type Report struct {
	Round      Round    `json:"round"`
	Inferred   bool     `json:"inferred,omitempty" doc:"Muster wrote it from what it observed."`
	Conclusion string   `json:"conclusion"`
	Acceptance []Answer `json:"acceptance,omitempty"`
	Evidence   []Anchor `json:"evidence,omitempty"`
}

// Answer says whether one item of the baseline is met. Items and anchors count from 1.
type Answer struct {
	Item     int    `json:"item"`
	Status   string `json:"status"`
	Evidence []int  `json:"evidence,omitempty"`
}

// Anchor is one piece of evidence.
type Anchor struct {
	Kind     string `json:"kind"`
	Cmd      string `json:"cmd"`
	ExitCode int    `json:"exit_code"`
}

const met = "met"

// report returns the current round's report, or nil.
func (t *Ticket) report() *Report {
	if i := slices.IndexFunc(t.Reports, func(r Report) bool { return r.Round == t.Round }); i >= 0 {
		return &t.Reports[i]
	}
	return nil
}

// inferReport writes the report for a command that exited 0, which in off mode
// meets the whole baseline.
func inferReport(t *Ticket) Report {
	r := Report{
		Round:      t.Round,
		Inferred:   true,
		Conclusion: "The command exited 0.",
		Evidence:   []Anchor{{Kind: "command", Cmd: t.Run}},
	}
	for i := range t.Accept {
		r.Acceptance = append(r.Acceptance, Answer{Item: i + 1, Status: met, Evidence: []int{1}})
	}
	return r
}

// firstUncovered returns the first of n items that is not met with evidence, or 0.
func (r *Report) firstUncovered(n int) int {
	anchored := func(i int) bool { return i >= 1 && i <= len(r.Evidence) }
	for item := 1; item <= n; item++ {
		if !slices.ContainsFunc(r.Acceptance, func(a Answer) bool {
			return a.Item == item && a.Status == met && slices.ContainsFunc(a.Evidence, anchored)
		}) {
			return item
		}
	}
	return 0
}

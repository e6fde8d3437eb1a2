package board

import (
	"slices"
	"strings"
	"testing"
)

func TestAReportsProblemsComeBackTogether(t *testing.T) {
	w := newWorld(t)
	key := w.add(Draft{Accept: []string{"a", "b", "c", "d", "e"}})
	w.do(bot, claim(key))
	err := w.try(bot, deliver(key, &Report{
		Acceptance: []Answer{{Item: 1, Status: "met"}, {Item: 2, Status: "Not applicable"}, {Item: 3, Status: "not-met", Evidence: []int{5}}, {Item: 3, Status: "fine"}, {Item: 6, Status: "met", Evidence: []int{1}}},
		Evidence:   []Anchor{{Kind: "commit", SHA: "main"}, {Kind: "command", Cmd: "make"}, {Kind: "vibes"}, {Kind: "coverage"}},
	}))
	got := AsError(err).Details.Problems
	for i, want := range []string{
		"conclusion: is required", "[1]: met needs evidence", "[2]: not_applicable needs a note", "leftovers", "no anchor 5", "answered twice", `"fine"`,
		"no item 6", "item 4", "item 5", "sha", "exit_code", `"vibes"`, "percent",
	} {
		if len(got) != 14 || !strings.Contains(got[i].String(), want) {
			t.Fatalf("problem %d is not %q: %v", i, want, got)
		}
	}
	w.refuses(ValidationFailed, bot, deliver(key, w.report(key, strings.Repeat("x", maxText))))
	r := w.report(key, "done")
	r.Evidence = append(r.Evidence, Anchor{Kind: "path", Path: "main.go"})
	w.refuses(DeliveryNeedsCommit, bot, deliver(key, r))
	r.Evidence = append(r.Evidence, Anchor{Kind: "Commit", SHA: "ABC1234"})
	w.do(bot, deliver(key, r))
}

func TestAWaiverExcusesTheReportAndNotTheBaseline(t *testing.T) {
	w := newWorld(t)
	waive := func(d Draft, to Status, want Code) Key {
		key := w.add(d)
		w.do(bot, claim(key))
		w.refuses(want, bot, move(key, Move{To: to, Waive: true, Reason: "only a typo"}))
		return key
	}
	w.is(waive(Draft{}, Done, ""), Done, 1)
	waive(Draft{Accept: []string{"works"}}, Done, AcceptanceUnverified)

	unreviewed := waive(Draft{Accept: []string{"works"}}, InReview, "")
	w.passDoes(SendBack)
	w.is(unreviewed, Todo, 2)

	reviewed := waive(Draft{Accept: []string{"works"}, Mode: "auto"}, InReview, "")
	w.passDoes(Dispatch)
	w.work(reviewed+1, judge, w.report(reviewed+1, ApproveLine))
	w.passDoes(Approve) // on the review's coverage
}

func TestMustFixItems(t *testing.T) {
	for findings, want := range map[string][]string{
		"Two things:\r\n1. Add a test\r\n  2) Fix 3. thing \r\n":   {"Add a test", "Fix 3. thing"},
		"- [ ] one\n* [x] two\n[ ] three\n1. [ ] four\n- a remark": {"one", "two", "three", "four"},
		"1. works":                           {}, // it is there already
		"It is 1.5 times too slow.":          {"pointer"},
		"":                                   {"pointer"},
		"1. " + strings.Repeat("x", maxText): {"pointer"},
	} {
		if got := mustFix([]string{"works"}, findings, "pointer"); !slices.Equal(got[1:], want) {
			t.Errorf("%.40q adds %.40q", findings, got[1:])
		}
	}
}

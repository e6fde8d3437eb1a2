package github

import (
	"testing"
)

func TestPriorityLabels(t *testing.T) {
	for label, want := range map[string]string{
		"p0": "urgent", "critical": "urgent", "priority: urgent": "urgent", "priority/p1": "high", "priority-high": "high",
		"p2": "", "p4": "low", "priority: low": "low", "high": "", "low-hanging": "", "p10": "",
	} {
		if got := priorityOf([]string{"bug", label}); got != want {
			t.Errorf("%q gives %q, want %q", label, got, want)
		}
	}
}

func TestAnotherRepositorysIssueIsNotAskedFor(t *testing.T) {
	r := &repository{Repo: "acme/other"} // which has no client
	if issues, err := r.Fetch(t.Context(), []string{"acme/shop#1"}); len(issues) > 0 || err != nil {
		t.Errorf("got %v, %v", issues, err)
	}
}

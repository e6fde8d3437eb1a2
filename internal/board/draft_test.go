package board

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestDraftIsMadeRegular(t *testing.T) {
	spec, problems := Draft{Title: " Build ", Priority: "High ", Needs: []string{"GPU", "linux", "gpu"}, After: []string{"t-10", "T-2"}, Timeout: "1H 30m"}.Ticket()
	if problems != nil || spec.Title != "Build" || spec.Priority != "high" || spec.Timeout != 90*time.Minute ||
		!slices.Equal(spec.Needs, []string{"gpu", "linux"}) || !slices.Equal(spec.After, []Key{2, 10}) {
		t.Errorf("got %+v, %v", spec, problems)
	}
}

func TestDraftProblemsNameTheirFields(t *testing.T) {
	long := strings.Repeat("x", maxText+1)
	for field, drafts := range map[string][]Draft{
		"title":    {{Title: " "}, {Title: "a\nb"}, {Title: strings.Repeat("é", maxTitle+1)}, {Title: "\xff"}},
		"run":      {{Run: " "}, {Run: "a\x00"}, {Run: long}, {Run: "make", Epic: true}},
		"body":     {{Body: long}},
		"accept":   {{Accept: []string{""}}, {Accept: slices.Repeat([]string{"x"}, maxBaseline+1)}},
		"mode":     {{Mode: "manual"}},
		"assign":   {{Assign: "host:a"}},
		"reviewer": {{Reviewer: "ada", Assign: "person:ada"}, {Reviewer: "ada", Review: "check"}},
		"status":   {{Status: "todo", Backlog: true}},
		"priority": {{Priority: "1"}},
		"needs":    {{Needs: []string{"two words"}}},
		"after":    {{After: []string{"12"}}, {After: []string{"T-0"}}},
		"timeout":  {{Timeout: "30"}, {Timeout: "-1s"}, {Timeout: "721h"}},
		"dir":      {{Dir: "src"}},
		"env":      {{Env: map[string]string{"A=B": ""}}, {Env: map[string]string{"MUSTER_TOKEN": ""}}, {Env: map[string]string{"A": long}}},
	} {
		for i, d := range drafts {
			if field != "title" {
				d.Title = "fine"
			}
			if _, problems := d.Ticket(); len(problems) != 1 || problems[0].Field != field {
				t.Errorf("bad %s %d: %.200v", field, i, problems)
			}
		}
	}
}

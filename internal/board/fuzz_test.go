package board

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func FuzzReport(f *testing.F) {
	const evidence = `"evidence":[{"kind":"Command","cmd":"make","exit_code":0},{"kind":"commit","sha":" ABC1234"},{"kind":"coverage","percent":80}]`
	f.Add([]byte(`{"conclusion":"VERDICT: APPROVE","acceptance":[{"item":1,"status":"met","evidence":[1]},{"item":2,"status":"Not applicable","note":"n"}],` + evidence + `}`))
	f.Add([]byte(`{"conclusion":"VERDICT: APPROVE","leftovers":"b","acceptance":[{"item":1,"status":"met","evidence":[3]},{"item":2,"status":"partial"}],` + evidence + `}`))
	f.Add([]byte(`{"conclusion":"VERDICT: REJECT\n1. no","acceptance":[{"item":0,"evidence":[-1]}],"evidence":[{"kind":"path","path":"a","line":3}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var given Report
		if json.Unmarshal(data, &given) != nil {
			return
		}
		d := &Delivery{By: judge, Report: given.regular()}
		stored, err := json.Marshal(d.Report)
		var back Report
		if err != nil || json.Unmarshal(stored, &back) != nil {
			t.Fatalf("cannot store %+v: %v", d.Report, err)
		}
		if again, _ := json.Marshal(back.regular()); !bytes.Equal(again, stored) {
			t.Fatalf("%s came back as %s", stored, again)
		}
		ticket := &Ticket{Accept: []string{"a", "b"}}
		if len(d.problems(ticket)) > 0 {
			return
		}
		covered := true
		var items []int
		for _, a := range d.Acceptance {
			items, covered = append(items, a.Item), covered && (a.Status == met || a.Status == notApplicable)
			if a.Status == met && len(a.Evidence) == 0 || slices.ContainsFunc(a.Evidence, func(n int) bool { return n < 1 || n > len(d.Evidence) }) {
				t.Fatalf("accepted an answer without its evidence: %s", stored)
			}
		}
		if slices.Sort(items); !slices.Equal(items, []int{1, 2}) || d.Conclusion == "" || !covered && d.Leftovers == "" {
			t.Fatalf("accepted %s", stored)
		}
		ticket.Audit, ticket.Delivery = &Audit{Workers: []Actor{bot}}, d
		ran := slices.ContainsFunc(d.Evidence, func(a Anchor) bool { return a.Kind == command && *a.ExitCode == 0 })
		if v := ticket.Verdict(); v.Approves && (v.Flaw == "") != (covered && ran) {
			t.Fatalf("%s has the verdict %+v", stored, v)
		}
		if d.By = bot; ticket.Verdict().Flaw != NotByReviewer {
			t.Fatalf("a worker may judge its own work with %s", stored)
		}
	})
}

func FuzzVerdict(f *testing.F) {
	for _, seed := range []string{
		ApproveLine, "\ufeff " + ApproveLine + "\r\nfine", ApproveLine + "D", "Not\n" + ApproveLine, "verdict: approve",
		RejectLine + "\n1. works\n2) [x] add a test\n- [ ] \u00a0", RejectLine + "\n" + ApproveLine, RejectLine + "\n1. \x00",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, conclusion string) {
		v := readVerdict(conclusion)
		first := strings.TrimSpace(strings.Split(strings.TrimPrefix(conclusion, "\ufeff"), "\n")[0])
		if v.Approves != (first == ApproveLine) || (v.Flaw == "") != (first == ApproveLine || first == RejectLine) || (v.Flaw == "") != (v.Why == "") {
			t.Fatalf("the first line %q gives %+v", first, v)
		}
		var p problems
		grown := mustFix([]string{"works"}, v.Findings, "pointer")
		if p.baseline(grown); len(p) > 0 || grown[0] != "works" || len(grown) == 1 && !strings.Contains(v.Findings, "works") {
			t.Fatalf("the findings leave the baseline as %q: %v", grown, p)
		}
	})
}

package importfile

import (
	"strings"
	"testing"
)

func TestReportsAsTheyAreSaved(t *testing.T) {
	const clean = `{"conclusion": "Done", "acceptance": [{"item": 1, "status": "met", "evidence": [1]}]}`
	for _, text := range []string{
		clean, "\ufeff" + clean + "\r\n", "```json\n" + clean + "\n```\n", strings.Replace(clean, "conc", "Conc", 1),
	} {
		if r, err := ParseReport([]byte(text)); err != nil || r.Conclusion != "Done" || r.Acceptance[0].Evidence[0] != 1 {
			t.Errorf("%q: %+v, %v", text, r, err)
		}
	}
	for text, want := range map[string]string{
		"": "empty", clean + clean: "more follows", "{\n\"conclusion\": \"x\",\n}": "line 3 is not JSON", `{"summary": "x"}`: "summary", "{\n\"acceptance\": [{\"item\": \"1\"}]}": "line 2: acceptance.item", "\xff": "UTF-8",
		strings.Repeat(" ", MaxReportBytes) + clean: "over 1 MiB", strings.Repeat("[", MaxReportBytes): "cannot read",
	} {
		if _, err := ParseReport([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

package test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"muster/config"
	"muster/internal/api"
	"muster/internal/board"
	"muster/internal/health"
)

var update = flag.Bool("update", false, "rewrite the generated parts of docs/")

func checkGenerated(t *testing.T, path string, generate func(old string) string) {
	t.Helper()
	old, _ := os.ReadFile(path)
	switch want := generate(string(old)); {
	case *update:
		if err := os.WriteFile(path, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	case want != string(old):
		t.Errorf("%s is out of date; run: go test ./test -run Docs -update", path)
	}
}

func TestDocsHaveTheOpenAPIDocument(t *testing.T) {
	document, err := json.MarshalIndent(api.Document(), "", " ")
	if err != nil {
		t.Fatal(err)
	}
	checkGenerated(t, "../docs/openapi.json", func(string) string { return string(document) + "\n" })
}

// checkTable holds the rows under a table's heading to what the code says.
func checkTable(t *testing.T, page, heading, rows string) {
	t.Helper()
	heading += "\n" + strings.Repeat("|---", strings.Count(heading, "|")-1) + "|\n"
	checkGenerated(t, "../docs/"+page, func(old string) string {
		before, rest, _ := strings.Cut(old, heading)
		_, after, _ := strings.Cut("\n"+rest, "\n\n")
		return strings.TrimSpace(before+heading+rows+"\n"+after) + "\n"
	})
}

func TestDocsListEveryEvent(t *testing.T) {
	var table strings.Builder
	for _, m := range board.Namespace {
		fmt.Fprintf(&table, "| `%s` | %s |\n", m.Name, m.Means)
	}
	checkTable(t, "events.md", "| Name | Meaning |", table.String())
}

func TestDocsListEveryInvariant(t *testing.T) {
	var table strings.Builder
	yes := map[bool]string{true: "yes"}
	for _, i := range health.Invariants {
		fmt.Fprintf(&table, "| `%s` | %s | %s | %s |\n", i.Name, i.Holds, yes[i.Urgent], yes[i.Alerts])
	}
	checkTable(t, "health.md", "| Check | What holds | Urgent | Alerts |", table.String())
}

func TestDocsListEverySetting(t *testing.T) {
	var table strings.Builder
	for _, s := range config.All {
		fmt.Fprintf(&table, "| `%s` | `--%s` | %s | %s |\n", s.Key, s.Flag(), s.Default, s.Help)
	}
	checkTable(t, "settings.md", "| Key | Flag | Default | Meaning |", table.String())
}

func TestEveryCheckThatAlertsHasAPrometheusRule(t *testing.T) {
	rules, err := os.ReadFile("../deploy/alerts.yml")
	for _, i := range health.Invariants {
		if named := regexp.MustCompile(`check=~?"([a-z_]+\|)*` + i.Name + `["|]`); i.Alerts && !named.Match(rules) {
			t.Errorf("no rule names the check %s: %v", i.Name, err)
		}
	}
}

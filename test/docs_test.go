package test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"muster/config"
	"muster/internal/api"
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

func TestDocsListEverySetting(t *testing.T) {
	const heading = "| Key | Flag | Default | Meaning |\n|---|---|---|---|\n"
	var table strings.Builder
	for _, s := range config.All {
		fmt.Fprintf(&table, "| `%s` | `--%s` | %s | %s |\n", s.Key, s.Flag(), s.Default, s.Help)
	}
	checkGenerated(t, "../docs/settings.md", func(old string) string {
		before, rest, _ := strings.Cut(old, heading)
		_, after, _ := strings.Cut("\n"+rest, "\n\n")
		return before + heading + table.String() + "\n" + after
	})
}

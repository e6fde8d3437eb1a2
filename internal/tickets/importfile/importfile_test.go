package importfile

import (
	"bytes"
	"encoding/csv"
	"flag"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"muster/internal/board"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func drafts(f File) (all []board.Draft) {
	for _, row := range f.Rows {
		all = append(all, row.Draft)
	}
	return all
}

func TestEveryWayOfSavingAFileReadsTheSame(t *testing.T) {
	want := []board.Draft{
		{Title: "Café", Run: "make; make test", Needs: []string{"gpu", "linux"}, Env: map[string]string{"N": "1"}, IdempotencyKey: "k"},
		{Title: "Ship"},
	}
	const (
		clean = "title,run,needs,env,idempotency_key\nCafé,make; make test,gpu linux,N=1,k\nShip,,,,\n"
		first = `{"title": "Café", "run": "make; make test", "needs": ["gpu", "linux"], "env": {"N": 1}, "idempotency_key": "k"}`
	)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	for name, text := range map[string]string{
		"CSV":              clean,
		"Excel's UTF-8":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"Excel's Unicode":  utf16,
		"an old Mac's":     strings.ReplaceAll(clean, "\n", "\r"),
		"semicolons":       "sep=;\nTitle;Run;Needs;Env;Idempotency Key\nCafé;\"make; make test\";gpu, linux;N=1;k\nShip\n",
		"a title above":    "Plan for \"May\", draft 2\n,,,,\n\n" + clean,
		"empty rows":       strings.ReplaceAll(clean, "\n", "\n,,,,\n\n"),
		"an empty column":  strings.ReplaceAll(","+clean, "\n", ",\n,"),
		"typed with flags": "TITLE, --run, --needs, --needs, --env, --idempotency-key\nCafé , \"make; make test\", gpu, linux, N=1, k\nShip",
		"JSON Lines":       first + "\n" + `{"title": "Ship", "body": null}`,
		"loose JSON Lines": "\ufeff\r\n" + `{"Title": "Café", "RUN": "make; make test", "needs": "gpu,linux", "env": ["N=1"], "idempotency-key": "k"} ` + "\r\n\r\n" + `{"title": "Ship"}`,
		"fenced":           "```csv\n" + clean + "```\n",
		"with comments":    "# May's plan\n" + first + "\n// last\n" + `{"title": "Ship"}`,
		"a JSON array":     "[\n" + first + ",\n {\n  \"title\": \"Ship\"\n }\n]\n",
	} {
		if f, err := Parse([]byte(text)); err != nil || f.Problems != nil || !reflect.DeepEqual(drafts(f), want) {
			t.Errorf("%s: %+v, %v", name, f, err)
		}
	}
}

func TestWhatCannotBeReadIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "the file is empty",
		"name,command\nx,y\n":              "CSV header with a title column",
		"title\nfine\nCaf\xe9\n":           "line 3 is not UTF-8",
		"Plan\ntitle,prority\nx,high\n":    `line 2: "prority" is not a field; the nearest is priority`,
		"a,true\ntitle,run\nb,true\n":      "line 1: looks like a ticket, but is above the header",
		"title,prio,command\n":             `the nearest is priority line 1: "command" is not a field; the fields are accept, after`,
		"title,run,Run\n":                  "line 1: run: heads two columns",
		"title,run\n\nx,echo a,b\n":        `line 3: column 3 holds "b" but has no heading`,
		"title,run\nx,\"never closed\ny,z": "line 2: extraneous or missing",
		"title,env\nx,NOVALUE\n":           `line 2: env: "NOVALUE" is not NAME=VALUE`,
		"{\"title\": \"x\"}\n7\n":          "line 2: is not an object",
		`{"title": "x", "title": "y"}`:     "line 1: title: takes one value",
		`{"title": "x", "run": ["a"]}`:     "line 1: run: must be text",
		"{\"title\": \"x\"}\n{oops}\n{]":   "line 2: is not JSON: invalid character 'o' looking for beginning of object key string line 3: is not JSON",
	} {
		if f, err := Parse([]byte(text)); !strings.Contains(fmt.Sprint(f.Problems, err), want) {
			t.Errorf("%q: got %v, %v, want %q", text, f.Problems, err, want)
		}
	}
}

func TestAnyCommandSurvivesCSV(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		run := rapid.StringMatching(`[a-z"][a-z ,;|"'\t\n{}]{0,20}[a-z"]`).Draw(t, "run")
		var file bytes.Buffer
		w := csv.NewWriter(&file)
		w.Comma = rapid.SampledFrom([]rune(",;\t|")).Draw(t, "separator")
		_ = w.WriteAll([][]string{{"title", "run"}, {"x", run}})
		if f, err := Parse(file.Bytes()); err != nil || len(f.Rows) != 1 || f.Rows[0].Draft.Run != run {
			t.Fatalf("%q gave %+v, %v", file.String(), f, err)
		}
	})
}

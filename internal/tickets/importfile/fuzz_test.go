package importfile

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"muster/internal/board"
)

func checkRefusal(t *testing.T, err error) {
	t.Helper()
	if e := board.AsError(err); e.Code != board.ValidationFailed && e.Code != board.TooLarge || e.Hint == "" {
		t.Fatalf("refused with %+v", e)
	}
}

func FuzzImport(f *testing.F) {
	for _, seed := range []string{
		"Plan\n\ntitle;run;needs;env;epic\nCafé;\"a;\nb\";gpu linux;N=1;no\n", "\xff\xfet\x00i\x00t\x00l\x00e\x00\n\x00a\x00", "```csv\ntitle\ra\r```",
		"# plan\n[{\"title\": \"a\", \"env\": {\"N\": 1}, \"needs\": [\"gpu\"]},\n{\"title\":\n\"b\"}]\n{bad\n",
		`{"title":"a","needs":[` + strings.Repeat("[],", 100) + `[]]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Parse(data)
		if err != nil {
			checkRefusal(t, err)
			return
		}
		last, lines := 1, 1+bytes.Count(data, []byte("\n"))+bytes.Count(data, []byte("\r"))
		for _, row := range file.Rows {
			if row.Line < last || row.Line > lines {
				t.Fatalf("a row is on line %d of %d, after one on line %d", row.Line, lines, last)
			}
			last = row.Line
			if ticket, problems := row.Draft.Ticket(); len(problems) == 0 && ticket.Status == board.Todo {
				exported, _ := json.Marshal(ticket.Draft())
				if again, err := Parse(exported); err != nil || len(again.Problems) > 0 || len(again.Rows) != 1 || again.Rows[0].Draft.Title != ticket.Title {
					t.Fatalf("%s came back as %+v, %v", exported, again, err)
				}
			}
		}
		for _, p := range file.Problems {
			if p.Line < 1 || p.Line > lines || p.Message == "" || len(p.Message) > 1200 {
				t.Fatalf("a problem of %d bytes is on line %d of %d: %.200s", len(p.Message), p.Line, lines, p.Message)
			}
		}
	})
}

// Whatever else its header holds, a file's last row is either read or complained of.
func FuzzCSVLosesNoRow(f *testing.F) {
	for _, seed := range []string{"run", `"run"`, `"run`, `r"un`, ""} {
		f.Add(seed, "say \"hi\",\nand go")
	}
	f.Add(`"run`, "b")
	f.Fuzz(func(t *testing.T, heading, body string) {
		if strings.ContainsAny(heading, "\r\n") || strings.ContainsAny(body, "\r\x00") || !utf8.ValidString(body) {
			return
		}
		text := bytes.NewBufferString("title,body," + heading + "\n")
		_ = csv.NewWriter(text).WriteAll([][]string{{"a", body}})
		file, err := Parse(text.Bytes())
		if err != nil {
			checkRefusal(t, err)
		} else if want := []board.Draft{{Title: "a", Body: strings.TrimSpace(body)}}; len(file.Problems) == 0 && !reflect.DeepEqual(drafts(file), want) {
			t.Fatalf("%q was read as %+v", text, file)
		}
	})
}

func FuzzReportFile(f *testing.F) {
	for _, seed := range []string{
		"```json\n{\"conclusion\": \"done\",\n\"acceptance\": [{\"item\": 1, \"status\": \"met\"}]}\n```", `{"evidence": [{"line": "x"}]}`, "{\n,",
		`{"conclusion": "done"}}, "leftovers": "most of it"}`, `{}]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := ParseReport(data)
		if err != nil {
			checkRefusal(t, err)
			return
		}
		var want board.Report
		text, _ := asSaved(data)
		if err := json.Unmarshal(text, &want); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("read %+v from a file that holds %+v, %v", got, want, err)
		}
	})
}

func TestOneRowCannotCostWithoutBound(t *testing.T) {
	const huge = 8 << 20
	for name, c := range map[string]struct{ text, want string }{
		"stray cells": {"title\na" + strings.Repeat(",x", 2*maxProblems), "has no heading"},
		"a CSV row":   {"title\na" + strings.Repeat(",", huge), "over 4 MiB"},
		"an object":   {`{"title":"a","needs":[` + strings.Repeat(`"",`, huge/3) + `""]}`, "over 4 MiB"},
	} {
		f, err := Parse([]byte(c.text))
		if n := len(f.Problems); err != nil || n == 0 || n > maxProblems || !strings.Contains(f.Problems[0].Message, c.want) {
			t.Errorf("%s: %d problems, %v", name, n, err)
		}
	}
}

func TestTheLimitOnARow(t *testing.T) {
	const size = 4 << 20
	for name, c := range map[string]struct{ header, start, end, next string }{
		"CSV":  {"title,body\r\n", "a,", "x", "b,\r\n"},
		"JSON": {"", `{"title":"a","body":"`, `"}`, `{"title":"b"}` + "\n"},
	} {
		for _, n := range []int{size, size + 1, 10 * size} {
			row := c.start + strings.Repeat("x", n-len(c.start)-len(c.end)) + c.end
			f, err := Parse([]byte(c.header + row + "\r\n" + strings.Repeat(c.next, 2000)))
			refused := len(f.Problems) > 0 && strings.Contains(f.Problems[0].Message, "over 4 MiB")
			if err != nil || refused != (n > size) || !refused && len(f.Rows) != 2001 {
				t.Errorf("%s, %d bytes: %d rows, %.200v, %v", name, n, len(f.Rows), f.Problems, err)
			}
		}
	}
}

func BenchmarkAnArrayOnOneLine(b *testing.B) {
	data := []byte("[" + strings.Repeat(`{"title":"a ticket"},`, 100_000) + "]")
	for b.Loop() {
		if f, err := Parse(data); err != nil || len(f.Rows) != 100_000 {
			b.Fatal(len(f.Rows), err)
		}
	}
}

package tracker

import (
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

func FuzzIssueText(f *testing.F) {
	for _, seed := range []string{
		"Do it <!-- quietly -->\r\n\r\n- [ ] one\n- [x] two\n  lines\n- [ ] one", "<!--\nopen", "> <div>\n> <!-- a\n> -->", "[a]: b 'c'\n[d]: e\n\n![x][d]", "```\n<!-- -->\n````", "-\t<?\n\t?>",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		body, checklist := Issue{Body: given}.text()
		if len(body) > len(given) || strings.Contains(body, "\x00") {
			t.Fatalf("the body is %q", body)
		}
		if !strings.ContainsAny(given, "<[\r\x00") && body != strings.TrimSpace(given) {
			t.Fatalf("nothing was hidden, yet the body is %q", body)
		}
		for i, item := range checklist {
			if item == "" || strings.ContainsAny(item, "\r\n") || slices.Index(checklist, item) != i {
				t.Fatalf("the checklist is %q", checklist)
			}
		}
		if quoted := markdown.Parse(text.NewReader([]byte(quote(given)))); quoted.ChildCount() != 1 || quoted.FirstChild().Kind() != ast.KindFencedCodeBlock {
			t.Fatalf("the text gets out of its quote: %q", quote(given))
		}
	})
}

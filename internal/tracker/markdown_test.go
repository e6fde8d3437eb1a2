package tracker

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAChecklistIsReadHoweverItIsTyped(t *testing.T) {
	for _, body := range []string{
		"- [ ] one\n- [ ] two",
		"## Done when\r\n\r\n* [x] one  \r\n\r\n* [X] two\r\n",
		"1. [ ] one\n   1) [ ]\ttwo\n- [ ]\n- [link](x)",
		"+ [ ] one\n+ [ ] one\n+ [ ] two",
		"<!--\n- [ ] a template's\n```\n-->- [ ] one\n~~~~\n- [ ] code\n~~~\n- [ ] more code\n~~~~\n- [ ] two\n\n<!-- never closed\n- [ ] hidden",
	} {
		if _, got := (Issue{Body: body}).text(); !slices.Equal(got, []string{"one", "two"}) {
			t.Errorf("%q gives %q", body, got)
		}
	}
}

func TestNothingEscapesAQuote(t *testing.T) {
	pieces, random := []string{"`", "```", "\n", "\r\n", "~~~", " ", "- [ ] item", "<!--", "-->"}, rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var text strings.Builder
		for range random.IntN(12) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		if _, got := (Issue{Body: quote(text.String()) + "\n- [ ] after"}).text(); !slices.Equal(got, []string{"after"}) {
			t.Fatalf("%q, quoted, leaves %q outside", text.String(), got)
		}
	}
}

func TestOnlyWhatNoReaderSeesIsDropped(t *testing.T) {
	for body, want := range map[string]string{
		"It chokes on `<!--` here.\n\nMore.":            "",
		"Keep `<!-- toc -->`.\n```\n<!-- code -->\n```": "",
		"See [this].\n\n[this]: https://example.com":    "",
		"a <!-- never closed":                           "",
		"Fix.\n\n[//]: # (hidden\norders)\n":            "Fix.",
		"```x``` is odd\n\n<!-- hidden\n\n-->":          "```x``` is odd",
		"a<!-- hidden\nhere -->b":                       "ab",
		"<details>\n<!-- hidden -->\n</details>":        "<details>\n\n</details>",
		"> <!-- hidden\n> more -->\n> shown":            "> \n> shown",
	} {
		if got := visible(body); got != cmp.Or(want, body) {
			t.Errorf("%q gives %q", body, got)
		}
	}
}

func TestAnyTextCanBeRead(t *testing.T) {
	pieces, random := []string{"`", "```", "\n", "\n\n", "\t", "> ", "- [ ] ", "<!--", "-->", "<div>", "[a]: b", "[a]", " (c)", "Ⱥ", "\x00"}, rand.New(rand.NewPCG(3, 4))
	for range 20_000 {
		var text strings.Builder
		for range random.IntN(14) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		if body, _ := (Issue{Body: text.String()}).text(); len(body) > text.Len() || !utf8.ValidString(body) {
			t.Fatalf("%q gives %q", text.String(), body)
		}
	}
}

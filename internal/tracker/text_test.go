package tracker

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestAChecklistIsReadHoweverItIsTyped(t *testing.T) {
	for _, body := range []string{
		"- [ ] one\n- [ ] two",
		"## Done when\r\n\r\n* [x] one  \r\n\r\n* [X] two\r\n",
		"1. [ ] one\n   2) [ ]\ttwo\n- [ ]\n- [link](x)",
		"+ [ ] one\n+ [ ] one\n+ [ ] two",
		"<!--\n- [ ] a template's\n```\n-->- [ ] one\n~~~~\n- [ ] code\n~~~\n- [ ] more code\n~~~~\n- [ ] two<!-- never closed\n- [ ] hidden",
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

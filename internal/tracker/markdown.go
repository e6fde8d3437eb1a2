package tracker

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tasks "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
)

var (
	markdown    = goldmark.New(goldmark.WithExtensions(extension.TaskList)).Parser()
	htmlComment = regexp.MustCompile(`(?s)<!--.*?(-->|$)`)
)

func walk[Node ast.Node](document ast.Node, visit func(Node)) {
	_ = ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if found, is := n.(Node); is && entering {
			visit(found)
		}
		return ast.WalkContinue, nil
	})
}

// visible returns Markdown without the parts that whoever approved it could not see: HTML comments, and definitions of links that are never used.
func visible(given string) string {
	source := []byte(strings.NewReplacer("\r\n", "\n", "\x00", "").Replace(given))
	document, used := markdown.Parse(text.NewReader(source)), map[string]bool{}
	walk(document, func(n *ast.Link) { used[string(n.Destination)] = true })
	walk(document, func(n *ast.Image) { used[string(n.Destination)] = true })
	shown := bytes.Clone(source)
	hideComments := func(from, to int) {
		for _, at := range htmlComment.FindAllIndex(source[from:to], -1) {
			clear(shown[from+at[0] : from+at[1]])
		}
	}
	walk(document, func(n ast.Node) {
		switch n := n.(type) {
		case *ast.RawHTML:
			hideComments(n.Segments.At(0).Start, n.Segments.At(n.Segments.Len()-1).Stop)
		case *ast.HTMLBlock:
			hideComments(n.Lines().At(0).Start, max(n.Lines().At(n.Lines().Len()-1).Stop, n.ClosureLine.Stop))
		case *ast.LinkReferenceDefinition:
			if !used[string(n.Destination)] {
				clear(shown[n.Lines().At(0).Start:n.Lines().At(n.Lines().Len()-1).Stop])
			}
		}
	})
	return strings.TrimSpace(string(bytes.ReplaceAll(shown, []byte{0}, nil)))
}

// text returns the issue's body as a reader sees it, and the items of its checklists.
func (i Issue) text() (body string, checklist []string) {
	body = visible(i.Body)
	source := []byte(body)
	walk(markdown.Parse(text.NewReader(source)), func(box *tasks.TaskCheckBox) {
		_, rest, _ := strings.Cut(string(box.Parent().Lines().Value(source)), "]")
		if item := strings.Join(strings.Fields(rest), " "); item != "" && !slices.Contains(checklist, item) {
			checklist = append(checklist, item)
		}
	})
	return body, checklist
}

// quote keeps a text from being read as Markdown, so that it can mention nobody, close nothing and load nothing.
func quote(plain string) string {
	const most = 20_000
	fence := "```"
	for plain = fmt.Sprintf("%.*s", most, plain); strings.Contains(plain, fence); {
		fence += "`"
	}
	return fence + "text\n" + plain + "\n" + fence
}

package project

import (
	_ "embed"
	"strings"
	"sync"
	"text/template"
)

//go:embed prompts.tmpl
var defaults string

var prompts = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{"number": func(i int) int { return i + 1 }}).Parse(defaults))
})

// Brief is all that a prompt can tell an agent.
type Brief struct {
	Phase        Phase
	Key          string // of the ticket that the agent holds
	Of           string // for a review or a director, the key of the work
	Title, Body  string
	Round        int
	Baseline     []string
	Findings     string // why the work last came back
	Failure      string // why the last attempt failed
	Answer       string // the latest
	Comments     []string
	Documents    []Document
	Instructions string // the repository's own, from the base
	Gate, Base   string
	Trouble      string // what a gate printed, or the files in conflict
	Report, Diff string // for a review
	Matter       string // for a director: stuck, question or routing
	Resumed      bool
	Plain        bool // the agent is a command, with no tools for the board
}

// Document is what one phase hands to those after it.
type Document struct {
	Phase Phase  `json:"phase"`
	Text  string `json:"text"`
}

// Prompt writes the prompt for a phase. It starts with Muster's own words, since an
// agent may take a first line as a command.
func (p *Project) Prompt(b Brief) (string, error) {
	t, err := prompts().Clone()
	if own := p.Prompts[string(b.Phase)]; err == nil && own != "" {
		_, err = t.New(string(b.Phase)).Parse(own)
	}
	var text strings.Builder
	for _, name := range []string{"opening", string(b.Phase), "ticket", "closing"} {
		if err == nil {
			err = t.ExecuteTemplate(&text, name, b)
			text.WriteString("\n")
		}
	}
	return text.String(), err
}

package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"golang.org/x/term"
)

// colour is an ANSI code. All are two digits long, so that a coloured column stays aligned.
type colour string

const (
	normal colour = "39"
	bold   colour = "01"
	faint  colour = "02"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	cyan   colour = "36"
)

// colours are by the word for a state: of a ticket, an answer, an alert, a check, a host, a run or the fleet.
var colours = func() map[string]colour {
	byWord := map[string]colour{}
	for c, words := range map[colour]string{
		bold:   "bold",
		faint:  "faint canceled left stopped",
		cyan:   "in_progress in_review running",
		green:  "done met pass live succeeded well",
		yellow: "awaiting partial overdue warn unobserved suspect held draining challenged failed faulted attention",
		red:    "blocked not_met escalated fail expired lost trouble stale",
	} {
		for word := range strings.FieldsSeq(words) {
			byWord[word] = c
		}
	}
	return byWord
}()

// screen is standard output or standard error.
type screen struct {
	*bufio.Writer
	terminal, coloured bool
}

func newScreen(f *os.File) *screen {
	terminal := term.IsTerminal(int(f.Fd()))
	return &screen{bufio.NewWriter(f), terminal, terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// line writes a line. An error waits in the buffer for Flush.
func (s *screen) line(text string) { _, _ = s.WriteString(text + "\n") }

func (s *screen) paint(c colour, text string) string {
	if !s.coloured {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// paintAs paints text in the colour of a state. For any other word it is padded to match.
func (s *screen) paintAs(state, text string) string {
	return s.paint(cmp.Or(colours[state], normal), text)
}

func (s *screen) state(word string) string { return s.paintAs(word, word) }

func (s *screen) table(rows [][]string) { _, _ = s.WriteString(align(rows)) }

func (s *screen) json(value any) {
	encoder := json.NewEncoder(s)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
}

var colourCode = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)

// output writes a run's output. A terminal gets its layout and colours, but takes no other orders from it.
func (s *screen) output(text string) {
	if !s.terminal {
		_, _ = s.WriteString(text)
		return
	}
	const layout = "\n\r\t"
	at := 0
	for _, code := range colourCode.FindAllStringIndex(text, -1) {
		_, _ = s.WriteString(escape(text[at:code[0]], layout) + text[code[0]:code[1]])
		at = code[1]
	}
	_, _ = s.WriteString(escape(text[at:], layout))
}

// busy shows on a terminal that long work is going on, until the function that it returns is called.
func (s *screen) busy(doing func() string) (done func()) {
	if !s.terminal {
		return func() {}
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for began := time.Now(); ; {
			select {
			case <-stop:
				_, _ = s.WriteString("\r\x1b[K")
				_ = s.Flush()
				return
			case <-time.After(time.Second):
				_, _ = fmt.Fprintf(s, "\r\x1b[K%s (%s)", doing(), span(time.Since(began)))
				_ = s.Flush()
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
	}
}

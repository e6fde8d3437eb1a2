// Package importfile reads the files that users hand in, the way that people and
// spreadsheets really save them: tickets as JSON Lines or CSV, and reports.
package importfile

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"muster/config"
	"muster/internal/board"
)

// Limits on one file.
const (
	MaxBytes    = 256 << 20
	MaxRows     = 500_000
	maxProblems = 100_000
	maxRowBytes = 4 << 20 // past any ticket; a row takes many times its size to read
)

var errLongRow = fmt.Errorf("is over %d MiB, which is more than any ticket holds", maxRowBytes>>20)

// Row is one ticket of a file.
type Row struct {
	Line  int
	Key   string // by which later rows may name it
	Draft board.Draft
}

// File is what could be read, and what could not.
type File struct {
	Rows     []*Row
	Problems []board.Problem
	Preamble int // lines of text above a CSV header
}

var (
	fence     = regexp.MustCompile("^(\\s*)```\\w*")
	jsonStart = regexp.MustCompile(`^(\s|\[|(#|//).*\n)*\{`)
)

// asSaved returns the text of a file.
func asSaved(data []byte) (_ []byte, err error) {
	if data = bytes.TrimPrefix(data, []byte("\ufeff")); !utf8.Valid(data) { // UTF-8 is not copied, since a file can be large
		data, _, err = transform.Bytes(textunicode.BOMOverride(transform.Nop), data)
	}
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		line := 1 + bytes.Count(data[:max(0, bytes.IndexFunc(data, func(r rune) bool { return r == utf8.RuneError || r == 0 }))], []byte("\n"))
		return nil, board.Errorf(board.ValidationFailed, "line %d is not UTF-8 text", line).Try("save the file as UTF-8")
	}
	if fenced := fence.FindSubmatch(data[:min(len(data), 100)]); fenced != nil { // as copied from a chat or a README
		data = slices.Concat(fenced[1], bytes.TrimSuffix(bytes.TrimRight(data[len(fenced[0]):], " \r\n"), []byte("```")))
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, board.Errorf(board.ValidationFailed, "the file is empty").Try("check what wrote it")
	}
	return data, nil
}

// Read reads a file of tickets from a stream, of which it takes no more than [MaxBytes].
func Read(r io.Reader) (File, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return File{}, board.Errorf(board.ValidationFailed, "the file did not arrive whole: %v", err).Try("import it again")
	} else if len(data) > MaxBytes {
		return File{}, board.Errorf(board.TooLarge, "the file is over %d MiB", MaxBytes>>20).Try("split it, and import each part")
	}
	return Parse(data)
}

// Parse reads a file of tickets. It tells the format from the content.
func Parse(data []byte) (f File, err error) {
	if data, err = asSaved(data); err != nil {
		return f, err
	}
	tooMany := board.Errorf(board.TooLarge, "the file has more than %d rows", MaxRows).Try("split it, and import each part")
	switch {
	case !jsonStart.Match(data):
		err = f.readCSV(data)
	case bytes.Count(data, []byte("}\n{")) >= MaxRows: // which is far quicker than reading as many
		return f, tooMany
	default:
		f.readJSON(data)
	}
	if f.full() && len(f.Problems) < maxProblems {
		return File{}, tooMany
	}
	return f, err
}

func (f *File) full() bool { return len(f.Rows) > MaxRows || len(f.Problems) >= maxProblems }

func (f *File) problem(line int, field, message string) {
	if len(f.Problems) < maxProblems {
		f.Problems = append(f.Problems, board.Problem{Line: line, Field: field, Message: message})
	}
}

// field is one of add's flags. A list is split at any of its separators.
type field struct {
	text       func(*Row) *string
	list       func(*Row) *[]string
	toggle     func(*Row) *bool
	separators string
}

const (
	envField = "env"
	lines    = "\r\n"
)

var fields = map[string]field{
	"title":           {text: func(r *Row) *string { return &r.Draft.Title }},
	"run":             {text: func(r *Row) *string { return &r.Draft.Run }},
	"body":            {text: func(r *Row) *string { return &r.Draft.Body }},
	"priority":        {text: func(r *Row) *string { return &r.Draft.Priority }},
	"timeout":         {text: func(r *Row) *string { return &r.Draft.Timeout }},
	"dir":             {text: func(r *Row) *string { return &r.Draft.Dir }},
	"idempotency_key": {text: func(r *Row) *string { return &r.Draft.IdempotencyKey }},
	"accept":          {list: func(r *Row) *[]string { return &r.Draft.Accept }, separators: lines},
	"needs":           {list: func(r *Row) *[]string { return &r.Draft.Needs }, separators: lines + ",; \t\u00a0"},
	"after":           {list: func(r *Row) *[]string { return &r.Draft.After }, separators: lines + ",; \t\u00a0"},
	"related":         {list: func(r *Row) *[]string { return &r.Draft.Related }, separators: lines + ",; \t\u00a0"},
	"key":             {text: func(r *Row) *string { return &r.Key }},
	"review":          {text: func(r *Row) *string { return &r.Draft.Review }},
	"project":         {text: func(r *Row) *string { return &r.Draft.Project }},
	"reviewer":        {text: func(r *Row) *string { return &r.Draft.Reviewer }},
	"assign":          {text: func(r *Row) *string { return &r.Draft.Assign }},
	"mode":            {text: func(r *Row) *string { return &r.Draft.Mode }},
	"parent":          {text: func(r *Row) *string { return &r.Draft.Parent }},
	"status":          {text: func(r *Row) *string { return &r.Draft.Status }},
	"reason":          {text: func(r *Row) *string { return &r.Draft.Reason }},
	"epic":            {toggle: func(r *Row) *bool { return &r.Draft.Epic }},
	"backlog":         {toggle: func(r *Row) *bool { return &r.Draft.Backlog }},
	envField:          {separators: lines},
}

var toggles = map[string]bool{"true": true, "yes": true, "y": true, "x": true, "1": true, "false": false, "no": false, "n": false, "0": false}

// fieldName returns a heading as a field is named: "--Idempotency key" is idempotency_key.
func fieldName(heading string) string {
	if _, exact := fields[heading]; exact {
		return heading
	}
	words := strings.FieldsFunc(heading, func(r rune) bool { return r == '-' || r == '_' || unicode.IsSpace(r) })
	name := strings.ToLower(strings.Join(words, "_"))
	return cmp.Or(map[string]string{"idempotencykey": "idempotency_key", "assignee": "assign"}[name], name)
}

func unknownField(heading string) string {
	names := slices.Sorted(maps.Keys(fields))
	if near := config.Nearest(fieldName(heading), names); config.Resembles(fieldName(heading), near) {
		return fmt.Sprintf("%.70q is not a field; the nearest is %s", heading, near)
	}
	return fmt.Sprintf("%.70q is not a field; the fields are %s", heading, strings.Join(names, ", "))
}

// split turns one text into a field's entries.
func (f field) split(text string) []string {
	if f.separators == "" {
		return []string{text}
	}
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(f.separators, r) })
}

// set gives a field of a row its entries, and returns what is wrong with them, or "".
func set(d *Row, name string, entries []string) string {
	f := fields[name]
	for _, entry := range entries {
		switch {
		case strings.TrimSpace(entry) == "":
		case f.toggle != nil:
			on, known := toggles[strings.ToLower(strings.TrimSpace(entry))]
			if !known {
				return fmt.Sprintf("%.40q is not true or false", entry)
			}
			*f.toggle(d) = on
		case f.list != nil:
			*f.list(d) = append(*f.list(d), strings.TrimSpace(entry))
		case f.text != nil && *f.text(d) != "":
			return "takes one value"
		case f.text != nil:
			*f.text(d) = entry
		default:
			if problems := d.Draft.SetEnv(entry); len(problems) > 0 {
				return problems[0].Message
			}
		}
	}
	return ""
}
